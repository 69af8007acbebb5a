#include "runtime/vision/detector.h"

#include <cmath>

#include "runtime/core/half.h"
#include "runtime/vision/tail/traced_fields.h"
#include "runtime/vision/yolo/overlaps.h"

namespace knap::vision {

Detector::Detector(DetectorSetup setup, const knap_detector_options& options, Executor& executor,
                   bool may_trace)
    : setup_(std::move(setup)),
      max_overlap_(setup_.layout.form == BoxForm::kFinal ? HUGE_VALF : options.max_overlap),
      max_count_(options.max_count),
      executor_(executor),
      input_(setup_.input, setup_.layout.form == BoxForm::kOffsets),
      decoder_(setup_.layout, {setup_.form.width,
                               setup_.form.height,
                               options.min_score,
                               options.every_class != 0,
                               {options.anchors, options.anchors + options.anchor_count}}) {
  for (const auto& port : executor.program().plan().outputs) {
    const TensorType type = port_type(*port);
    outputs_.push_back(
        {stored_.emplace_back(type.bytes()).data(), static_cast<size_t>(type.bytes())});
    widened_.emplace_back(type.type == Type::F16 ? 2 * type.bytes() : 0);
  }
  Tail& tail = tail_.emplace(executor.program());
  if (may_trace && decoder_.read_from([&](const FieldsWanted& wanted) {
        return traced_fields(tail, executor, wanted);
      })) {
    heads_ = tail.sources();
    executor.stop_at({tail.first_step(), heads_});
  } else {
    read_outputs();
  }
}

void Detector::read_outputs() {
  decoder_.read_from([&](const FieldsWanted& wanted) {
    const size_t output = wanted.table.output;
    return stored_fields((widened_[output].size() > 0 ? widened_ : stored_)[output].as<float>(),
                         wanted);
  });
  tail_.reset();
}

void Detector::widen_halves() {
  for (size_t output = 0; output < stored_.size(); ++output) {
    const uint16_t* halves = stored_[output].as<uint16_t>();
    std::transform(halves, halves + widened_[output].size() / sizeof(float),
                   widened_[output].as<float>(), half_to_float);
  }
}

knap_detection Detector::in_frame(const Candidate& candidate, const Placement& placement) const {
  const Box& box = candidate.box;
  knap_detection found{
      .score = candidate.score, .class_id = candidate.class_id, .label = label(candidate.class_id)};
  Box around{placement.x(box.left), placement.y(box.top), placement.x(box.right),
             placement.y(box.bottom)};
  if (setup_.layout.task == KNAP_TASK_OBB) {
    // A stretch turns the box's axes.
    const float cosine = std::cos(candidate.angle), sine = std::sin(candidate.angle);
    const float along_x = box.width() * cosine * placement.scale_x(),
                along_y = box.width() * sine * placement.scale_y();
    const float across_x = box.height() * sine * placement.scale_x(),
                across_y = box.height() * cosine * placement.scale_y();
    const float x = around.centre_x(), y = around.centre_y();
    std::ranges::copy(std::array{x, y, std::hypot(along_x, along_y), std::hypot(across_x, across_y),
                                 std::atan2(along_y, along_x)},
                      found.rotated);
    const float reach_x = (std::abs(along_x) + std::abs(across_x)) / 2,
                reach_y = (std::abs(along_y) + std::abs(across_y)) / 2;
    around = {x - reach_x, y - reach_y, x + reach_x, y + reach_y};
  }
  found.left = placement.clipped_x(around.left);
  found.top = placement.clipped_y(around.top);
  found.right = placement.clipped_x(around.right);
  found.bottom = placement.clipped_y(around.bottom);
  return found;
}

void Detector::add_keypoints(const Placement& placement) {
  const size_t size = setup_.layout.keypoint_size, count = setup_.layout.extras / size;
  keypoints_.resize(count * detections_.size());
  for (size_t i = 0; i < detections_.size(); ++i) {
    const bool in_fractions = candidates_[i].in_fractions;
    const auto across = static_cast<float>(in_fractions ? setup_.form.width : 1),
               down = static_cast<float>(in_fractions ? setup_.form.height : 1);
    const float* values = decoder_.extras_of(candidates_[i]).data();
    for (size_t k = 0; k < count; ++k, values += size) {
      keypoints_[i * count + k] = {placement.clipped_x(placement.x(values[0] * across)),
                                   placement.clipped_y(placement.y(values[1] * down)),
                                   size > 2 ? values[2] : 1};
    }
    detections_[i].keypoints = &keypoints_[i * count];
    detections_[i].keypoint_count = count;
  }
}

void Detector::add_masks(const Placement& placement) {
  uint64_t bytes = 1;  // so that no mask is null
  for (knap_detection& detection : detections_) {
    detection.mask_area = MaskMaker::area_of(detection);
    bytes += static_cast<uint64_t>(detection.mask_area.width) * detection.mask_area.height;
  }
  if (bytes > PTRDIFF_MAX) throw std::bad_alloc();
  masks_.resize(bytes);
  uint8_t* next = masks_.data();
  for (size_t i = 0; i < detections_.size(); ++i) {
    const knap_rect& area = detections_[i].mask_area;
    mask_maker_.paint(decoder_, candidates_[i], placement,
                      setup_.form.width / setup_.layout.prototypes.value().width, area, next);
    detections_[i].mask = std::exchange(next, next + static_cast<size_t>(area.width) * area.height);
  }
}

void Detector::detect(const knap_frame& source) {
  candidates_.clear();
  detections_.clear();
  const Frame frame(source);
  const knap_input input = input_.fill(frame);
  executor_.run({&input, 1}, outputs_);
  widen_halves();
  decoder_.decode(candidates_);
  suppress_overlaps(candidates_, max_overlap_, max_count_, setup_.layout.task == KNAP_TASK_OBB);
  const Placement placement = input_.placement(frame);
  // Clipping leaves nothing of a box that lay in the padding.
  std::erase_if(candidates_, [&](const Candidate& candidate) {
    const knap_detection found = in_frame(candidate, placement);
    return !(found.left < found.right && found.top < found.bottom);
  });
  for (const Candidate& candidate : candidates_)
    detections_.push_back(in_frame(candidate, placement));
  if (setup_.layout.task == KNAP_TASK_POSE) add_keypoints(placement);
  if (setup_.layout.task == KNAP_TASK_SEGMENT) add_masks(placement);
}

}  // namespace knap::vision
