// vision.h: argument checks, and exceptions turned into statuses.
#include <cmath>

#include "runtime/c_handles.h"
#include "runtime/vision/detector.h"

using knap::fail;
using knap::given;
using knap::guarded;

struct knap_detector {
  std::optional<knap::vision::Detector> detector;
  knap_frame submitted;
  std::unique_ptr<knap_instance> owner;  // last, as it may be working on the rest

  knap::Instance& instance() const { return owner->instance; }
  const knap::vision::Detector& ready() const { return detector.value(); }
};

namespace {

knap_frame read_frame(const knap_frame* passed) {
  return knap::read_struct(given(passed, "frame"), {}, sizeof(knap_frame),
                           "the frame from knap_frame_in_memory() or knap_frame_in_buffer()");
}

knap_detector_options read_detector_options(const knap_detector_options* passed) {
  const knap_detector_options options =
      knap::read_struct(passed, KNAP_DETECTOR_OPTIONS_INIT, sizeof *passed,
                        "the options from KNAP_DETECTOR_OPTIONS_INIT");
  const auto is_share = [](float value) { return value >= 0 && value <= 1; };
  if (!is_share(options.min_score) || !is_share(options.max_overlap))
    fail(KNAP_ERROR_ARGUMENT, "min_score and max_overlap are from 0 to 1");
  if (options.task > KNAP_TASK_OBB) fail(KNAP_ERROR_ARGUMENT, options.task, " is not a knap_task");
  if (options.classes > INT32_MAX)
    fail(KNAP_ERROR_ARGUMENT, "no model has ", options.classes, " classes");
  if (options.anchor_count > 0 &&
      !std::ranges::all_of(std::span(given(options.anchors, "anchors"), options.anchor_count),
                           [](float size) { return std::isfinite(size) && size > 0; }))
    fail(KNAP_ERROR_ARGUMENT, "an anchor's width and height are above 0");
  return options;
}

knap_status with_results(knap_detector* detector, const knap_detection** detections, size_t* count,
                         knap::FunctionRef<void()> work) {
  return guarded([&] {
    *given(detections, "detections") = nullptr;
    *given(count, "count") = 0;
    given(detector, "detector");
    work();
    *detections = detector->ready().detections().data();
    *count = detector->ready().detections().size();
  });
}

}  // namespace

knap_detector* knap::new_detector(const knap_model& model, const knap_detector_options* options,
                                  const knap_options* instance_options, const npu::Policy* policy) {
  const knap_detector_options chosen = read_detector_options(options);
  const vision::DetectorSetup setup(*model.model, model.plans[0].inputs, model.plans[0].outputs,
                                    chosen);
  auto made = std::make_unique<knap_detector>();
  made->owner.reset(new_instance(model, instance_options, policy));
  made->detector.emplace(setup, chosen, made->instance().executor());
  for (const std::string& warning : setup.warnings) made->instance().warn(warning);
  return made.release();
}

knap_status knap_frame_to_input(const knap_frame* frame, const knap_tensor_info* input,
                                void* pixels, size_t bytes, knap_rect* area) {
  return guarded([&] {
    const knap_color color = given(input, "input")->color;
    if (color == KNAP_COLOR_NONE || input->bytes == 0 ||
        input->shape[3] != (color == KNAP_COLOR_GRAY ? 1 : 3))
      fail(
          KNAP_ERROR_ARGUMENT, "input ", knap::vision::describe(*input),
          " takes no pixels of one or three channels; compile the model with its --mean and --std");
    const knap::vision::ImageForm form{static_cast<int32_t>(input->shape[2]),
                                       static_cast<int32_t>(input->shape[1]), color, input->resize};
    if (bytes != form.bytes())
      fail(KNAP_ERROR_ARGUMENT, "a picture of input '", input->name, "' has ", form.bytes(),
           " bytes, not ", bytes);
    const knap::vision::Frame source(read_frame(frame));
    knap::vision::Scaler(form).run(source, static_cast<uint8_t*>(given(pixels, "pixels")));
    if (area != nullptr) *area = knap::vision::fitted_area(source.crop(), form);
  });
}

knap_status knap_detector_create(const knap_model* model, const knap_detector_options* options,
                                 const knap_options* instance_options, knap_detector** detector) {
  return guarded([&] {
    *given(detector, "detector") = nullptr;
    *detector = knap::new_detector(*given(model, "model"), options, instance_options);
  });
}

void knap_detector_free(knap_detector* detector) {
  if (detector != nullptr && !detector->instance().is_inherited()) delete detector;
}

knap_task knap_detector_task(const knap_detector* detector) {
  return detector == nullptr ? KNAP_TASK_AUTO : detector->ready().setup().layout.task;
}

size_t knap_detector_class_count(const knap_detector* detector) {
  return detector == nullptr ? 0 : detector->ready().setup().layout.classes;
}

const char* knap_detector_label(const knap_detector* detector, size_t class_id) {
  return detector == nullptr ? nullptr : detector->ready().label(class_id);
}

const knap_instance* knap_detector_instance(const knap_detector* detector) {
  return detector == nullptr ? nullptr : detector->owner.get();
}

knap_status knap_detect(knap_detector* detector, const knap_frame* frame,
                        const knap_detection** detections, size_t* count) {
  return with_results(detector, detections, count, [&] {
    detector->instance().do_now([&] { detector->detector.value().detect(read_frame(frame)); });
  });
}

knap_status knap_detector_submit(knap_detector* detector, const knap_frame* frame) {
  return guarded([&] {
    given(detector, "detector")
        ->instance()
        .submit([&] { detector->submitted = read_frame(frame); },
                [detector] { detector->detector.value().detect(detector->submitted); });
  });
}

knap_status knap_detector_wait(knap_detector* detector, const knap_detection** detections,
                               size_t* count) {
  return with_results(detector, detections, count, [&] { detector->instance().wait(); });
}

knap_status knap_detector_descriptor(knap_detector* detector, int* descriptor) {
  return guarded([&] {
    *given(descriptor, "descriptor") = given(detector, "detector")->instance().descriptor();
  });
}
