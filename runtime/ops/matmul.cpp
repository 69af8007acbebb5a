// Products of two matrices that are both data. One with constant weights is a convolution.
#include <cstring>

#include "runtime/ops/strided.h"

namespace knap {
namespace {

constexpr int64_t kColumns = kernels::kProductColumns;
constexpr int64_t kBandRows = 240;

Shape batch_of(const Shape& shape) { return shape.part(0, shape.rank() - 2); }

// One matrix of a batch.
template <class T>
struct Matrix {
  Matrix(const View& view, const Shape& batch, int64_t index)
      : data(view.as<T>()),
        row_step(view.strides[view.shape.rank() - 2]),
        column_step(view.strides.back()) {
    for (int axis = view.shape.rank() - 3, outer = batch.rank() - 1; axis >= 0;
         --axis, index /= batch[outer--]) {
      if (view.shape[axis] > 1) data += index % batch[outer] * view.strides[axis];
    }
  }
  T& at(int64_t row, int64_t column) const { return data[row * row_step + column * column_step]; }

  T* data;
  int64_t row_step, column_step;
};

class MatMul : public Kernel {
 public:
  static Types infer(const fb::MatMulT& /*op*/, const Types& in) {
    require_inputs(in, 2);
    require_type(in[0], {Type::F32, Type::I64});
    const Shape& a = in[0].shape;
    const Shape& b = in[1].shape;
    require(
        in[1].type == in[0].type && a.rank() >= 2 && b.rank() >= 2 && a.back() == b[b.rank() - 2],
        in[0], " and ", in[1], " cannot be multiplied");
    Shape shape = broadcast(batch_of(a), batch_of(b));
    shape.append({a[a.rank() - 2], b.back()});
    return {{in[0].type, shape}};
  }

  MatMul(const fb::MatMulT& /*op*/, const Setup& setup)
      : batch_(batch_of(setup.out[0].shape)),
        rows_(setup.out[0].shape[batch_.rank()]),
        depth_(setup.in[0].shape.back()),
        columns_(setup.out[0].shape.back()) {}

  // A panel of the second matrix, and a band of results.
  int64_t scratch_bytes() const override {
    return (depth_ + kBandRows) * kColumns * int64_t{sizeof(float)};
  }

  void run(const Call& call) const override {
    const int64_t panels = ceil_div(columns_, kColumns);
    const int64_t bands = ceil_div(rows_, kBandRows);
    for_ranges(call.pool, batch_.count() * bands * panels, std::min(rows_, kBandRows) * depth_,
               [&](int64_t first, int64_t end, int worker) {
                 for (int64_t item = first; item < end; ++item) {
                   const int64_t row = item / panels % bands * kBandRows;
                   const int64_t column = item % panels * kColumns;
                   const Part part{item / panels / bands, row, std::min(kBandRows, rows_ - row),
                                   column, std::min(kColumns, columns_ - column)};
                   call.out[0].type == Type::F32
                       ? floats(call, part, reinterpret_cast<float*>(call.scratch(worker)))
                       : integers(call, part);
                 }
               });
  }

 private:
  struct Part {
    int64_t matrix, row, rows, column, columns;
  };

  void floats(const Call& call, const Part& part, float* panel) const {
    const Matrix<float> a(call.in[0], batch_, part.matrix);
    const Matrix<float> b(call.in[1], batch_, part.matrix);
    const Matrix<float> out(call.out[0], batch_, part.matrix);
    for (int64_t k = 0; k < depth_; ++k) {
      float* line = panel + k * kColumns;
      if (b.column_step == 1 && part.columns == kColumns) {
        std::memcpy(line, &b.at(k, part.column), kColumns * sizeof(float));
        continue;
      }
      for (int64_t c = 0; c < kColumns; ++c)
        line[c] = c < part.columns ? b.at(k, part.column + c) : 0;
    }
    const bool direct = out.column_step == 1;
    float* results = direct ? &out.at(part.row, part.column) : panel + depth_ * kColumns;
    const auto step = [](int64_t value) { return static_cast<ptrdiff_t>(value); };
    call.kernels.multiply({a.data + part.row * a.row_step, step(a.row_step), step(a.column_step),
                           panel, results, step(direct ? out.row_step : kColumns), step(part.rows),
                           step(depth_), static_cast<int>(part.columns)});
    for (int64_t r = 0; !direct && r < part.rows; ++r) {
      for (int64_t c = 0; c < part.columns; ++c)
        out.at(part.row + r, part.column + c) = results[r * kColumns + c];
    }
  }

  // Unsigned, so that overflow wraps.
  void integers(const Call& call, const Part& part) const {
    const Matrix<uint64_t> a(call.in[0], batch_, part.matrix);
    const Matrix<uint64_t> b(call.in[1], batch_, part.matrix);
    const Matrix<uint64_t> out(call.out[0], batch_, part.matrix);
    for (int64_t r = part.row; r < part.row + part.rows; ++r) {
      for (int64_t c = part.column; c < part.column + part.columns; ++c) {
        uint64_t sum = 0;
        for (int64_t k = 0; k < depth_; ++k) sum += a.at(r, k) * b.at(k, c);
        out.at(r, c) = sum;
      }
    }
  }

  Shape batch_;
  int64_t rows_, depth_, columns_;
};

}  // namespace

extern const OpDef kMatMulOp = define_op<fb::MatMulT, MatMul>(kStrided);

}  // namespace knap
