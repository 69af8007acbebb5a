// Turns the values of a detector's outputs into candidate boxes.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "apps/yolov5/detection.hpp"
#include "apps/yolov5/layout.hpp"

namespace yolov5 {

// Width and height in input pixels: three anchors for each of three heads, finest head first.
using Anchors = std::array<float, 18>;

inline constexpr Anchors kDefaultAnchors = {10, 13, 16,  30,  33, 23,  30,  61,  62,
                                            45, 59, 119, 116, 90, 156, 198, 373, 326};

// Which of a box's classes become candidates.
enum class Classes { kBest, kEvery };

struct DecodeOptions {
  float min_score = 0.25f;
  Classes classes = Classes::kBest;
  Anchors anchors = kDefaultAnchors;
};

// Every box and class that scores enough, in input pixels. Throws if the values can't be scores.
std::vector<Detection> decode(const Layout& layout, std::span<const std::vector<float>> outputs,
                              const DecodeOptions& options);

}  // namespace yolov5
