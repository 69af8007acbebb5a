// Operators that early ONNX called experimental and dropped in opset 10. Converters from Core ML
// and Caffe wrote them.
#include "compiler/import/element_type.h"
#include "compiler/ops/term.h"

namespace knap::ops {
namespace {

Values image_scaler(const SourceNode& node) {
  const Term x = input_of_rank(node, 0, 2);
  const Term scaled = x * node.real("scale", 1);
  const std::vector<float> bias = node.reals("bias");
  if (bias.empty()) return {scaled};
  require(std::ssize(bias) == x.shape()[1] || bias.size() == 1, "it has ", bias.size(),
          " biases for ", x.shape()[1], " channels; give the input as NCHW with --input-shape");
  return {scaled + Term(node.graph, ir::constant(node.graph, bias)).along(1, x.rank())};
}

Values crop(const SourceNode& node) {
  Term x = input_of_rank(node, 0, 4, 4);
  const Integers border = node.integers("border");  // left, top, right, bottom
  const Integers kept = node.integers("scale");     // height, width
  require(border.size() == 4 && (kept.empty() || kept.size() == 2),
          "it needs a border of 4 numbers, and a scale of 2 or none; export it as a Slice");
  for (const int axis : {2, 3}) {
    const int64_t size = x.shape()[axis];
    const int64_t before = border[3 - axis];
    const int64_t after = kept.empty() ? border[5 - axis] : 0;
    const auto fits = [&](int64_t part) { return part >= 0 && part <= size - before; };
    require(before >= 0 && fits(after) && (kept.empty() || fits(kept[axis - 2])),
            "it crops outside shape ", node.shape(0), "; give a larger input with --input-shape");
    x = x.slice(axis, before, kept.empty() ? size - before - after : kept[axis - 2]);
  }
  return {x};
}

Values affine(const SourceNode& node) {
  return {Term(node, 0) * node.real("alpha", 1) + node.real("beta", 0)};
}

Values scale_by(const SourceNode& node) { return {Term(node, 0) * node.real("scale", 1)}; }

// alpha * f(beta * x).
template <fb::UnaryKind Kind>
Values stretched(const SourceNode& node) {
  return {(Term(node, 0) * node.real("beta", 1)).apply(Kind) * node.real("alpha", 1)};
}

Values dynamic_slice(const SourceNode& node) {
  SourceNode slice = node;
  slice.opset = 10;
  return build_as("Slice", slice);
}

Values constant_fill(const SourceNode& node) {
  Shape shape = node.integers("shape");
  if (node.has_input(0)) {
    shape = node.integer("input_as_shape", 0) != 0 ? Shape(node.integers_input(0)) : node.shape(0);
    shape.append(node.integers("extra_shape"));
  }
  const Type type = import::element_type(node.integer("dtype", 1));
  return {ir::filled(node.graph, shape, node.real("value", 0), is_float(type) ? Type::F32 : type)};
}

}  // namespace

Operators experimental_operators() {
  return {
      {"Affine", affine},
      {"ConstantFill", constant_fill},
      {"Crop", crop},
      {"DynamicSlice", dynamic_slice},
      {"ImageScaler", image_scaler},
      {"ParametricSoftplus", stretched<fb::UnaryKind::Softplus>},
      {"Scale", scale_by},
      {"ScaledTanh", stretched<fb::UnaryKind::Tanh>},
  };
}

}  // namespace knap::ops
