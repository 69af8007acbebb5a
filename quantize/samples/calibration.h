// The samples of one compile, each as a file for every input.
#pragma once

#include "compiler/import/image_inputs.h"
#include "quantize/samples/picture_store.h"
#include "quantize/samples/sample_list.h"

namespace knap::quantize {

struct Calibration {
  // Where the inputs take a batch of pictures, a sample has their files in turn for each place in
  // it.
  SampleList samples;
  import::ImageOptions image;
  SampleList measured = {};   // those that are neither blank nor faint; if empty, all
  SampleList held_back = {};  // those of them that nothing is tuned on
  std::shared_ptr<PictureStore> pictures = std::make_shared<PictureStore>();

  Calibration without_held_back() const {
    Calibration rest = *this;
    const auto is_held = [&](const auto& files) {
      return std::ranges::count(held_back, files) > 0;
    };
    std::erase_if(rest.samples, is_held);
    std::erase_if(rest.measured, is_held);
    rest.held_back.clear();
    return rest;
  }
};

}  // namespace knap::quantize
