// Interleaves groups of channels as pixels: the second half of a transposed convolution.
#include <cstring>

#include "runtime/ops/strided.h"
#include "runtime/ops/window.h"

namespace knap {
namespace {

struct DepthToSpace {
  static bool takes_blocks(const fb::DepthToSpaceT& op, const Types& in) {
    return in[0].shape[1] % (op.rows * op.columns * in[0].lanes) == 0;
  }

  static Types infer(const fb::DepthToSpaceT& op, const Types& in) {
    require_inputs(in, 1);
    require_window({op.rows, op.columns, op.channels}, 3, 1, "sizes");
    const Shape& x = in[0].shape;
    const int64_t groups = op.rows * op.columns;
    require(x.rank() == 4 && x[1] % groups == 0 && op.channels <= x[1] / groups,
            "its groups do not fit ", in[0]);
    return {{in[0].type, {x[0], op.channels, x[2] * op.rows, x[3] * op.columns}, in[0].lanes}};
  }

  static void run(const fb::DepthToSpaceT& op, const Call& call) {
    const Shape from = call.in[0].stored_shape();
    const Shape to = call.out[0].stored_shape();
    const int64_t cell = int64_t{element_bytes(call.in[0].type)} * std::max(call.in[0].lanes, 1);
    const int64_t group_planes = from[1] / (op.rows * op.columns);
    for_ranges(call.pool, to.count(0, 3), to[3] * cell / 4, [&](int64_t first, int64_t end, int) {
      for (int64_t row = first; row < end; ++row) {
        const int64_t y = row % to[2];
        const int64_t plane = row / to[2] / to[1] * from[1] + row / to[2] % to[1];
        for (int64_t column = 0; column < op.columns; ++column) {
          const int64_t source = plane + (y % op.rows * op.columns + column) * group_planes;
          const std::byte* in = call.in[0].data + (source * from[2] + y / op.rows) * from[3] * cell;
          std::byte* out = call.out[0].data + (row * to[3] + column) * cell;
          const auto spread = [&, count = from[3], step = op.columns * cell](auto bytes) {
            for (int64_t x = 0; x < count; ++x) std::memmove(out + x * step, in + x * bytes, bytes);
          };
          with_fixed_size(cell, spread);
        }
      }
    });
  }
};

}  // namespace

extern const OpDef kDepthToSpaceOp = define_op<fb::DepthToSpaceT, DepthToSpace>(kBlocked);

}  // namespace knap
