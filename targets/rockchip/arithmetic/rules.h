#pragma once

namespace knap::rockchip {

// What a chip's stages offer between a sum and a byte.
struct Arithmetic {
  bool has_fp16 = false;
  // Where the output converter's tie rule is unknown. With an odd multiplier, no result ties.
  bool avoids_ties = false;
  bool has_relu = true;
  // Where no stage can make a count land on an entry of the LUT. Entries then differ by whole
  // multiples of their step, so that nothing rounds between them.
  bool interpolates_lut = false;
  // The steps by which the LUT's upper table starts below zero.
  int lut_overlap = 0;
};

}  // namespace knap::rockchip
