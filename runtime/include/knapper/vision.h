/* From a camera's frame to a model's input, and to boxes, masks and keypoints. See docs/vision.md.
 */
#ifndef KNAPPER_VISION_H
#define KNAPPER_VISION_H

#include "knapper/knapper.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum knap_frame_format {
  KNAP_FRAME_NV12 = 1,
  KNAP_FRAME_NV21 = 2,
  KNAP_FRAME_NV16 = 3,
  KNAP_FRAME_YUYV = 4,
  KNAP_FRAME_RGB = 5,
  KNAP_FRAME_BGR = 6,
  KNAP_FRAME_RGBA = 7,
  KNAP_FRAME_GRAY = 8
} knap_frame_format;

typedef enum knap_matrix { KNAP_BT601 = 0, KNAP_BT709 = 1 } knap_matrix;

typedef struct knap_rect {
  int32_t x, y, width, height;
} knap_rect;

/* Rows of pixels: in `bytes` of memory at `data`, or, if that is null, in a DMA buffer. */
typedef struct knap_plane {
  const void* data;
  size_t bytes;
  int descriptor; /* -1 for none */
  size_t offset;  /* bytes to the first row */
  size_t stride;  /* bytes from row to row; 0 if they are dense */
} knap_plane;

/* Start from knap_frame_in_memory() or knap_frame_in_buffer(); later releases may append fields. */
typedef struct knap_frame {
  uint32_t struct_size;
  uint32_t format; /* a knap_frame_format */
  int32_t width, height;
  knap_plane pixels;
  /* For NV12, NV21 and NV16. Without data or a descriptor it lies in the buffer of `pixels`: at its
   * own offset, or if that is 0, right behind them. A stride of 0 is theirs. */
  knap_plane chroma;
  uint32_t matrix;     /* a knap_matrix */
  uint32_t full_range; /* 0 if luma runs from 16 to 235 */
  knap_rect crop;      /* all 0 for the whole frame */
} knap_frame;

static inline knap_frame knap_frame_in_memory(knap_frame_format format, int32_t width,
                                              int32_t height, const void* data, size_t bytes) {
  const knap_frame frame = {
      sizeof(knap_frame),  format,     width, height,      {data, bytes, -1, 0, 0},
      {NULL, 0, -1, 0, 0}, KNAP_BT601, 0,     {0, 0, 0, 0}};
  return frame;
}

static inline knap_frame knap_frame_in_buffer(knap_frame_format format, int32_t width,
                                              int32_t height, int descriptor) {
  knap_frame frame = knap_frame_in_memory(format, width, height, NULL, 0);
  frame.pixels.descriptor = descriptor;
  return frame;
}

/* Converts the frame's crop, and fits it to an image input as that was calibrated. `pixels` takes
 * one picture of the input's batch. `area`, unless it is null, gets the crop's place in the input.
 */
KNAP_API knap_status knap_frame_to_input(const knap_frame* frame, const knap_tensor_info* input,
                                         void* pixels, size_t bytes, knap_rect* area);

typedef enum knap_task {
  KNAP_TASK_AUTO = 0, /* from the model's shapes and metadata */
  KNAP_TASK_DETECT = 1,
  KNAP_TASK_SEGMENT = 2,
  KNAP_TASK_POSE = 3,
  KNAP_TASK_OBB = 4
} knap_task;

/* Start from KNAP_DETECTOR_OPTIONS_INIT; later releases may append fields. */
typedef struct knap_detector_options {
  uint32_t struct_size;
  float min_score;
  float max_overlap; /* of two boxes of one class */
  uint32_t max_count;
  uint32_t every_class; /* a box counts for each class that scores enough, not only for its best */
  /* The rest is for models whose shapes and metadata leave it open. */
  uint32_t task;         /* a knap_task */
  uint32_t classes;      /* their number, in place of that of the model's names */
  uint32_t anchor_count; /* of the numbers: 6 for each of YOLOv5's raw heads */
  const float* anchors;  /* widths and heights in input pixels, finest head first */
} knap_detector_options;

#define KNAP_DETECTOR_OPTIONS_INIT \
  { sizeof(knap_detector_options), 0.25f, 0.45f, 300, 0, KNAP_TASK_AUTO, 0, 0, NULL }

typedef struct knap_keypoint {
  float x, y, score;
} knap_keypoint;

/* All in the pixels of the whole frame. What the model does not give is 0. */
typedef struct knap_detection {
  float left, top, right, bottom; /* clipped to the crop */
  float score;
  int32_t class_id;
  const char* label; /* null if the classes have no names */
  const knap_keypoint* keypoints;
  size_t keypoint_count;
  float rotated[5]; /* centre x, centre y, width, height, radians; the box above encloses it */
  /* A byte for each pixel of `mask_area`, row by row: 1 on the object, else 0. */
  const uint8_t* mask;
  knap_rect mask_area;
} knap_detection;

/* An instance of a YOLO model, for one frame at a time. */
typedef struct knap_detector knap_detector;

/* Null options of either kind are the defaults. */
KNAP_API knap_status knap_detector_create(const knap_model* model,
                                          const knap_detector_options* options,
                                          const knap_options* instance_options,
                                          knap_detector** detector);
/* Null is ignored. */
KNAP_API void knap_detector_free(knap_detector* detector);

KNAP_API knap_task knap_detector_task(const knap_detector* detector);
/* 0 if a model that gives its final rows has no names. */
KNAP_API size_t knap_detector_class_count(const knap_detector* detector);
/* The model's name for it, or else COCO's if there are 80 classes; else null. */
KNAP_API const char* knap_detector_label(const knap_detector* detector, size_t class_id);
/* For its device and warnings. */
KNAP_API const knap_instance* knap_detector_instance(const knap_detector* detector);

/* Best first. The detector owns them, until its next frame. */
KNAP_API knap_status knap_detect(knap_detector* detector, const knap_frame* frame,
                                 const knap_detection** detections, size_t* count);

/* knap_detect() in two halves, as with knap_submit(). The frame's buffers have to last until the
 * wait. */
KNAP_API knap_status knap_detector_submit(knap_detector* detector, const knap_frame* frame);
KNAP_API knap_status knap_detector_wait(knap_detector* detector, const knap_detection** detections,
                                        size_t* count);
KNAP_API knap_status knap_detector_descriptor(knap_detector* detector, int* descriptor);

#ifdef __cplusplus
}
#endif

#endif
