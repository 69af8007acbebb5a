// Pooling, image input and strided views against their naive definitions.
#include "runtime/ops/strided.h"
#include "runtime/ops/views.h"
#include "tests/support/checks.h"
#include "tests/support/graphs.h"
#include "tests/support/reference.h"

namespace knap::test {
namespace {

// Prepares and runs one operator, with its input in the given layout.
template <class Out, class In, class Attributes>
std::vector<Out> run_op(Attributes attributes, const Shape& shape, const std::vector<In>& x,
                        int lanes = 0) {
  const auto apply = []<class Op>(Op applied, const io::Array& input) {
    fb::OpUnion op;
    op.Set(std::move(applied));
    io::Array output(infer_types(op, {input.type})[0]);
    const std::array in = {input.view()};
    const std::array out = {output.view()};
    const auto kernel = prepare_kernel(op, {in, out, kernels::chosen()});
    ThreadPool pool(3);
    const int64_t stride = round_up(kernel->scratch_bytes(), kAlignment);
    const Buffer scratch(stride * pool.size());
    kernel->run({in, out, kernels::chosen(), pool, scratch.data(), stride});
    return output;
  };
  io::Array array = array_of(shape, x);
  if (lanes != 0) array = apply(fb::RelayoutT{.lanes = kLanes}, array);
  array = apply(std::move(attributes), array);
  if (array.type.lanes != 0) array = apply(fb::RelayoutT{.lanes = 0}, array);
  return values_of<Out>(array);
}

std::vector<float> reference_pool(const fb::PoolT& op, const Shape& in,
                                  const std::vector<float>& x) {
  Shape out = in.part(0, 2);
  out.append(op.output);
  const Shape window = op.kernel;
  std::vector<float> y;
  for (int64_t i = 0; i < out.count(); ++i) {
    const Shape at = position_of(i, out);
    double sum = 0;
    float most = -INFINITY;
    int counted = 0;
    for (int64_t t = 0; t < window.count(); ++t) {
      const Shape tap = position_of(t, window);
      int64_t index = at[0] * in[1] + at[1];
      bool inside = true;
      bool padded = true;
      for (int axis = 0; axis < window.rank(); ++axis) {
        const int64_t position =
            at[axis + 2] * op.strides[axis] + tap[axis] * op.dilations[axis] - op.pads[axis];
        inside &= position >= 0 && position < in[axis + 2];
        padded &= position < in[axis + 2] + op.pads[axis + window.rank()];
        index = index * in[axis + 2] + position;
      }
      counted += (op.kind == fb::PoolKind::AverageWithPadding ? padded : inside) ? 1 : 0;
      if (!inside) continue;
      sum += x[index];
      most = std::max(most, x[index]);
    }
    y.push_back(op.kind == fb::PoolKind::Max ? most : static_cast<float>(sum / counted));
  }
  return y;
}

// Fills in the window and the input's spatial axes. The last window may hang over the padding.
fb::PoolT random_pool(Random& random, int axes, Shape& in) {
  fb::PoolT op;
  op.pads.resize(size_t{2} * axes);
  for (int axis = 0; axis < axes; ++axis) {
    op.kernel.push_back(random.integer(1, 3));
    op.strides.push_back(random.integer(1, 2));
    op.dilations.push_back(random.integer(1, 2));
    op.pads[axis] = random.integer(0, op.kernel[axis] - 1);
    op.pads[axis + axes] = random.integer(0, op.kernel[axis] - 1);
    const int64_t extent = (op.kernel[axis] - 1) * op.dilations[axis] + 1;
    in.push_back(extent + random.integer(0, 3));
    const int64_t room = in.back() + op.pads[axis] + op.pads[axis + axes] - extent;
    const int64_t last_start_inside = (in.back() + op.pads[axis] - 1) / op.strides[axis];
    op.output.push_back(std::min(ceil_div(room, op.strides[axis]), last_start_inside) + 1);
  }
  return op;
}

TEST(Pool, MatchesTheDefinitionInBothTypesAndLayouts) {
  for (int seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(join_text("seed ", seed));
    Random random(seed);
    const int axes = std::array{1, 2, 2, 3}[seed % 4];
    const int lanes = seed % 4 == 1 ? kLanes : 0;
    Shape in{random.integer(1, 2), random.integer(1, lanes != 0 ? 35 : 3)};
    fb::PoolT op = random_pool(random, axes, in);
    op.kind = static_cast<fb::PoolKind>(seed % 3);
    op.from = {0.5F, -7};
    op.to = op.kind == fb::PoolKind::Max ? op.from : fb::Quant(0.25F, 11);
    const std::vector<int8_t> q = random.bytes(in.count());
    std::vector<float> x;
    for (const int8_t value : q) x.push_back(static_cast<float>(value + 7) * 0.5F);
    const std::vector<float> expected = reference_pool(op, in, x);
    std::vector<int8_t> expected_bytes;
    for (const float value : expected) {
      expected_bytes.push_back(
          reference_byte(std::nearbyint(value / op.to.scale()) + static_cast<float>(op.to.zero())));
    }
    EXPECT_TRUE(all_close(run_op<float>(op, in, x, lanes), expected, 1e-6));
    EXPECT_TRUE(all_close(run_op<int8_t>(op, in, q, lanes), expected_bytes));
  }
}

TEST(Image, PadsNormalisesAndPacksBlocks) {
  for (int seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(join_text("seed ", seed));
    Random random(seed);
    const Shape in{random.integer(1, 2), random.integer(1, 9), random.integer(1, 25),
                   random.integer(1, 4)};
    fb::ImageT op{.lanes = static_cast<uint8_t>(seed % 2 * kLanes),
                  .mean = random.reals(in[3], 0, 255),
                  .deviation = random.reals(in[3], 50, 255),
                  .block = random.integer(1, 2),
                  .pads = random.integers<int64_t>(4, 0, 3)};
    const auto pixels = random.integers<uint8_t>(in.count(), 0, 255);
    // The output, with its channels split into row in the block, column in the block and colour.
    const Shape out{in[0],
                    op.block,
                    op.block,
                    in[3],
                    ceil_div(in[1] + op.pads[0] + op.pads[2], op.block),
                    ceil_div(in[2] + op.pads[1] + op.pads[3], op.block)};
    std::vector<float> reals;
    std::vector<int8_t> bytes;
    for (int64_t i = 0; i < out.count(); ++i) {
      const Shape at = position_of(i, out);
      const int64_t c = at[3];
      const int64_t row = at[4] * op.block + at[1] - op.pads[0];
      const int64_t column = at[5] * op.block + at[2] - op.pads[1];
      float pixel = op.mean[c];
      if (row >= 0 && row < in[1] && column >= 0 && column < in[2])
        pixel = pixels[((at[0] * in[1] + row) * in[2] + column) * in[3] + c];
      reals.push_back((pixel - op.mean[c]) / op.deviation[c]);
      bytes.push_back(reference_byte(std::nearbyint(pixel) - 128));
    }
    op.type = Type::F32;
    EXPECT_TRUE(all_close(run_op<float>(op, in, pixels), reals, 1e-6));
    op.type = Type::I8;
    EXPECT_TRUE(all_close(run_op<int8_t>(op, in, pixels), bytes));
  }
}

// In elements from `data`, in row-major order.
std::vector<int64_t> offsets_of(const View& view) {
  std::vector<int64_t> offsets(view.shape.count());
  for (int64_t i = 0; i < std::ssize(offsets); ++i) {
    const Shape at = position_of(i, view.shape);
    for (int axis = 0; axis < at.rank(); ++axis) offsets[i] += at[axis] * view.strides[axis];
  }
  return offsets;
}

// Axes in any order, some with gaps and some reversed, in fresh memory.
View random_view(Random& random, const TensorType& type, Buffer& memory) {
  View view = View::dense(type);
  int64_t span = 1;
  int64_t first = 0;
  const bool dense = random.one_in(4);
  const Shape order = random.axis_order(type.shape.rank());
  for (int i = order.rank() - 1; i >= 0; --i) {
    const int64_t axis = dense ? i : order[i];
    if (!dense && random.one_in(4)) span *= 2;
    const bool reversed = !dense && random.one_in(5);
    view.strides[axis] = reversed ? -span : span;
    if (reversed) first += span * (type.shape[axis] - 1);
    span *= type.shape[axis];
  }
  memory = Buffer(span * element_bytes(type.type));
  view.data = memory.data() + first * element_bytes(type.type);
  return view;
}

TEST(Views, ReshapeIsAViewExactlyWhenStridesCanExpressIt) {
  int possible_count = 0;
  for (int seed = 0; seed < 1000; ++seed) {
    Random random(seed);
    Buffer memory;
    const View in = random_view(random, {Type::U8, random.factors(24, 1 + seed % 4)}, memory);
    const std::vector<int64_t> offsets = offsets_of(in);
    // One step along each axis fixes the only strides that could work.
    View candidate = View::dense({Type::U8, random.factors(24, 1 + seed % 5)});
    for (int axis = 0; axis < candidate.shape.rank(); ++axis)
      candidate.strides[axis] = offsets[candidate.strides[axis] % 24];
    const bool possible = offsets_of(candidate) == offsets;
    const std::optional<View> out = reshape_view(in, candidate.shape);
    ASSERT_EQ(out.has_value(), possible) << "seed " << seed;
    if (!possible) continue;
    ++possible_count;
    EXPECT_EQ(out->data, in.data) << "seed " << seed;
    EXPECT_EQ(offsets_of(*out), offsets) << "seed " << seed;
  }
  EXPECT_THAT(possible_count, testing::AllOf(testing::Gt(100), testing::Lt(900)));
}

TEST(Views, CopyMovesEachElementAndNothingElse) {
  ThreadPool pool(3);
  for (int seed = 0; seed < 200; ++seed) {
    Random random(seed);
    const int64_t count = seed % 25 == 0 ? 55440 : random.integer(1, 400);
    const TensorType type{random.pick<Type>({Type::U8, Type::F16, Type::F32, Type::I64}),
                          random.factors(count, 1 + seed % 4)};
    Buffer source;
    Buffer target;
    const View from = random_view(random, type, source);
    const View to = random_view(random, type, target);
    std::memcpy(source.data(), random.bytes(source.size()).data(), source.size());
    const std::vector<int64_t> reads = offsets_of(from);
    const std::vector<int64_t> writes = offsets_of(to);
    const int64_t size = element_bytes(type.type);
    const Buffer expected(target.size());
    std::byte* first = expected.data() + (to.data - target.data());
    for (int64_t i = 0; i < count; ++i)
      std::memcpy(first + writes[i] * size, from.data + reads[i] * size, size);
    copy_view(from, to, pool);
    EXPECT_EQ(std::memcmp(target.data(), expected.data(), target.size()), 0) << "seed " << seed;
  }
}

}  // namespace
}  // namespace knap::test
