#include "kernels/base/shape.h"

#include "kernels/base/error.h"

namespace tn {

Shape Shape::With(int axis, int64_t dimension) const {
  Shape result = *this;
  result[axis] = dimension;
  return result;
}

Shape Shape::Without(int axis) const {
  Shape result = *this;
  result.erase(axis);
  return result;
}

Shape Shape::Inserting(int axis, int64_t dimension) const {
  Shape result = *this;
  result.insert(axis, dimension);
  return result;
}

Shape Shape::Then(const Shape& inner) const {
  Shape result = *this;
  result.append(inner.begin(), inner.end());
  return result;
}

bool Shape::Contains(int64_t value) const { return std::find(begin(), end(), value) != end(); }

Shape Shape::Strides() const {
  Shape strides = Filled(rank(), 1);
  for (int axis = rank() - 2; axis >= 0; --axis) strides[axis] = strides[axis + 1] * (*this)[axis + 1];
  return strides;
}

void Validate(const ArraySpec& spec) {
  TN_REQUIRE(spec.shape.rank() <= kMaxRank, "rank ", spec.shape.rank(), " is above the limit of ", kMaxRank);
  // Room for the widest compute type, so that kernels can size their scratch without checks.
  int64_t bytes = 16;
  for (const int64_t dimension : spec.shape) {
    TN_REQUIRE(dimension >= 0, "shape ", spec.shape, " has a negative dimension");
    TN_REQUIRE(!__builtin_mul_overflow(bytes, std::max<int64_t>(dimension, 1), &bytes), "the size of shape ",
               spec.shape, " overflows 64 bits");
  }
}

int64_t CheckedAdd(int64_t a, int64_t b) {
  int64_t sum = 0;
  TN_REQUIRE(!__builtin_add_overflow(a, b, &sum), "the size ", a, " + ", b, " overflows 64 bits");
  return sum;
}

int64_t CheckedMultiply(int64_t a, int64_t b) {
  int64_t product = 0;
  TN_REQUIRE(!__builtin_mul_overflow(a, b, &product), "the size ", a, " x ", b, " overflows 64 bits");
  return product;
}

int ResolveAxis(int64_t axis, int rank) {
  TN_REQUIRE(axis >= -rank && axis < rank, "axis ", axis, " is out of range for rank ", rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Shape Broadcast(const Shape& a, const Shape& b) {
  Shape result = a.rank() >= b.rank() ? a : b;
  const Shape& shorter = a.rank() >= b.rank() ? b : a;
  const int skipped = result.rank() - shorter.rank();
  for (int axis = 0; axis < shorter.rank(); ++axis) {
    int64_t& dimension = result[skipped + axis];
    if (dimension == 1) dimension = shorter[axis];
    TN_REQUIRE(shorter[axis] == dimension || shorter[axis] == 1, "shapes ", a, " and ", b, " do not broadcast");
  }
  return result;
}

Ints BroadcastStrides(const Shape& shape, const Shape& target) {
  Ints strides = Ints::Filled(target.rank(), 0);
  int64_t stride = 1;
  for (int axis = shape.rank() - 1, to = target.rank() - 1; axis >= 0 && to >= 0; --axis, --to) {
    if (shape[axis] != 1) strides[to] = stride;
    stride *= shape[axis];
  }
  return strides;
}

}  // namespace tn
