// vision.h for Python. knapper/_frames.py and _detector.py keep the buffers alive, and do the
// locking.
#include <nanobind/stl/array.h>

#include "python/native.h"

namespace knap::python {
namespace {

using knapper::Detector;

knap_plane plane_of(uintptr_t address, size_t bytes, int descriptor, size_t offset, size_t stride) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): NumPy gives the address of any strided array
  return {reinterpret_cast<const void*>(address), bytes, descriptor, offset, stride};
}

knap_frame frame_of(uint32_t format, int32_t width, int32_t height, const knap_plane& pixels,
                    const knap_plane& chroma, bool is_bt709, bool is_full_range,
                    const std::array<int32_t, 4>& crop) {
  return {sizeof(knap_frame),
          format,
          width,
          height,
          pixels,
          chroma,
          is_bt709 ? KNAP_BT709 : KNAP_BT601,
          is_full_range ? 1U : 0U,
          {crop[0], crop[1], crop[2], crop[3]}};
}

void fit_frame(const knap_frame& frame, int color, int resize, const Output& picture) {
  const nb::gil_scoped_release unlocked;
  const knap_tensor_info input{"",
                               KNAP_UINT8,
                               picture.ndim(),
                               picture.shape_ptr(),
                               picture.nbytes(),
                               static_cast<knap_color>(color),
                               static_cast<knap_resize>(resize)};
  knapper::frame_to_input(frame, input, picture.data(), picture.nbytes());
}

Detector detector_of(const knapper::Model& model, const Place& place, float min_score,
                     float max_overlap, uint32_t max_count, uint32_t task, uint32_t classes,
                     const std::vector<float>& anchors) {
  const knap_detector_options options{sizeof options,
                                      min_score,
                                      max_overlap,
                                      max_count,
                                      0,
                                      task,
                                      classes,
                                      static_cast<uint32_t>(anchors.size()),
                                      anchors.data()};
  knap_detector* detector = nullptr;
  place.create(model, [&](const npu::Policy* policy) {
    detector = new_detector(*model.get(), &options, &place.options, policy);
  });
  return Detector(detector);
}

nb::list results_of(FunctionRef<knapper::Detections()> work) {
  knapper::Detections detections;
  {
    const nb::gil_scoped_release unlocked;
    detections = work();
  }
  nb::list rows;
  for (const knap_detection& found : detections) {
    const knap_rect& area = found.mask_area;
    rows.append(nb::make_tuple(
        nb::make_tuple(found.left, found.top, found.right, found.bottom), found.score,
        found.class_id, text(found.label),
        nb::bytes(found.keypoints, found.keypoint_count * sizeof(knap_keypoint)),
        std::to_array(found.rotated), nb::make_tuple(area.x, area.y, area.width, area.height),
        nb::bytes(found.mask, static_cast<size_t>(area.width) * area.height)));
  }
  return rows;
}

}  // namespace

void define_vision(nb::module_& module) {
  nb::class_<knap_plane>(module, "Plane").def(nb::new_(&plane_of));
  nb::class_<knap_frame>(module, "Frame")
      .def(nb::new_(&frame_of))
      .def("fit", fit_frame, nb::arg(), nb::arg(), nb::arg().noconvert());
  nb::class_<Detector>(module, "Detector")
      .def(nb::new_(&detector_of))
      .def("detect",
           [](Detector& detector, const knap_frame& frame) {
             return results_of([&] { return detector(frame); });
           })
      .def("submit", &Detector::submit)
      .def("wait", [](Detector& detector) { return results_of([&] { return detector.wait(); }); })
      .def("descriptor", &Detector::descriptor)
      .def("task", [](const Detector& detector) { return static_cast<int>(detector.task()); })
      .def("device",
           [](const Detector& detector) {
             return knap_instance_device(knap_detector_instance(detector.get()));
           })
      .def("warning", [](const Detector& detector, size_t index) {
        return text(knap_instance_warning(knap_detector_instance(detector.get()), index));
      });
}

}  // namespace knap::python
