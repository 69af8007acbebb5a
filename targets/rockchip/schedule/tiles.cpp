#include "targets/rockchip/schedule/tiles.h"

#include "targets/rockchip/chip.h"

namespace knap::rockchip {
namespace {

constexpr int64_t kComfortableRows = 16;

// How the buffer is shared when `kernels` kernels run in one task.
class BufferShare {
 public:
  BufferShare(const Chip& chip, const ConvProblem& problem, int64_t kernels)
      : limits_(chip.buffer),
        atoms_(ceil_div(channels_of(problem, kernels), chip.npu.lanes(problem.type))) {
    // A sum that joins later may need a few more.
    const bool may_grow = problem.type == Type::I8 && !problem.depthwise;
    weight_banks_ =
        ceil_div(round_up(kernels, may_grow ? 32 : 1) * problem.kernel_bytes, limits_.bank_bytes);
    const int64_t streaming =
        ceil_div(limits_.streamed_kernels * problem.kernel_bytes, limits_.bank_bytes) + 1;
    if (!problem.depthwise)
      weight_banks_ = std::min(weight_banks_, std::max(limits_.min_streaming_banks, streaming));
    if (limits_.fixed_data_banks > 0) weight_banks_ = limits_.banks - limits_.fixed_data_banks;
  }

  int64_t atoms() const { return atoms_; }
  int64_t entries() const {
    return std::max<int64_t>(limits_.banks - weight_banks_, 0) * limits_.bank_entries;
  }
  int64_t row_entries(int64_t width) const { return ceil_div(width * stored_atoms(), 4); }
  int64_t max_width(int64_t rows) const {
    const int64_t addressable = limits_.max_width / std::max<int64_t>(ceil_div(atoms_, 4) - 1, 1);
    return std::min(addressable, entries() / rows * 4 / stored_atoms());
  }

 private:
  // INT8 weights are padded as the input has to be.
  static int64_t channels_of(const ConvProblem& problem, int64_t kernels) {
    if (problem.depthwise) return kernels;
    return problem.type == Type::I8 ? problem.kernel_bytes / (problem.y.kernel * problem.x.kernel)
                                    : problem.in_channels;
  }

  int64_t stored_atoms() const { return atoms_ % 4 == 3 ? atoms_ + 1 : atoms_; }

  const OnChipBuffer& limits_;
  int64_t atoms_;
  int64_t weight_banks_;
};

// A depthwise layer's input shrinks with its kernels, so fewer are taken until whole rows fit.
int64_t kernels_per_task(const Chip& chip, const ConvProblem& problem) {
  const int64_t group = chip.kernel_group(problem.type, problem.depthwise);
  int64_t kernels = std::min(problem.kernels, chip.buffer.max_kernels(problem));
  const int64_t rows = std::min(problem.y.in, kComfortableRows + problem.y.extent());
  while (problem.depthwise && kernels > group &&
         BufferShare(chip, problem, kernels).max_width(rows) < problem.x.in)
    kernels = round_up(kernels, group) - group;
  return kernels;
}

// None if they cannot be cut so that each has more than one pixel, where it has to.
std::vector<Span> bands_of(const Chip& chip, const ConvProblem& problem, int64_t max_in,
                           int64_t max_out) {
  const auto is_lone = [&](const Span& band) {
    return band.out_count * problem.x.out == 1 && problem.y.out > 1;
  };
  for (; max_out > 0; --max_out) {
    std::vector<Span> bands = cut_axis(chip, problem.y, max_in, max_out, problem.rows);
    if (chip.buffer.takes_lone_pixels || std::ranges::none_of(bands, is_lone)) return bands;
    max_out = bands[0].out_count;
  }
  return {};
}

}  // namespace

std::vector<Span> cut_axis(const Chip& chip, const Axis& axis, int64_t max_in, int64_t max_out,
                           Rows outputs) {
  std::vector<Span> spans;
  outputs = outputs.within(axis.out);
  for (int64_t first = outputs.first; first < outputs.end && spans.size() <= chip.npu.max_job_tasks;
       first += spans.back().out_count) {
    const int64_t start = first * axis.stride - axis.pad;
    const int64_t in_first = std::max<int64_t>(start, 0);
    int64_t count = std::min(outputs.end - first, max_out);
    if (axis.in - in_first > max_in) {
      const int64_t room = in_first + max_in - start - axis.extent();
      if (room < 0) return {};
      count = std::min(count, room / axis.stride + 1);
    }
    const int64_t end = start + (count - 1) * axis.stride + axis.extent();
    spans.push_back({first, count, in_first, std::min(end, axis.in) - in_first, in_first - start,
                     std::max<int64_t>(end - axis.in, 0)});
  }
  return spans;
}

std::vector<ConvTile> tiles_of(const Chip& chip, const ConvProblem& problem) {
  const Axis& y = problem.y;
  const int64_t step = kernels_per_task(chip, problem);
  std::vector<ConvTile> tiles;
  for (int64_t first_kernel = 0; first_kernel < problem.kernels; first_kernel += step) {
    const int64_t kernels = std::min(step, problem.kernels - first_kernel);
    const BufferShare buffer(chip, problem, kernels);
    const int64_t max_width = buffer.max_width(std::min(y.extent(), y.in));
    std::vector<Span> columns = cut_axis(chip, problem.x, max_width, chip.buffer.max_width);
    if (columns.empty() ||
        (chip.max_notch == 0 && (columns.size() > 1 || problem.x.in > max_width)))
      return {};
    // Whole rows are the best proven way to read, even if no window reaches their end.
    if (columns.size() == 1 && problem.x.in <= max_width) columns[0].in_count = problem.x.in;
    for (const Span& x : columns) {
      const int64_t row_entries = buffer.row_entries(x.in_count);
      // FEATURE_GRAINS counts the kernel and the padding on top of the rows.
      const int64_t max_rows =
          std::min(buffer.entries() / row_entries, chip.buffer.max_rows - y.kernel - y.pad);
      // A residual is read without gaps, and a gap in the output has to fit its field.
      const int64_t notch = problem.out_row_atoms - x.out_count;
      const bool single_rows = notch > chip.max_notch || (problem.has_residual && notch > 0);
      const std::vector<Span> bands =
          bands_of(chip, problem, max_rows, single_rows ? 1 : chip.buffer.max_rows);
      if (bands.empty()) return {};
      for (const Span& rows : bands) {
        if (tiles.size() > chip.npu.max_job_tasks) return tiles;
        const int64_t data_banks = ceil_div(rows.in_count * row_entries, chip.buffer.bank_entries);
        tiles.push_back({rows, x, first_kernel, kernels,
                         buffer.atoms() * chip.npu.lanes(problem.type), row_entries, data_banks,
                         chip.buffer.banks - data_banks});
      }
    }
  }
  return tiles;
}

}  // namespace knap::rockchip
