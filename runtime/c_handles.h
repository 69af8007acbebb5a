// What the files of the C API share, and what lets our own programs use it on a device that it
// cannot name.
#pragma once

#include <cstring>

#include "knapper/vision.h"
#include "runtime/instance.h"

struct knap_model {
  struct Ports {
    std::vector<knap_tensor_info> inputs, outputs;
  };

  std::shared_ptr<const knap::Model> model;
  std::vector<Ports> plans;
};

struct knap_instance {
  std::vector<knap_input> submitted_inputs;
  std::vector<knap_output> submitted_outputs;
  knap::Instance instance;
};

namespace knap {

// Turns what the body throws into a status, and knap_last_error().
knap_status guarded(FunctionRef<void()> body) noexcept;

template <class T>
T* given(T* pointer, const char* name) {
  if (pointer == nullptr) fail(KNAP_ERROR_ARGUMENT, "the argument '", name, "' is null");
  return pointer;
}

// A caller built against an older header passes fewer fields, and gets the defaults for the rest.
template <class Struct>
Struct read_struct(const Struct* passed, Struct defaults, size_t first_size, const char* start) {
  if (passed == nullptr) return defaults;
  if (passed->struct_size < first_size) fail(KNAP_ERROR_ARGUMENT, "start ", start);
  std::memcpy(&defaults, passed, std::min<size_t>(passed->struct_size, sizeof defaults));
  return defaults;
}

// These throw. A policy takes the place of the options' device.
knap_instance* new_instance(const knap_model& model, const knap_options* options,
                            const npu::Policy* policy = nullptr);
knap_detector* new_detector(const knap_model& model, const knap_detector_options* options,
                            const knap_options* instance_options,
                            const npu::Policy* policy = nullptr);

}  // namespace knap
