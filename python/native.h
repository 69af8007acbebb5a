// What the files of the extension share.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include "knapper/vision.hpp"
#include "runtime/c_handles.h"

namespace knap::python {

namespace nb = nanobind;

using Input = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;
using Output = nb::ndarray<nb::c_contig, nb::device::cpu>;

// Names and paths need not be valid UTF-8.
nb::object text(const char* bytes);

// Where a model runs.
struct Place {
  // The device is a knap_device, or the number after those for the simulator.
  Place(uint32_t threads, uint32_t device, bool skip_npu_check, uint32_t core_mask);

  // Calls `make` without the GIL, with a policy if the C API cannot name the device.
  void create(const knapper::Model& model, FunctionRef<void(const npu::Policy*)> make) const;

  knap_options options = KNAP_OPTIONS_INIT;
  bool is_simulated;
};

void define_vision(nb::module_& module);

}  // namespace knap::python
