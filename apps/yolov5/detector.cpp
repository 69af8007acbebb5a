#include "apps/yolov5/detector.hpp"

#include <fmt/core.h>

#include <stdexcept>

#include "apps/yolov5/nms.hpp"

namespace yolov5 {
namespace {

const knap_tensor_info& only_input(const knapper::Model& model) {
  if (model.input_count() != 1) {
    throw std::runtime_error(fmt::format(
        "it has {} inputs, but a detector has one; compile a YOLO export", model.input_count()));
  }
  return model.input(0);
}

std::vector<knap_tensor_info> outputs_of(const knapper::Model& model) {
  std::vector<knap_tensor_info> outputs;
  for (size_t index = 0; index < model.output_count(); ++index) {
    outputs.push_back(model.output(index));
  }
  return outputs;
}

knap_options runtime_options(const DetectorOptions& detector) {
  knap_options options = KNAP_OPTIONS_INIT;
  options.threads = detector.threads;
  options.device = detector.device;
  options.skip_npu_check = detector.skip_npu_check ? 1 : 0;
  return options;
}

}  // namespace

Detector::Detector(const knapper::Model& model, const DetectorOptions& options)
    : options_(options),
      format_(input_format(only_input(model))),
      layout_(find_layout(outputs_of(model), {format_.size.width, format_.size.height},
                          options.named_classes)),
      instance_(model, runtime_options(options)) {
  for (const knap_tensor_info& output : outputs_of(model)) {
    // Rounded up, as an unused extra output may have any type.
    values_.emplace_back((output.bytes + sizeof(float) - 1) / sizeof(float));
    output_bytes_.push_back(output.bytes);
  }
}

std::vector<Detection> Detector::detect(const cv::Mat& bgr) {
  const cv::Mat input = make_input(bgr, format_);
  std::vector<knap_output> outputs;
  for (size_t index = 0; index < values_.size(); ++index) {
    outputs.push_back({values_[index].data(), output_bytes_[index]});
  }
  instance_.run({{input.data, input.total() * input.elemSize()}}, outputs);

  std::vector<Detection> detections = suppress_overlaps(decode(layout_, values_, options_.decode),
                                                        options_.max_iou, options_.max_boxes);
  const Placement placement = place(bgr.size(), format_);
  for (Detection& detection : detections) detection.box = placement.to_image(detection.box);
  // Clipping leaves nothing of a box that lay in the padding.
  std::erase_if(detections, [](const Detection& each) { return each.box.area() <= 0; });
  return detections;
}

}  // namespace yolov5
