#include "targets/rk3588/encoder/schedule.h"

#include "runtime/npu/weights.h"

namespace knap::rk3588 {
namespace {

constexpr int64_t kBanks = 12;
constexpr int64_t kBankBytes = 32768;
constexpr int64_t kBankEntries = 512;
constexpr int64_t kMinStreamingBanks = 3;
constexpr int64_t kMaxWidth = 2047;
constexpr int64_t kMaxRows = 1022;
constexpr int64_t kMaxKernels = 2048;
constexpr int64_t kComfortableRows = 16;

// How the buffer is shared when `kernels` kernels run in one task.
class Buffer {
 public:
  Buffer(const ConvProblem& problem, int64_t kernels)
      : atoms_(
            ceil_div(problem.depthwise ? kernels : problem.in_channels, lanes_of(problem.type))) {
    const int64_t group = npu::WeightLayout::group_size(problem.type, problem.depthwise);
    weight_banks_ = ceil_div(kernels * problem.kernel_bytes, kBankBytes);
    if (problem.depthwise) return;
    // Streaming needs room for a group of 32 kernels, in FP16 too.
    const int64_t group_bytes = std::max<int64_t>(group, 32) * problem.kernel_bytes;
    weight_banks_ = std::min(weight_banks_,
                             std::max(kMinStreamingBanks, ceil_div(group_bytes, kBankBytes) + 1));
  }

  int64_t atoms() const { return atoms_; }
  int64_t entries() const { return std::max<int64_t>(kBanks - weight_banks_, 0) * kBankEntries; }
  int64_t row_entries(int64_t width) const { return ceil_div(width * stored_atoms(), 4); }
  int64_t max_width(int64_t rows) const {
    const int64_t addressable = kMaxWidth / std::max<int64_t>(ceil_div(atoms_, 4) - 1, 1);
    return std::min(addressable, entries() / rows * 4 / stored_atoms());
  }

 private:
  int64_t stored_atoms() const { return atoms_ % 4 == 3 ? atoms_ + 1 : atoms_; }

  int64_t atoms_;
  int64_t weight_banks_;
};

// A depthwise layer's input shrinks with its kernels, so fewer are taken until whole rows fit.
int64_t kernels_per_task(const ConvProblem& problem) {
  const int64_t group = npu::WeightLayout::group_size(problem.type, problem.depthwise);
  int64_t kernels = std::min(problem.kernels, kMaxKernels);
  const int64_t rows = std::min(problem.y.in, kComfortableRows + problem.y.extent());
  while (problem.depthwise && kernels > group &&
         Buffer(problem, kernels).max_width(rows) < problem.x.in)
    kernels -= group;
  return kernels;
}

}  // namespace

std::vector<Span> cut_axis(const Axis& axis, int64_t max_in, int64_t max_out) {
  std::vector<Span> spans;
  for (int64_t first = 0; first < axis.out; first += spans.back().out_count) {
    need_tasks(spans.size() + 1);
    const int64_t start = first * axis.stride - axis.pad;
    const int64_t in_first = std::max<int64_t>(start, 0);
    int64_t count = std::min(axis.out - first, max_out);
    if (axis.in - in_first > max_in) {
      const int64_t room = in_first + max_in - start - axis.extent();
      need(room >= 0, "one window with its weights does not fit the NPU's on-chip buffer");
      count = std::min(count, room / axis.stride + 1);
    }
    const int64_t end = start + (count - 1) * axis.stride + axis.extent();
    spans.push_back({first, count, in_first, std::min(end, axis.in) - in_first, in_first - start,
                     std::max<int64_t>(end - axis.in, 0)});
  }
  return spans;
}

std::vector<ConvTile> schedule(const ConvProblem& problem) {
  const Axis& y = problem.y;
  const int64_t step = kernels_per_task(problem);
  std::vector<ConvTile> tiles;
  for (int64_t first_kernel = 0; first_kernel < problem.kernels; first_kernel += step) {
    const int64_t kernels = std::min(step, problem.kernels - first_kernel);
    const Buffer buffer(problem, kernels);
    const int64_t max_width = buffer.max_width(std::min(y.extent(), y.in));
    std::vector<Span> columns = cut_axis(problem.x, max_width, kMaxWidth);
    // Whole rows are the best proven way to read, even if no window reaches their end.
    if (columns.size() == 1 && problem.x.in <= max_width) columns[0].in_count = problem.x.in;
    for (const Span& x : columns) {
      const int64_t row_entries = buffer.row_entries(x.in_count);
      // FEATURE_GRAINS counts the kernel and the padding on top of the rows.
      const int64_t max_rows =
          std::min(buffer.entries() / row_entries, kMaxRows - y.kernel - y.pad);
      // A residual is read without gaps, and a gap in the output has to fit its field.
      const int64_t notch = problem.out_row_atoms - x.out_count;
      const bool single_rows = notch > kMaxNotch || (problem.has_residual && notch > 0);
      for (const Span& rows : cut_axis(y, max_rows, single_rows ? 1 : kMaxRows)) {
        need_tasks(tiles.size() + 1);
        const int64_t data_banks = ceil_div(rows.in_count * row_entries, kBankEntries);
        tiles.push_back({rows, x, first_kernel, kernels, buffer.atoms() * lanes_of(problem.type),
                         row_entries, data_banks, kBanks - data_banks});
      }
    }
  }
  return tiles;
}

}  // namespace knap::rk3588
