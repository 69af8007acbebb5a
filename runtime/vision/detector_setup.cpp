#include "runtime/vision/detector.h"
#include "runtime/vision/yolo/names.h"

namespace knap::vision {
namespace {

std::string_view entry_of(const Model& model, std::string_view key) {
  const auto found = std::ranges::find(
      model.metadata(), key, [](const auto& entry) { return std::string_view(entry->name); });
  return found == model.metadata().end() ? std::string_view() : (*found)->value;
}

Hints hints_from(const Model& model, const ImageForm& form, knap_task task) {
  Hints hints{.width = form.width, .height = form.height, .task = task};
  const std::vector<int> shape = parse_numbers(entry_of(model, "kpt_shape"));
  if (shape.size() == 2 && shape[0] > 0 && shape[0] < 1 << 16 && (shape[1] == 2 || shape[1] == 3)) {
    hints.keypoints = shape[0];
    hints.keypoint_size = shape[1];
  }
  const std::string_view stated = entry_of(model, "task");
  if (task == KNAP_TASK_AUTO && (stated == "pose" || hints.keypoints > 0))
    hints.task = KNAP_TASK_POSE;
  if (task == KNAP_TASK_AUTO && stated == "obb") hints.task = KNAP_TASK_OBB;
  hints.is_final = entry_of(model, "end2end") == "True" ||
                   entry_of(model, "args").find("'nms': True") != std::string_view::npos;
  return hints;
}

const knap_tensor_info& only_input(Outputs inputs) {
  require(inputs.size() == 1, "it has ", inputs.size(),
          " inputs, but a detector has one; compile a YOLO export");
  return inputs[0];
}

}  // namespace

DetectorSetup::DetectorSetup(const Model& model, Outputs inputs, Outputs outputs,
                             const knap_detector_options& options)
    : input(only_input(inputs)),
      form(form_of(input)),
      layout{},
      labels(parse_names(entry_of(model, "names"))) {
  Hints hints = hints_from(model, form, static_cast<knap_task>(options.task));
  hints.classes = static_cast<int>(options.classes > 0 ? options.classes : labels.size());
  layout = find_layout(outputs, hints);
  if (options.classes == 0 && labels.empty() && !entry_of(model, "names").empty())
    warnings.emplace_back("its class names can't be read; give them with --labels");
  if (options.anchor_count > 0 && layout.form != BoxForm::kAnchored)
    warnings.emplace_back("--anchors has no effect, as it has no raw YOLOv5 heads");
  require(hints.classes == 0 || hints.classes == layout.classes,
          options.classes > 0 ? "--labels" : "it", " names ", hints.classes, " class(es) but ",
          options.classes > 0 ? "it " : "", "gives ", layout.classes,
          " values for each box; write one name for each class with --labels, or if it is for "
          "poses or rotated boxes, say so with --task");
  if (std::ssize(labels) != layout.classes) labels.clear();
  if (labels.empty() && layout.classes == kCocoClasses) labels = coco_names();
}

}  // namespace knap::vision
