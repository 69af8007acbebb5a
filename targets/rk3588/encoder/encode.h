// From one step to the NPU's command words.
#pragma once

#include "targets/rk3588/encoder/layer.h"

namespace knap::rk3588 {

// Throws Unsupported with the reason why the step has to stay on the CPU.
fb::NpuCodeT encode(const Layer& layer);

// By kind of layer. Each appends to `code`.
void encode_conv(const Layer& layer, fb::NpuCodeT& code);
void encode_upsample(const Layer& layer, fb::NpuCodeT& code);
void encode_pool(const Layer& layer, fb::NpuCodeT& code);
void encode_add(const Layer& layer, fb::NpuCodeT& code);
void encode_lookup(const Layer& layer, fb::NpuCodeT& code);
void encode_concat(const Layer& layer, fb::NpuCodeT& code);

// How often a table repeats each position in turn, or 0 if it does anything else.
int64_t repeat_count(const std::vector<int32_t>& source, int64_t size);

}  // namespace knap::rk3588
