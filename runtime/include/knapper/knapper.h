/* Knapper's runtime: loads a .knap file and runs it.
 *
 * A model is read-only and may be shared between threads. An instance holds the working memory for
 * one run at a time; create one for each frame in flight. A call that fails returns a status, and
 * knap_last_error() then has the message.
 *
 * After fork(), the child may use the parent's models, but must create instances of its own: a call
 * on an inherited one fails, and freeing it does nothing. */
#ifndef KNAPPER_KNAPPER_H
#define KNAPPER_KNAPPER_H

#include <stddef.h>
#include <stdint.h>

#define KNAP_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

typedef enum knap_status {
  KNAP_OK = 0,
  KNAP_ERROR_ARGUMENT = 1, /* a null pointer, a wrong index, count or size, or a misused instance */
  KNAP_ERROR_FILE = 2,     /* the file could not be read */
  KNAP_ERROR_MODEL = 3,    /* not a .knap file, or a damaged one */
  KNAP_ERROR_VERSION = 4,  /* written in a newer format than this library reads */
  KNAP_ERROR_MEMORY = 5,
  KNAP_ERROR_DEVICE = 6, /* the device asked for is missing or failed */
  KNAP_ERROR_INPUT = 7,  /* an input's values are unusable, such as an index out of range */
  KNAP_ERROR_INTERNAL = 8
} knap_status;

/* The numbers are ONNX's. */
typedef enum knap_type {
  KNAP_FLOAT32 = 1,
  KNAP_UINT8 = 2,
  KNAP_INT8 = 3,
  KNAP_UINT16 = 4,
  KNAP_INT16 = 5,
  KNAP_INT32 = 6,
  KNAP_INT64 = 7,
  KNAP_BOOL = 9,
  KNAP_FLOAT16 = 10,
  KNAP_FLOAT64 = 11,
  KNAP_UINT32 = 12,
  KNAP_UINT64 = 13
} knap_type;

typedef enum knap_color {
  KNAP_COLOR_NONE = 0, /* not an image */
  KNAP_COLOR_RGB = 1,
  KNAP_COLOR_BGR = 2,
  KNAP_COLOR_GRAY = 3
} knap_color;

typedef enum knap_resize {
  KNAP_RESIZE_STRETCH = 0,
  KNAP_RESIZE_LETTERBOX = 1 /* keep the aspect ratio, centre, and pad with 114 */
} knap_resize;

/* An input or output: dense and row-major. An image input is uint8 with shape N, H, W, C, and is
 * normalised inside the model. Owned by the model; later releases may append fields. */
typedef struct knap_tensor_info {
  const char* name;
  knap_type type;
  size_t rank;
  const int64_t* shape;
  size_t bytes;
  knap_color color;
  knap_resize resize; /* how an image input's calibration pictures were fitted */
} knap_tensor_info;

typedef enum knap_device {
  KNAP_DEVICE_AUTO = 0, /* the NPU where it works; else the CPU, with a warning */
  KNAP_DEVICE_NPU = 1,  /* fails if the NPU is missing, gives a wrong result or times out */
  KNAP_DEVICE_CPU = 2
} knap_device;

/* Start from KNAP_OPTIONS_INIT; later releases may append fields. */
typedef struct knap_options {
  uint32_t struct_size;
  uint32_t threads; /* 0 chooses by the cores that this process may use */
  uint32_t device;  /* a knap_device */
  /* Unless this is set, a model's first instance checks each NPU layer against the CPU. */
  uint32_t skip_npu_check;
  /* The NPU cores that it may use, a bit each; 0 is any. Only the rknpu driver can be told. */
  uint32_t core_mask;
} knap_options;

#define KNAP_OPTIONS_INIT \
  { sizeof(knap_options), 0, KNAP_DEVICE_AUTO, 0, 0 }

typedef struct knap_input {
  const void* data;
  size_t bytes;
} knap_input;

typedef struct knap_output {
  void* data;
  size_t bytes;
} knap_output;

typedef struct knap_model knap_model;
typedef struct knap_instance knap_instance;

KNAP_API const char* knap_version(void);

/* The chips whose NPU this library drives, as --target names them; null past the last. */
KNAP_API const char* knap_chip(size_t index);

/* The message of the calling thread's last failure, valid until its next one. Never null. */
KNAP_API const char* knap_last_error(void);

/* Reads the whole file, which may then be replaced or deleted. */
KNAP_API knap_status knap_model_load_file(const char* path, knap_model** model);
/* Copies the bytes. */
KNAP_API knap_status knap_model_load_memory(const void* data, size_t bytes, knap_model** model);
/* Instances of the model stay usable. Null is ignored. */
KNAP_API void knap_model_free(knap_model* model);

KNAP_API size_t knap_model_input_count(const knap_model* model);
KNAP_API size_t knap_model_output_count(const knap_model* model);
KNAP_API knap_status knap_model_input(const knap_model* model, size_t index,
                                      const knap_tensor_info** info);
KNAP_API knap_status knap_model_output(const knap_model* model, size_t index,
                                       const knap_tensor_info** info);
/* A model has a plan for each set of input shapes that it was compiled for. The calls above
 * describe the first. All plans have the same names and types. */
KNAP_API size_t knap_model_plan_count(const knap_model* model);
KNAP_API knap_status knap_model_plan_input(const knap_model* model, size_t plan, size_t index,
                                           const knap_tensor_info** info);
KNAP_API knap_status knap_model_plan_output(const knap_model* model, size_t plan, size_t index,
                                            const knap_tensor_info** info);
/* An entry of the ONNX file's metadata, or null if there is none. Owned by the model. */
KNAP_API const char* knap_model_metadata(const knap_model* model, const char* key);

/* Null options are the defaults. */
KNAP_API knap_status knap_instance_create(const knap_model* model, const knap_options* options,
                                          knap_instance** instance);
/* Null is ignored. */
KNAP_API void knap_instance_free(knap_instance* instance);

/* "rocket" or "rknpu", the kernel driver, while any layer runs on the NPU; else "cpu". */
KNAP_API const char* knap_instance_device(const knap_instance* instance);
/* What went to the CPU instead of the NPU, and why; null past the last. A run appends one if the
 * NPU fails in a new way, or if FP16 first runs out of range. The instance owns both functions'
 * strings. The library prints nothing. */
KNAP_API const char* knap_instance_warning(const knap_instance* instance, size_t index);

/* Runs once on the caller's buffers, given in the model's order. Each has exactly its tensor's
 * bytes and is aligned for its element type. An output overlaps no other buffer. A call while
 * another thread runs the same instance is refused. The inputs' sizes pick the plan; where they fit
 * several, as 480x640 and 640x480 do, knap_instance_use_plan() has to have named it. */
KNAP_API knap_status knap_run(knap_instance* instance, const knap_input* inputs, size_t input_count,
                              const knap_output* outputs, size_t output_count);

/* For the runs that follow, as long as their inputs' sizes fit it. */
KNAP_API knap_status knap_instance_use_plan(knap_instance* instance, size_t plan);

/* knap_run() in two halves, so that one thread can keep several instances busy. Between them the
 * buffers belong to the instance, and only knap_instance_descriptor() and knap_instance_free() may
 * be called on it. knap_wait() gives the run's status. */
KNAP_API knap_status knap_submit(knap_instance* instance, const knap_input* inputs,
                                 size_t input_count, const knap_output* outputs,
                                 size_t output_count);
KNAP_API knap_status knap_wait(knap_instance* instance);
/* For poll(): readable from the end of a submitted run until knap_wait(). The instance owns it. */
KNAP_API knap_status knap_instance_descriptor(knap_instance* instance, int* descriptor);

/* An output's shape in the last run that succeeded, with the rank of its knap_tensor_info. Where a
 * size depends on the data, as after NonMaxSuppression, the info holds its upper bound, and the
 * real elements are dense at the front of the buffer. Owned by the instance; a run updates it. */
KNAP_API knap_status knap_instance_output_shape(const knap_instance* instance, size_t index,
                                                const int64_t** shape, size_t* rank);

/* An operand of a kernel: dense and row-major. An optional input that the node leaves out has a
 * count of 0. */
typedef struct knap_tensor {
  knap_type type;
  size_t rank;
  const int64_t* shape;
  size_t count; /* of elements */
  void* data;
} knap_tensor;

/* An attribute of the ONNX node: a string, or any number of integers or floats. */
typedef struct knap_attribute {
  const char* name;
  const char* text;
  const double* numbers;
  size_t count;
} knap_attribute;

/* Valid during the call. Later releases may append fields. */
typedef struct knap_kernel_call {
  const knap_tensor* inputs;
  size_t input_count;
  const knap_tensor* outputs;
  size_t output_count;
  const knap_attribute* attributes;
  size_t attribute_count;
  void* user;
} knap_kernel_call;

/* Fills the outputs and leaves the inputs alone. Returns null, or a message that fails the run with
 * KNAP_ERROR_INPUT. Instances may call it at the same time, and one run may call it again. */
typedef const char* (*knap_kernel)(const knap_kernel_call* call);

/* Supplies an operator that was compiled with --kernel, to all models of the process. It has to
 * come before the first run, and replaces an earlier kernel of that domain and name. */
KNAP_API knap_status knap_register_kernel(const char* domain, const char* name, knap_kernel kernel,
                                          void* user);

/* A library for --kernel-library exports a function of this type named knap_kernels, which
 * registers its kernels through its argument. */
typedef knap_status (*knap_registrar)(const char* domain, const char* name, knap_kernel kernel,
                                      void* user);
typedef knap_status (*knap_kernels_entry)(knap_registrar add);

#ifdef __cplusplus
}
#endif

#endif
