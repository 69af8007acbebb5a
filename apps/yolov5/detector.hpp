#pragma once

#include <string>
#include <vector>

#include "apps/yolov5/decode.hpp"
#include "apps/yolov5/preprocess.hpp"
#include "knapper/knapper.hpp"

namespace yolov5 {

struct DetectorOptions {
  DecodeOptions decode;
  float max_iou = 0.45f;
  size_t max_boxes = 300;
  int named_classes = 0;  // see find_layout()
  unsigned threads = 0;   // 0 lets the runtime choose
  knap_device device = KNAP_DEVICE_AUTO;
  bool skip_npu_check = false;
};

// Finds objects in one picture at a time. Detectors on different threads may share a model.
class Detector {
 public:
  // Throws if the model is no detector that we know. It need not outlive the detector.
  Detector(const knapper::Model& model, const DetectorOptions& options);

  const Layout& layout() const { return layout_; }
  bool on_npu() const { return instance_.device() != "cpu"; }
  // What runs on the CPU instead of the NPU, and why.
  std::vector<std::string> warnings() const { return instance_.warnings(); }

  // Best first, in the picture's pixels.
  std::vector<Detection> detect(const cv::Mat& bgr);

 private:
  DetectorOptions options_;
  InputFormat format_;
  Layout layout_;
  knapper::Instance instance_;
  std::vector<std::vector<float>> values_;  // of each output
  std::vector<size_t> output_bytes_;
};

}  // namespace yolov5
