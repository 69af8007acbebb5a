// A raw frame in place of a .npy file.
#pragma once

#include <string>

#include "runtime/io/array.h"

namespace knap::tools {

struct FrameOptions {
  std::string file, format, size, crop;
  size_t stride = 0;
  bool is_bt709 = false, is_full_range = false;
};

std::vector<std::string> frame_format_names();

io::Array read_frame(const FrameOptions& options, const fb::PlanT& plan);

}  // namespace knap::tools
