#include "apps/yolov5/detector.hpp"

namespace yolov5 {

std::vector<Detection> Detector::detect(const cv::Mat& bgr) {
  knap_frame frame =
      knap_frame_in_memory(KNAP_FRAME_BGR, bgr.cols, bgr.rows, bgr.data, bgr.dataend - bgr.data);
  frame.pixels.stride = bgr.step;
  std::vector<Detection> detections;
  for (const knap_detection& found : (*this)(frame)) {
    Detection detection{{found.left, found.top, found.right, found.bottom},
                        found.score,
                        found.class_id,
                        {found.keypoints, found.keypoints + found.keypoint_count}};
    if (task() == KNAP_TASK_OBB) detection.rotated = std::to_array(found.rotated);
    if (found.mask != nullptr) {
      const knap_rect& area = found.mask_area;
      detection.mask_area = {area.x, area.y, area.width, area.height};
      detection.mask =
          cv::Mat(area.height, area.width, CV_8U, const_cast<uint8_t*>(found.mask)).clone();
    }
    detections.push_back(std::move(detection));
  }
  return detections;
}

}  // namespace yolov5
