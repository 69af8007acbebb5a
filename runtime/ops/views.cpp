// Operators that only rearrange. The memory planner turns most into views; the rest copy here.
#include "runtime/ops/views.h"

#include <cstring>

#include "runtime/ops/strided.h"

namespace knap {
namespace {

// Views are also taken of tensors that have no address yet, so this is integer arithmetic.
std::byte* advance(const View& view, int64_t elements) {
  const auto bytes = static_cast<uintptr_t>(elements * element_bytes(view.type));
  // NOLINTNEXTLINE(performance-no-int-to-ptr): a null pointer cannot be advanced
  return reinterpret_cast<std::byte*>(reinterpret_cast<uintptr_t>(view.data) + bytes);
}

// A range of a blocked tensor's channels is one itself, unless other channels lie between its
// images.
std::optional<View> as_blocked_tensor(const View& part, int64_t pitch) {
  const View own = View::with_pitch(part, pitch, part.data);
  return part.shape[0] > 1 && part.shape.count() > 0 && own.strides[0] != part.strides[0]
             ? std::nullopt
             : std::optional(own);
}

// Between blocked tensors whose blocks need not line up.
void copy_channels(const View& from, int64_t from_first, const View& to, int64_t to_first,
                   int64_t channels) {
  const int64_t pixels = from.shape.count(2, 4);
  const int lanes = from.lanes;
  with_word(element_bytes(from.type), [&]<class Word>(Word) {
    const auto channel = [&](const View& view, int64_t image, int64_t c) {
      return view.as<Word>() + image * view.strides[0] + c / lanes * view.strides[1] + c % lanes;
    };
    for (int64_t image = 0; image < from.shape[0]; ++image) {
      for (int64_t c = 0; c < channels;) {
        const int64_t taken = std::min(
            {channels - c, lanes - (from_first + c) % lanes, lanes - (to_first + c) % lanes});
        const Word* source = channel(from, image, from_first + c);
        Word* target = channel(to, image, to_first + c);
        with_fixed_size(taken * int64_t{sizeof(Word)}, [=](auto bytes) {
          for (int64_t p = 0; p < pixels; ++p)
            std::memmove(target + p * lanes, source + p * lanes, bytes);
        });
        c += taken;
      }
      // The NPU multiplies the lanes past the last channel too, and zero times NaN is NaN.
      const int64_t end = to_first + channels;
      for (int64_t p = 0; end == to.shape[1] && end % lanes != 0 && p < pixels; ++p)
        std::fill_n(channel(to, image, end) + p * lanes, lanes - end % lanes, 0);
    }
  });
}

struct Reshape {
  static Types infer(const fb::ReshapeT& op, const Types& in) {
    require_inputs(in, 1);
    const Shape shape = op.shape;
    check_shape(shape);
    require(shape.count() == in[0].shape.count(), "shape ", in[0].shape, " cannot become ", shape);
    return {{in[0].type, shape, in[0].lanes}};
  }

  // Whole blocks of channels may change images, and a map its outline.
  static bool takes_blocks(const fb::ReshapeT& op, const Types& in) {
    const Shape& from = in[0].shape;
    const Shape to = op.shape;
    check_shape(to);
    const int lanes = in[0].lanes;
    return to.rank() == 4 && to.count(2, 4) == from.count(2, 4) && to.count() > 0 && lanes > 1 &&
           (to[1] == from[1] || (to[1] % lanes == 0 && from[1] % lanes == 0));
  }

  static std::optional<View> view(const fb::ReshapeT& op, const View& in) {
    return reshape_view(in, op.shape);
  }

  static void run(const fb::ReshapeT& op, const Call& call) {
    copy_view(call.in[0].lanes == 0 ? call.in[0] : view(op, call.in[0]).value(), call.out[0],
              call.pool);
  }
};

struct Transpose {
  static Types infer(const fb::TransposeT& op, const Types& in) {
    require_inputs(in, 1);
    bool is_order = std::ssize(op.order) == in[0].shape.rank();
    for (int axis = 0; axis < in[0].shape.rank(); ++axis)
      is_order &= std::ranges::count(op.order, axis) == 1;
    require(is_order, "its axis order does not fit shape ", in[0].shape);
    return {*view(op, View::dense(in[0]))};
  }

  static std::optional<View> view(const fb::TransposeT& op, const View& in) {
    View out = in;
    for (int axis = 0; axis < in.shape.rank(); ++axis) {
      out.shape[axis] = in.shape[op.order[axis]];
      out.strides[axis] = in.strides[op.order[axis]];
    }
    return out;
  }

  static void run(const fb::TransposeT& op, const Call& call) {
    copy_view(*view(op, call.in[0]), call.out[0], call.pool);
  }
};

// In the blocked layout it takes a range of channels and nothing else.
struct Slice {
  static Types infer(const fb::SliceT& op, const Types& in) {
    require_inputs(in, 1);
    const Shape& whole = in[0].shape;
    const Shape shape = op.shape;
    check_shape(shape);
    require(shape.rank() == whole.rank() && op.starts.size() == op.shape.size() &&
                op.steps.size() == op.shape.size(),
            "its ranges do not fit shape ", whole);
    for (int axis = 0; axis < whole.rank(); ++axis) {
      const auto inside = [&](int64_t index) { return index >= 0 && index < whole[axis]; };
      const int64_t start = op.starts[axis];
      const int64_t step = op.steps[axis];
      require(step > -kMaxElements && step < kMaxElements &&
                  (shape[axis] == 0 ? start == 0
                                    : inside(start) && inside(start + (shape[axis] - 1) * step)),
              "its ranges do not fit shape ", whole);
    }
    return {{in[0].type, shape, in[0].lanes}};
  }

  // It cuts channels only.
  static bool takes_blocks(const fb::SliceT& op, const Types& in) {
    for (int axis = 0; axis < std::ssize(op.shape); ++axis) {
      if (op.steps[axis] != 1 || (axis != 1 && op.shape[axis] != in[0].shape[axis])) return false;
    }
    return true;
  }

  static std::optional<View> view(const fb::SliceT& op, const View& in) {
    View out = in;
    out.shape = op.shape;
    if (in.lanes != 0) {
      out.data = advance(in, op.starts[1] / in.lanes * in.strides[1]);
      if (op.starts[1] % in.lanes != 0) return std::nullopt;
      return as_blocked_tensor(out, in.pitch());
    }
    for (int axis = 0; axis < in.shape.rank(); ++axis) {
      out.data = advance(out, op.starts[axis] * in.strides[axis]);
      if (out.shape[axis] > 1) out.strides[axis] *= op.steps[axis];
    }
    return out;
  }

  static void run(const fb::SliceT& op, const Call& call) {
    if (const auto part = view(op, call.in[0])) return copy_view(*part, call.out[0], call.pool);
    copy_channels(call.in[0], op.starts[1], call.out[0], 0, op.shape[1]);
  }
};

struct Expand {
  static Types infer(const fb::ExpandT& op, const Types& in) {
    require_inputs(in, 1);
    const Shape shape = op.shape;
    require(broadcast(in[0].shape, shape) == shape, "shape ", in[0].shape, " cannot grow to ",
            shape);
    return {{in[0].type, shape}};
  }

  static std::optional<View> view(const fb::ExpandT& op, const View& in) {
    return broadcast_view(in, op.shape);
  }

  static void run(const fb::ExpandT& op, const Call& call) {
    copy_view(*view(op, call.in[0]), call.out[0], call.pool);
  }
};

struct Concat {
  static bool takes_blocks(const fb::ConcatT& op, const Types& /*in*/) { return op.axis == 1; }

  static Types infer(const fb::ConcatT& op, const Types& in) {
    require(!in.empty(), "it has no inputs");
    require_axis(in[0], op.axis);
    TensorType out = in[0];
    out.shape[op.axis] = 0;
    for (const TensorType& input : in) {
      TensorType expected = in[0];
      expected.shape[op.axis] = input.shape[op.axis];
      require(input == expected, "it cannot join ", in[0], " and ", input, " along axis ", op.axis);
      out.shape[op.axis] += input.shape[op.axis];
    }
    return {out};
  }

  static void run(const fb::ConcatT& op, const Call& call) {
    int64_t start = 0;
    for (const View& input : call.in) {
      const int64_t size = input.shape[op.axis];
      const auto part = concat_part(call.out[0], op.axis, start, size);
      if (!part) {
        copy_channels(input, 0, call.out[0], start, size);
      } else if (part->data != input.data || part->strides != input.strides) {
        copy_view(input, *part, call.pool);
      }
      start += size;
    }
  }
};

}  // namespace

std::optional<View> reshape_view(const View& in, const Shape& shape) {
  View out = View::dense({in.type, shape, in.lanes}, in.data);
  if (in.has_gaps()) return View::with_pitch(out, in.pitch(), in.data);
  if (in.is_dense()) return out;
  // From the innermost axis out, each stretch of input axes that continue each other has to be
  // used up by whole output axes.
  int axis = shape.rank() - 1;
  for (int source = in.shape.rank() - 1; source >= 0; --source) {
    if (in.shape[source] == 1) continue;
    const int64_t stride = in.strides[source];
    int64_t stretch = in.shape[source];
    while (source > 0 &&
           (in.shape[source - 1] == 1 || in.strides[source - 1] == stride * stretch)) {
      stretch *= in.shape[--source];
    }
    int64_t used = 1;
    for (; used < stretch; used *= shape[axis--]) out.strides[axis] = stride * used;
    if (used != stretch) return std::nullopt;
  }
  return out;
}

std::optional<View> concat_part(const View& whole, int axis, int64_t start, int64_t size) {
  const int64_t unit = std::max(whole.lanes, 1);
  View part = whole;
  part.shape[axis] = size;
  part.data = advance(whole, start / unit * whole.strides[axis]);
  // A producer fills its last block, which would run into the next part.
  const bool ends_cleanly = size % unit == 0 || start + size == whole.shape[axis];
  if (whole.lanes == 0) return part;
  return start % unit == 0 && ends_cleanly ? as_blocked_tensor(part, whole.pitch()) : std::nullopt;
}

extern const OpDef kReshapeOp = define_op<fb::ReshapeT, Reshape>(kStrided | kBlocked);
extern const OpDef kTransposeOp = define_op<fb::TransposeT, Transpose>(kStrided);
extern const OpDef kSliceOp = define_op<fb::SliceT, Slice>(kStrided | kBlocked);
extern const OpDef kExpandOp = define_op<fb::ExpandT, Expand>(kStrided);
extern const OpDef kConcatOp = define_op<fb::ConcatT, Concat>(kStrided | kBlocked);

}  // namespace knap
