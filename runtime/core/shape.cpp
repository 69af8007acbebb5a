#include "runtime/core/shape.h"

#include "runtime/core/error.h"

namespace knap {

Shape::Shape(std::span<const int64_t> dims) {
  for (const int64_t dim : dims) push_back(dim);
}

Shape Shape::filled(int rank, int64_t value) {
  Shape shape;
  for (int axis = 0; axis < rank; ++axis) shape.push_back(value);
  return shape;
}

void Shape::push_back(int64_t dim) {
  require(rank_ < kMaxRank, "a tensor has more than the limit of ", kMaxRank, " dimensions");
  dims_[rank_++] = dim;
}

void Shape::append(const Shape& more) {
  for (const int64_t dim : more) push_back(dim);
}

int64_t Shape::count(int first, int last) const {
  int64_t product = 1;
  for (int axis = first; axis < last; ++axis) product *= dims_[axis];
  return product;
}

std::string to_text(const Shape& shape) {
  std::string text;
  for (const int64_t dim : shape) text += (text.empty() ? "" : "x") + std::to_string(dim);
  return text.empty() ? "scalar" : text;
}

void check_shape(const Shape& shape) {
  int64_t product = 1;
  for (const int64_t dim : shape) {
    require(dim >= 0, "shape ", shape, " has a negative dimension");
    require(dim < kMaxElements && product * dim < kMaxElements, "shape ", shape,
            " is past the limit of ", kMaxElements - 1, " elements in a tensor");
    product *= std::max<int64_t>(dim, 1);
  }
}

Shape dense_strides(const Shape& shape) {
  Shape strides = shape;
  int64_t stride = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    stride *= shape[axis];
  }
  return strides;
}

Shape broadcast(const Shape& a, const Shape& b) {
  const bool a_is_longer = a.rank() >= b.rank();
  Shape result = a_is_longer ? a : b;
  const Shape& shorter = a_is_longer ? b : a;
  for (int axis = 0; axis < shorter.rank(); ++axis) {
    int64_t& dim = result[axis + result.rank() - shorter.rank()];
    require(dim == shorter[axis] || dim == 1 || shorter[axis] == 1, "shapes ", a, " and ", b,
            " do not broadcast");
    if (dim == 1) dim = shorter[axis];
  }
  return result;
}

}  // namespace knap
