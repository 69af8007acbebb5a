#include "runtime/ops/conv_driver.h"

#include <cmath>
#include <cstring>
#include <numeric>

#include "runtime/core/half.h"
#include "runtime/ops/byte_blocks.h"
#include "runtime/ops/half_blocks.h"
#include "runtime/ops/peaks.h"
#include "runtime/ops/unary.h"
#include "runtime/ops/window.h"

namespace knap {
namespace {

// A band should stay in the first-level cache, but must be long enough to pay for streaming the
// weights past it.
constexpr int64_t kBandBytes = int64_t{24} << 10;
constexpr int64_t kLargeBandBytes = int64_t{256} << 10;
constexpr int64_t kMinBandPixels = 64;
constexpr int64_t kMinItems = 16;
constexpr int64_t kHalfPiecePixels = 32;
constexpr int64_t kPiecePixels = 96;  // whole tiles of every width

// The start of a worker's scratch memory: which band is staged after it.
struct alignas(kAlignment) StagedBand {
  int64_t band = -1;
  int64_t first_block = 0;
};

float largest_filter_gain(const View& halves) {
  const int64_t size = halves.shape.count(1, 4);
  float largest = 0;
  for (int64_t first = 0; first < halves.shape.count(); first += size) {
    float gain = 0;
    for (int64_t i = first; i < first + size; ++i)
      gain += std::abs(half_to_float(halves.as<uint16_t>()[i]));
    largest = std::max(largest, gain);
  }
  return largest;
}

}  // namespace

int64_t ConvDriver::Axis::span(int64_t outputs) const {
  return (outputs - 1) * stride + window_extent(kernel, dilation);
}

ConvDriver::ConvDriver(const fb::ConvT& op, const Setup& setup, const kernels::ConvKernel& kernel)
    : op_(op),
      kernel_(kernel),
      depthwise_(is_depthwise(op, setup.in[1].shape)),
      halves_(setup.in[0].type == Type::F16),
      narrow_(setup.in[0].type == Type::I8 && setup.in[0].lanes == kLanes / 2),
      finishes_apart_(narrow_ ||
                      (setup.in.size() > 3 && setup.in[3].strides[1] != setup.out[0].strides[1])),
      staged_lanes_(setup.in[0].lanes == kPlanar ? kPlanar : kLanes),
      in_channels_(setup.in[0].shape[1]),
      out_channels_(setup.out[0].shape[1]),
      groups_(op.groups) {
  const View& weights = setup.in[1];
  const View& bias = setup.in[2];
  require(weights.data != nullptr && bias.data != nullptr,
          "its weights and bias must be constants");
  require(setup.in[0].lanes == lanes_of(setup.in[0].type) || narrow_ ||
              (staged_lanes_ == kPlanar && kernel.depth == 1),
          "its channel blocks have the wrong size");
  const auto axis = [&](int i) {
    return Axis{setup.in[0].shape[i + 2], setup.out[0].shape[i + 2],
                weights.shape[i + 2],     op.strides[i],
                op.dilations[i],          op.pads[i]};
  };
  y_ = axis(0);
  x_ = axis(1);
  if (weights.shape.count(2, 4) == 1 && y_.stride * x_.stride == 1 && y_.in == y_.out &&
      x_.in == x_.out) {
    // As one column, a pointwise layer can be cut at any pixel.
    y_.in = y_.out = y_.in * x_.in;
    x_.in = x_.out = 1;
  }
  plan_panels();
  plan_bands(setup.in[0].shape[0]);
  const std::vector<Step> steps = list_steps();
  build_offsets(steps);
  if (can_read_in_place(setup.in[0])) {
    for (const Step& step : steps) {
      const int64_t at = step.channel / kLanes * setup.in[0].strides[1] + step.channel % kLanes;
      steps_in_place_.push_back(static_cast<int32_t>(at * kernel.element_bytes));
    }
    steps_in_place_.push_back(0);
  }
  if (weights.type == Type::F32) {
    pack<float, float>(steps, weights, bias);
    return;
  }
  if (weights.type == Type::F16 && kernel.element_bytes == 2) {
    pack<uint16_t, uint16_t>(steps, weights, bias);
    half_gain_ = std::max(1.F, largest_filter_gain(weights));
    return;
  }
  if (weights.type == Type::F16) {
    std::vector<float> widened(weights.shape.count());
    std::transform(weights.as<uint16_t>(), weights.as<uint16_t>() + widened.size(), widened.begin(),
                   half_to_float);
    pack<float, float>(steps, View::dense({Type::F32, weights.shape}, widened.data()), bias);
    if (halves_) std::fill_n(reinterpret_cast<float*>(pad_pixel_.data()), kLanes, op.pad_half);
    return;
  }
  kernel.element_bytes == 1 ? pack<int8_t, int8_t>(steps, weights, bias)
                            : pack<int8_t, int16_t>(steps, weights, bias);
  std::array<int8_t, kLanes> padding{};
  padding.fill(op.pad_value);
  kernel.stage(padding.data(), pad_pixel_.data(), kLanes);
}

// Staging would only copy it. Surfaces may share cache sets, which matters if more of them than a
// set has ways are read again and again.
bool ConvDriver::can_read_in_place(const View& in) const {
  constexpr int64_t kCacheWays = 4, kFewPanels = 2;
  return x_.in == 1 && staged_width_ == 1 && y_.kernel == 1 && y_.stride == 1 && y_.in == y_.out &&
         groups_ == 1 && !halves_ && in.lanes == kLanes &&
         kernel_.element_bytes == element_bytes(in.type) && kernel_.input_offset == 0 &&
         in.strides[0] * kernel_.element_bytes <= INT32_MAX &&
         (staged_blocks_ <= kCacheWays || panels_ <= kFewPanels);
}

void ConvDriver::plan_panels() {
  panel_blocks_ = groups_ == 1 ? kernel_.blocks : 1;
  panels_ = ceil_div(out_channels_, panel_blocks_ * kLanes);
  // Groups need not line up with blocks: a panel reads every block that its groups touch, with
  // zero weights for the other channels.
  if (staged_lanes_ == kPlanar) staged_blocks_ = in_channels_;
  const int64_t group_in = in_channels_ / groups_;
  const int64_t group_out = out_channels_ / groups_;
  for (int64_t first = 0; first < out_channels_; first += panel_blocks_ * kLanes) {
    const int64_t end = std::min(first + panel_blocks_ * kLanes, out_channels_);
    staged_blocks_ =
        std::max(staged_blocks_, ceil_div(ceil_div(end, group_out) * group_in, kLanes) -
                                     first / group_out * group_in / kLanes);
  }
}

int64_t ConvDriver::first_input_block(int64_t panel) const {
  if (groups_ == 1) return 0;
  const int64_t group = panel * kLanes / (out_channels_ / groups_);
  return std::min(group * (in_channels_ / groups_) / kLanes,
                  ceil_div(in_channels_, kLanes) - staged_blocks_);
}

void ConvDriver::plan_bands(int64_t images) {
  staged_width_ = std::max(x_.span(x_.out), x_.pad + x_.in);
  const auto too_large = [&](int64_t rows) {
    const double surface = static_cast<double>(y_.span(rows)) * static_cast<double>(staged_width_) *
                           static_cast<double>(pixel_bytes());
    return (surface + 2 * kAlignment) * static_cast<double>(staged_blocks_) >= 0x1p30;
  };
  require(!too_large(1), "one row of its windows is past the limit of 1 GiB");
  const int64_t row_bytes = staged_width_ * staged_blocks_ * pixel_bytes();
  // Weights that outgrow the second-level cache should pass through only once.
  const int64_t weight_bytes =
      out_channels_ * (in_channels_ / groups_) * y_.kernel * x_.kernel * kernel_.element_bytes;
  const int64_t band_bytes = weight_bytes >= kLargeBandBytes ? kLargeBandBytes : kBandBytes;
  const int64_t cached = (band_bytes / row_bytes - y_.span(1)) / y_.stride + 1;
  const int64_t shared = ceil_div(y_.out * images * panels_, kMinItems);
  // Rows that two bands read are staged twice, so a band is at least twice that overlap.
  const int64_t overlap = ceil_div(2 * (y_.span(1) - y_.stride), y_.stride);
  const int64_t wanted =
      std::max({std::min(cached, shared), ceil_div(kMinBandPixels, x_.out), overlap});
  const int64_t whole_tiles = kernel_.pixels / std::gcd<int64_t>(kernel_.pixels, x_.out);
  const int64_t even_bands = std::max<int64_t>(y_.out / wanted, 1);
  band_rows_ = std::min(round_up(ceil_div(y_.out, even_bands), whole_tiles), y_.out);
  if (too_large(band_rows_)) band_rows_ = 1;
  bands_ = ceil_div(y_.out, band_rows_);
  // An odd number of cache lines keeps the surfaces out of each other's cache sets.
  staged_surface_bytes_ =
      round_up(y_.span(band_rows_) * staged_width_ * pixel_bytes(), kAlignment) | kAlignment;
}

std::vector<ConvDriver::Step> ConvDriver::list_steps() const {
  const int64_t depth = depthwise_ && x_.dilation > 1 ? 1 : kernel_.depth;
  const int64_t channels = groups_ == 1 ? in_channels_ : staged_blocks_ * kLanes;
  std::vector<Step> steps;
  if (kernel_.down_columns) {
    for (int64_t column = 0; column < x_.kernel; ++column)
      steps.push_back({0, 0, column, y_.kernel});
    return steps;
  }
  for (int64_t block = 0; block < staged_blocks_; ++block) {
    for (int64_t row = 0; row < y_.kernel; ++row) {
      for (int64_t column = 0; column < x_.kernel; column += depthwise_ ? depth : 1) {
        if (depthwise_) {
          steps.push_back({0, row, column, std::min(depth, x_.kernel - column)});
          continue;
        }
        for (int64_t c = block * staged_lanes_; c < std::min((block + 1) * staged_lanes_, channels);
             c += depth) {
          steps.push_back({c, row, column, depth});
        }
      }
    }
  }
  return steps;
}

void ConvDriver::build_offsets(const std::vector<Step>& steps) {
  const auto offset = [&](int64_t row, int64_t column) {
    return (row * staged_width_ + column) * pixel_bytes();
  };
  for (const Step& step : steps) {
    steps_.push_back(
        static_cast<int32_t>(step.channel / staged_lanes_ * staged_surface_bytes_ +
                             offset(step.row * y_.dilation, step.column * x_.dilation) +
                             step.channel % staged_lanes_ * kernel_.element_bytes));
  }
  in_fours_ = steps_.size() % 4 == 0;
  for (size_t i = 0; i < steps_.size(); ++i)
    in_fours_ &= i % 4 == 0 || steps_[i] - steps_[i - 1] == kernel_.depth * kernel_.element_bytes;
  steps_.push_back(0);
  pixels_.resize(band_rows_ * x_.out + kernels::kMaxTilePixels);
  for (int64_t pixel = 0; pixel < band_rows_ * x_.out; ++pixel) {
    pixels_[pixel] =
        static_cast<int32_t>(offset(pixel / x_.out * y_.stride, pixel % x_.out * x_.stride));
  }
}

template <class Weight, class Packed>
void ConvDriver::pack(const std::vector<Step>& steps, const View& weights, const View& bias) {
  const int64_t blocks = ceil_div(out_channels_, kLanes);
  const int64_t depth = kernel_.depth;
  const int64_t group_in = in_channels_ / groups_;
  const int64_t taps = y_.kernel * x_.kernel;
  const int64_t panel_values = std::ssize(steps) * panel_blocks_ * kLanes * depth;
  weights_ = Buffer(std::ssize(steps) * blocks * kLanes * depth * int64_t{sizeof(Packed)} +
                    kernels::kWeightSlack);
  bias_ = Buffer(blocks * kLanes * 4);
  std::memcpy(bias_.data(), bias.data, bias.bytes());
  for (int64_t channel = 0; channel < out_channels_; ++channel) {
    const int64_t panel = channel / (panel_blocks_ * kLanes);
    const int64_t step_values =
        std::min(panel_blocks_, blocks - panel * panel_blocks_) * kLanes * depth;
    const Weight* filter = weights.as<Weight>() + channel * group_in * taps;
    // Where this filter's channels start among the staged ones.
    const int64_t start = depthwise_ ? 0
                                     : channel / (out_channels_ / groups_) * group_in -
                                           first_input_block(panel) * kLanes;
    Packed* packed =
        weights_.as<Packed>() + panel * panel_values + channel % (panel_blocks_ * kLanes) * depth;
    for (const Step& step : steps) {
      const int64_t tap = step.row * x_.kernel + step.column;
      const int64_t first = step.channel - start;
      if (depthwise_) {
        for (int64_t i = 0; i < step.count; ++i)
          packed[i] = filter[tap + i * (kernel_.down_columns ? x_.kernel : 1)];
      } else {
        const int64_t end = std::min(step.count, group_in - first);
        for (int64_t i = std::max<int64_t>(-first, 0); i < end; ++i)
          packed[i] = filter[(first + i) * taps + tap];
      }
      packed += step_values;
    }
    if constexpr (std::is_same_v<Weight, int8_t>) {
      bias_.as<uint32_t>()[channel] -=
          kernel_.input_offset * std::accumulate(filter, filter + group_in * taps, 0U);
    }
  }
}

int64_t ConvDriver::staged_bytes() const {
  return int64_t{sizeof(StagedBand)} + staged_blocks_ * staged_surface_bytes_ +
         kernels::kStagingSlack;
}

int64_t ConvDriver::scratch_bytes() const {
  if (finishes_apart_) return staged_bytes() + 2 * panel_blocks_ * kPiecePixels * kLanes;
  return staged_bytes() + (halves_ ? panel_blocks_ * band_rows_ * x_.out * pixel_bytes() : 0);
}

void ConvDriver::pad(std::byte* staged, int64_t pixels) const {
  if (staged_lanes_ == kPlanar)
    return static_cast<void>(std::memset(staged, 0, pixels * pixel_bytes()));
  using Piece = int8_t __attribute__((vector_size(16)));
  Piece piece;
  std::memcpy(&piece, pad_pixel_.data(), sizeof piece);
  std::fill_n(reinterpret_cast<Piece*>(staged), pixels * pixel_bytes() / 16, piece);
}

void ConvDriver::stage_pixels(const Call& call, int64_t image, int64_t block, int64_t first,
                              int64_t count, float input_scale, std::byte* staged) const {
  const View& in = call.in[0];
  const auto start = [&](int64_t surface) {
    return image * in.strides[0] + surface * in.strides[1] + first * in.lanes;
  };
  if (staged_lanes_ == kPlanar)
    return static_cast<void>(
        std::memcpy(staged, in.as<float>() + start(block), count * pixel_bytes()));
  if (input_scale != 1) {
    constexpr int64_t kPiece = int64_t{16} * kLanes;
    std::array<float, kPiece> scaled;
    for (int64_t at = 0; at < count * kLanes; at += kPiece) {
      const int64_t taken = std::min(kPiece, count * kLanes - at);
      call.kernels.activate({kernels::Curve::kAffine, input_scale, 0},
                            in.as<float>() + start(block) + at, scaled.data(), taken);
      kernel_.stage(scaled.data(), staged + at * kernel_.element_bytes, taken);
    }
    return;
  }
  if (narrow_) {
    for (int64_t done = 0; done < count; done += kPiecePixels) {
      alignas(kAlignment) std::array<int8_t, kPiecePixels * kLanes> piece;
      const int64_t taken = std::min(kPiecePixels, count - done);
      read_block(in, image, block, first + done, taken, piece.data());
      kernel_.stage(piece.data(), staged + done * pixel_bytes(), taken * kLanes);
    }
    return;
  }
  if (!halves_)
    return kernel_.stage(in.data + start(block) * element_bytes(in.type), staged, count * kLanes);
  for (int64_t half = 0; half < 2 && (2 * block + half) * in.lanes < in_channels_; ++half) {
    load_pixels(call, in, start(2 * block + half), count,
                reinterpret_cast<float*>(staged) + half * in.lanes, kLanes);
  }
}

void ConvDriver::run_in_halves(const Call& call, kernels::Tile tile, int64_t image, int64_t block,
                               int64_t first) const {
  constexpr int64_t kPiece = kHalfPiecePixels;
  tile.output = const_cast<std::byte*>(tile.input) - sizeof(StagedBand) + staged_bytes();
  tile.block_stride = static_cast<ptrdiff_t>(tile.pixel_count * pixel_bytes());
  kernel_.run(tile);
  for (int64_t i = 0; i < tile.blocks; ++i) {
    auto* sums = reinterpret_cast<float*>(tile.output + i * tile.block_stride);
    for (int64_t done = 0; done < tile.pixel_count; done += kPiece) {
      finish_halves(call, sums + done * kLanes, image, block + i, first + done,
                    std::min(kPiece, tile.pixel_count - done));
    }
  }
}

// A piece at a time, so that the results stay in the first-level cache on their way.
void ConvDriver::run_apart(const Call& call, kernels::Tile tile, int64_t image, int64_t block,
                           int64_t first) const {
  constexpr int64_t kPieceBytes = kPiecePixels * kLanes;
  tile.output = const_cast<std::byte*>(tile.input) - sizeof(StagedBand) + staged_bytes();
  tile.block_stride = kPieceBytes;
  auto* results = reinterpret_cast<int8_t*>(tile.output);
  int8_t* residual = results + panel_blocks_ * kPieceBytes;
  if (tile.residual != nullptr) tile.residual = reinterpret_cast<std::byte*>(residual);
  for (const int64_t end = first + tile.pixel_count; first < end;
       first += kPiecePixels, tile.pixels += kPiecePixels) {
    tile.pixel_count = static_cast<int>(std::min(kPiecePixels, end - first));
    tile.first_column = static_cast<int>(first % x_.out);
    for (int64_t i = 0; tile.residual != nullptr && i < tile.blocks; ++i)
      read_block(call.in[3], image, block + i, first, tile.pixel_count, residual + i * kPieceBytes);
    kernel_.run(tile);
    for (int64_t i = 0; i < tile.blocks; ++i)
      write_block(results + i * kPieceBytes, call.out[0], image, block + i, first,
                  tile.pixel_count);
  }
}

// From the sums of one block of 16 channels to the two blocks of 8 that are stored.
void ConvDriver::finish_halves(const Call& call, float* sums, int64_t image, int64_t block,
                               int64_t first, int64_t pixels) const {
  const View& out = call.out[0];
  const int64_t channels = std::min<int64_t>(kLanes, out_channels_ - block * kLanes);
  const int64_t count = pixels * kLanes;
  const auto start = [&](int64_t lane) {
    return image * out.strides[0] + (2 * block + lane / out.lanes) * out.strides[1] +
           first * out.lanes;
  };
  const auto add_residual = [&] {
    std::array<float, kHalfPiecePixels * kLanes> residual{};
    for (int64_t lane = 0; lane < channels; lane += out.lanes)
      load_pixels(call, call.in[3], start(lane), pixels, residual.data() + lane, kLanes);
    std::transform(sums, sums + count, residual.begin(), sums, std::plus());
  };
  if (op_.residual == fb::Residual::BeforeActivation) add_residual();
  if (op_.activation.kind() != fb::UnaryKind::Identity)
    apply_function(op_.activation, call.kernels, sums, sums, count);
  for (int64_t lane = 0; !op_.slopes.empty() && lane < channels; ++lane) {
    const float slope = op_.slopes[block * kLanes + lane];
    for (int64_t at = lane; at < count; at += kLanes) sums[at] *= sums[at] < 0 ? slope : 1;
  }
  if (op_.result_gain != 1 || op_.result_offset != 0)
    call.kernels.activate({kernels::Curve::kAffine, op_.result_gain, op_.result_offset}, sums, sums,
                          count);
  if (op_.residual == fb::Residual::AfterActivation) add_residual();
  for (int64_t lane = 0; lane < channels; lane += out.lanes)
    store_pixels(call, sums + lane, kLanes, out, start(lane), pixels);
}

void ConvDriver::stage(const Call& call, int64_t image, int64_t first_block, int64_t first_row,
                       int64_t rows, float input_scale, std::byte* staged) const {
  const int64_t row_bytes = staged_width_ * pixel_bytes();
  const int64_t top = first_row * y_.stride - y_.pad;
  const int64_t span = y_.span(rows);
  const int64_t first = std::clamp<int64_t>(-top, 0, span);
  const int64_t end = std::clamp(y_.in - top, first, span);
  for (int64_t block = first_block; block < first_block + staged_blocks_; ++block) {
    std::byte* surface = staged + (block - first_block) * staged_surface_bytes_;
    pad(surface, first * staged_width_);
    pad(surface + end * row_bytes, (span - end) * staged_width_);
    if (staged_width_ == x_.in && end > first) {
      stage_pixels(call, image, block, (top + first) * x_.in, (end - first) * x_.in, input_scale,
                   surface + first * row_bytes);
    } else {
      for (int64_t row = first; row < end; ++row) {
        std::byte* line = surface + row * row_bytes;
        pad(line, x_.pad);
        stage_pixels(call, image, block, (top + row) * x_.in, x_.in, input_scale,
                     line + x_.pad * pixel_bytes());
        pad(line + (x_.pad + x_.in) * pixel_bytes(), staged_width_ - x_.pad - x_.in);
      }
    }
    // Lanes past the last channel hold anything, and a zero weight does not cancel a NaN.
    const int64_t real = staged_lanes_ == kPlanar ? kLanes : in_channels_ - block * kLanes;
    if (call.in[0].type != Type::I8 && real < kLanes && (halves_ || !depthwise_) &&
        (groups_ > 1 || real % kernel_.depth != 0)) {
      for (int64_t pixel = 0; pixel < span * staged_width_; ++pixel) {
        std::fill_n(reinterpret_cast<float*>(surface) + pixel * kLanes + real, kLanes - real, 0.F);
      }
    }
  }
}

// A power of two with which the FP16 tile cannot overflow, and has normal numbers to work on.
float ConvDriver::input_scale_for(const Call& call) const {
  // Half of FP16's range, as the sums are rounded at each step.
  constexpr int kTopExponent = 15;
  constexpr float kLeastPeak = 0x1p-4F;
  const float peak = finite_peak(call.in[0], call.pool);
  if (peak == 0 || !std::isfinite(half_gain_)) return 1;
  const int room = kTopExponent - 1 - std::ilogb(double{peak} * half_gain_);
  return room >= 0 && peak >= kLeastPeak ? 1 : std::ldexp(1.F, std::clamp(room, -126, 126));
}

void ConvDriver::run(const Call& call, kernels::Epilogue epilogue, const float* scales) const {
  const float input_scale = half_gain_ > 0 ? input_scale_for(call) : 1;
  if (half_gain_ > 0) epilogue.gain = 1 / input_scale;
  const View& out = call.out[0];
  const int64_t blocks = ceil_div(out_channels_, kLanes);
  const int64_t out_pixel_bytes = int64_t{kLanes} * element_bytes(out.type);
  const int64_t block_stride = out.pitch() * out_pixel_bytes;
  const int64_t step_count = std::ssize(steps_) - 1;
  const int64_t block_weight_bytes = step_count * kernel_.depth * kLanes * kernel_.element_bytes;
  for (int worker = 0; worker < call.pool.size(); ++worker) new (call.scratch(worker)) StagedBand;
  call.pool.run(out.shape[0] * bands_ * panels_, [&](int64_t item, int worker) {
    const int64_t band = item / panels_;
    const int64_t panel = item % panels_;
    const int64_t image = band / bands_;
    const int64_t first_row = band % bands_ * band_rows_;
    const int64_t rows = std::min(band_rows_, y_.out - first_row);
    const int64_t first_block = first_input_block(panel);
    auto& current = *reinterpret_cast<StagedBand*>(call.scratch(worker));
    std::byte* staged = call.scratch(worker) + sizeof current;
    // In a short band, the last tile would read past the tensor.
    const bool in_place = !steps_in_place_.empty() && rows == band_rows_ && !finishes_apart_;
    const View& in = call.in[0];
    if (!in_place && (current.band != band || current.first_block != first_block)) {
      stage(call, image, first_block, first_row, rows, input_scale, staged);
      current = {band, first_block};
    }
    const int64_t block = panel * panel_blocks_;
    const int64_t offset = finishes_apart_ ? 0
                                           : (image * blocks + block) * block_stride +
                                                 first_row * x_.out * out_pixel_bytes;
    const kernels::Tile tile{
        .input = in_place ? in.data +
                                (image * in.strides[0] + first_row * kLanes) * kernel_.element_bytes
                          : staged,
        .pixels = pixels_.data(),
        .steps = (in_place ? steps_in_place_ : steps_).data(),
        .weights = weights_.data() + block * block_weight_bytes,
        .bias = bias_.as<int32_t>() + block * kLanes,
        .scales = scales == nullptr ? nullptr : scales + block * kLanes,
        .residual = call.in.size() > 3 && !halves_ ? call.in[3].data + offset : nullptr,
        .output = halves_ ? nullptr : out.data + offset,
        .block_stride = static_cast<ptrdiff_t>(block_stride),
        .pixel_count = static_cast<int>(rows * x_.out),
        .step_count = static_cast<int>(step_count),
        .blocks = static_cast<int>(std::min(panel_blocks_, blocks - block)),
        .epilogue = &epilogue,
        .in_fours = in_fours_,
        .row_pixels = static_cast<int>(x_.out),
        .stride = static_cast<int>(x_.stride),
        .row_bytes = static_cast<int>(staged_width_ * pixel_bytes()),
    };
    if (finishes_apart_) return run_apart(call, tile, image, block, first_row * x_.out);
    halves_ ? run_in_halves(call, tile, image, block, first_row * x_.out) : kernel_.run(tile);
  });
}

}  // namespace knap
