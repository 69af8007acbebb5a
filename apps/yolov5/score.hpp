// Mean average precision, as COCO defines it.
#pragma once

#include <array>
#include <map>
#include <opencv2/core/types.hpp>
#include <span>
#include <vector>

#include "apps/yolov5/dataset.hpp"

namespace yolov5 {

struct AveragePrecision {
  double at_50 = 0;
  double at_50_to_95 = 0;  // the mean over IoU 0.5, 0.55, ... 0.95
};

struct Score {
  struct Class {
    int id;
    size_t objects;
    AveragePrecision precision;
  };

  size_t pictures = 0, objects = 0;
  std::vector<Class> classes;  // those that have objects
  AveragePrecision mean;
};

class Scorer {
 public:
  // `found` is best first, in the picture's pixels.
  void add(cv::Size picture, std::span<const TrueObject> truth, std::span<const Detection> found);
  Score score() const;

 private:
  static constexpr size_t kThresholds = 10;

  struct Guess {
    float score;
    std::array<bool, kThresholds> correct;
  };
  struct Tally {
    size_t objects = 0;
    std::vector<Guess> guesses;
  };

  static double average_precision(const Tally& ranked, size_t threshold);

  size_t pictures_ = 0;
  std::map<int, Tally> classes_;
};

}  // namespace yolov5
