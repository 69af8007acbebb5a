#include "quantize/codecs/codecs.h"

#include <opencv2/imgcodecs.hpp>

void knapper_decode_picture(const uchar* bytes, int count, cv::Mat& picture) {
  picture = cv::imdecode({bytes, count}, cv::IMREAD_COLOR);
}
