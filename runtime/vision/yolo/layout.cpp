#include "runtime/vision/yolo/layout.h"

#include "runtime/core/error.h"
#include "runtime/vision/frames/picture_input.h"
#include "runtime/vision/yolo/names.h"

namespace knap::vision {
namespace {

std::string list_outputs(Outputs outputs) {
  constexpr size_t kMostListed = 6;
  std::string text;
  for (const knap_tensor_info& output : outputs.first(std::min(outputs.size(), kMostListed)))
    text += (text.empty() ? "" : ", ") + describe(output);
  return outputs.size() > kMostListed ? text + ", ..." : text;
}

}  // namespace

std::optional<Prototypes> prototypes_in(Outputs outputs, size_t index, const Hints& hints) {
  if (index >= outputs.size() || !holds_floats(outputs[index], 4)) return std::nullopt;
  const int64_t* shape = outputs[index].shape;
  const int64_t stride = hints.height / shape[2];
  if (stride > 4 || stride * shape[2] != hints.height || stride * shape[3] != hints.width)
    return std::nullopt;
  return Prototypes{{index, 0, 1, static_cast<size_t>(shape[2] * shape[3])},
                    static_cast<int>(shape[1]),
                    static_cast<int>(shape[3]),
                    static_cast<int>(shape[2])};
}

Layout find_layout(Outputs outputs, const Hints& hints) {
  std::vector<Reading> readings = stock_readings(outputs, hints);
  std::ranges::move(cut_readings(outputs, hints), std::back_inserter(readings));
  std::erase_if(readings, [&](const Reading& each) {
    return (each.layout.classes < 1 && each.layout.form != BoxForm::kFinal) ||
           (hints.task != KNAP_TASK_AUTO && each.layout.task != hints.task && !each.layout.is_cut);
  });
  require(!readings.empty(), "its outputs, ", list_outputs(outputs),
          ", are not those of YOLOv5, YOLOv8, YOLOX or their kin for a ", hints.width, "x",
          hints.height, " input", hints.task > KNAP_TASK_DETECT ? " and this task" : "",
          "; compile a detector's export whole, or cut it at all of its heads with --output");
  if (readings.size() == 1 && !readings[0].shared_shape) return readings[0].layout;

  std::string choices;
  for (const auto& [name, layout, shared_shape] : readings) {
    if (layout.classes == (hints.classes > 0 ? hints.classes : kCocoClasses)) return layout;
    choices += join_text(choices.empty() ? "" : " or ", name, " with ", layout.classes, " classes");
  }
  fail(
      KNAP_ERROR_MODEL, "its outputs, ", list_outputs(outputs), ", could be ", choices,
      ", or another network's; to confirm a number of classes, give that many names with --labels");
}

}  // namespace knap::vision
