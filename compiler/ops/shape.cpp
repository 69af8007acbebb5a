// Operators that rearrange elements.
#include "compiler/ops/term.h"

namespace knap::ops {
namespace {

Values reshape(const SourceNode& node) {
  const Shape& from = node.shape(0);
  Shape shape = node.integers_or_input("shape", 1, 5);
  int free_axis = -1;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == 0 && node.integer("allowzero", 0) == 0)
      shape[axis] = from[normalize_axis(axis, from.rank())];
    if (shape[axis] != -1 || free_axis >= 0) continue;
    free_axis = axis;
    shape[axis] = 1;
  }
  check_shape(shape);
  if (free_axis >= 0) shape[free_axis] = from.count() / std::max<int64_t>(shape.count(), 1);
  return {ir::reshape(node.graph, node.input(0), shape)};
}

Values flatten(const SourceNode& node) {
  const Shape& from = node.shape(0);
  const int64_t written = node.integer("axis", 1);
  const int axis = written == from.rank() ? from.rank() : normalize_axis(written, from.rank());
  return {
      ir::reshape(node.graph, node.input(0), {from.count(0, axis), from.count(axis, from.rank())})};
}

std::vector<bool> marked_axes(const Integers& axes, int rank) {
  std::vector<bool> marked(rank);
  for (const int64_t axis : axes) marked[normalize_axis(axis, rank)] = true;
  return marked;
}

Values squeeze(const SourceNode& node) {
  const Shape& from = node.shape(0);
  const Integers axes = node.integers_or_input("axes", 1, 13);
  const std::vector<bool> marked = marked_axes(axes, from.rank());
  Shape shape;
  for (int axis = 0; axis < from.rank(); ++axis) {
    require(!marked[axis] || from[axis] == 1, "axis ", axis, " of shape ", from,
            " is not of size 1");
    if (axes.empty() ? from[axis] != 1 : !marked[axis]) shape.push_back(from[axis]);
  }
  return {ir::reshape(node.graph, node.input(0), shape)};
}

Values unsqueeze(const SourceNode& node) {
  const Shape& from = node.shape(0);
  const Integers axes = node.integers_or_input("axes", 1, 13);
  const std::vector<bool> marked = marked_axes(axes, from.rank() + Shape(axes).rank());
  require(std::ranges::count(marked, true) == std::ssize(axes), "it names an axis twice");
  Shape shape;
  int next = 0;
  for (const bool is_new : marked) shape.push_back(is_new ? 1 : from[next++]);
  return {ir::reshape(node.graph, node.input(0), shape)};
}

Values transpose(const SourceNode& node) {
  Integers reversed;
  for (int axis = node.shape(0).rank() - 1; axis >= 0; --axis) reversed.push_back(axis);
  return {ir::transpose(node.graph, node.input(0), node.integers("perm", reversed))};
}

Values expand(const SourceNode& node) {
  return {ir::expand(node.graph, node.input(0), broadcast(node.shape(0), node.integers_input(1)))};
}

Values concat(const SourceNode& node) {
  Values parts = node.inputs();
  // Exporters start a list from an empty tensor of any shape.
  std::erase_if(parts, [&](ValueId part) { return node.graph[part].shape == Shape{0}; });
  if (parts.empty()) return {node.input(0)};
  return {ir::concat(node.graph, parts,
                     normalize_axis(node.integer("axis"), node.graph[parts[0]].shape.rank()))};
}

Values split(const SourceNode& node) {
  const int axis = normalize_axis(node.integer("axis", 0), node.shape(0).rank());
  const int64_t total = node.shape(0)[axis];
  Integers sizes = node.integers_or_input("split", 1, 13);
  if (sizes.empty()) {
    const auto count = static_cast<int64_t>(node.output_count());
    const int64_t each = ceil_div(total, count);
    for (int64_t i = 0; i < count; ++i)
      sizes.push_back(std::clamp<int64_t>(total - i * each, 0, each));
  }
  Values parts;
  int64_t start = 0;
  for (const int64_t size : sizes) {
    require(size >= 0 && size <= total - start, "its parts do not add up to ", total);
    parts.push_back(ir::slice_axis(node.graph, node.input(0), axis, start, size));
    start += size;
  }
  require(start == total, "its parts do not add up to ", total);
  return parts;
}

Values tile(const SourceNode& node) {
  Term x(node, 0);
  const Integers repeats = node.integers_input(1);
  require(std::ssize(repeats) == x.rank(), "it has ", repeats.size(), " repeats for shape ",
          x.shape());
  check_shape(repeats);
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (repeats[axis] == 1) continue;
    Shape shape = x.shape();
    const int64_t before = shape.count(0, axis);
    const int64_t after = shape.count(axis, shape.rank());
    shape[axis] *= repeats[axis];
    x = x.reshape({before, 1, after}).expand({before, repeats[axis], after}).reshape(shape);
  }
  return {x};
}

int64_t block_size(const SourceNode& node) {
  const int64_t block = node.integer("blocksize");
  require(block > 0 && block < kMaxElements, "its block size ", block, " is out of range");
  return block;
}

Values depth_to_space(const SourceNode& node) {
  const Term x = input_of_rank(node, 0, 4, 4);
  const Shape& from = x.shape();
  const int64_t block = block_size(node);
  require(from[1] % (block * block) == 0, from[1], " channels do not fill blocks of ", block, "x",
          block);
  const int64_t channels = from[1] / (block * block);
  const std::string mode = node.text("mode", "DCR");
  require(mode == "DCR" || mode == "CRD", "its mode '", mode, "' is unknown");
  const Term spread = mode == "DCR" ? x.reshape({from[0], block, block, channels, from[2], from[3]})
                                          .transpose({0, 3, 4, 1, 5, 2})
                                    : x.reshape({from[0], channels, block, block, from[2], from[3]})
                                          .transpose({0, 1, 4, 2, 5, 3});
  return {spread.reshape({from[0], channels, from[2] * block, from[3] * block})};
}

Values space_to_depth(const SourceNode& node) {
  const Term x = input_of_rank(node, 0, 4, 4);
  const Shape& from = x.shape();
  const int64_t block = block_size(node);
  require(from[2] % block == 0 && from[3] % block == 0, "shape ", from,
          " does not split into blocks of ", block, "x", block);
  const int64_t height = from[2] / block;
  const int64_t width = from[3] / block;
  const Term stacked =
      x.reshape({from[0], from[1], height, block, width, block}).transpose({0, 3, 5, 1, 2, 4});
  return {stacked.reshape({from[0], from[1] * block * block, height, width})};
}

}  // namespace

Operators shape_operators() {
  return {
      {"Concat", concat},       {"DepthToSpace", depth_to_space},
      {"Expand", expand},       {"Flatten", flatten},
      {"Reshape", reshape},     {"SpaceToDepth", space_to_depth},
      {"Split", split},         {"Squeeze", squeeze},
      {"Tile", tile},           {"Transpose", transpose},
      {"Unsqueeze", unsqueeze},
  };
}

}  // namespace knap::ops
