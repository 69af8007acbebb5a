// Recognises a YOLOv5 model's outputs, and turns their values into candidate boxes.
#pragma once

#include <array>
#include <opencv2/core/types.hpp>
#include <optional>
#include <span>
#include <vector>

#include "examples/yolov5/detection.hpp"
#include "knapper/knapper.h"

namespace yolov5 {

// Width and height in input pixels: three anchors for each of three heads, finest head first.
using Anchors = std::array<float, 18>;

inline constexpr Anchors kDefaultAnchors = {10, 13, 16,  30,  33, 23,  30,  61,  62,
                                            45, 59, 119, 116, 90, 156, 198, 373, 326};

// Which of a box's classes become candidates.
enum class Classes { kBest, kEvery };

class Decoder {
 public:
  // Throws unless the outputs are the stock decoded one, or three raw heads.
  Decoder(std::span<const knap_tensor_info> outputs, cv::Size input,
          const Anchors& anchors = kDefaultAnchors);

  int class_count() const;
  bool uses_anchors() const { return !heads_.empty(); }

  // Every box and class that scores at least `min_score`, in input pixels. `outputs` holds the
  // values of the constructor's tensors.
  std::vector<Detection> decode(std::span<const std::vector<float>> outputs, float min_score,
                                Classes classes = Classes::kBest) const;

 private:
  struct Head {
    size_t output;
    int rows, columns, fields;
    int stride;        // input pixels to a cell
    bool fields_last;  // 1x3xHxWxF; otherwise 1x(3F)xHxW
  };

  static std::optional<Head> as_head(const knap_tensor_info& tensor, size_t output, cv::Size input);
  static std::vector<Head> find_heads(std::span<const knap_tensor_info> outputs, cv::Size input);
  void decode_head(size_t level, const float* values, bool logits, float min_score, Classes classes,
                   std::vector<Detection>& found) const;

  Anchors anchors_;
  std::vector<Head> heads_;  // finest first; none for the stock output
  int fields_;               // x, y, width, height, objectness, then the classes
};

}  // namespace yolov5
