#pragma once

#include <cstdint>
#include <limits>

#include "kernels/base/dtype.h"
#include "kernels/base/small_vector.h"

namespace tn {

inline constexpr int kMaxRank = 32;

// Stands for `None` in a list of integers, as in a slice's bounds.
inline constexpr int64_t kNoInt = std::numeric_limits<int64_t>::min();

// Dimensions, outermost first. Rank 0 has one element, and a dimension may be 0.
class Shape : public SmallVector<int64_t, 6> {
 public:
  using SmallVector::SmallVector;

  static Shape Filled(int rank, int64_t value) {
    Shape shape;
    for (int axis = 0; axis < rank; ++axis) shape.push_back(value);
    return shape;
  }

  int rank() const { return size(); }
  int64_t elements() const { return elements(0, rank()); }
  // The product of the dimensions in [first, last).
  int64_t elements(int first, int last) const {
    int64_t product = 1;
    for (int axis = first; axis < last; ++axis) product *= (*this)[axis];
    return product;
  }

  Shape Range(int first, int last) const { return {begin() + first, begin() + last}; }
  Shape From(int first) const { return Range(first, rank()); }
  Shape With(int axis, int64_t dimension) const;
  Shape Without(int axis) const;
  Shape Inserting(int axis, int64_t dimension) const;
  Shape Then(const Shape& inner) const;
  bool Contains(int64_t value) const;
  // Row-major strides, in elements.
  Shape Strides() const;
};

// Axes, strides, window sizes and the like.
using Ints = Shape;

struct ArraySpec {
  Shape shape;
  DType dtype = DType::kFloat32;

  int64_t bytes() const { return shape.elements() * SizeOf(dtype); }
  bool operator==(const ArraySpec&) const = default;
};

// Throws unless an array of this shape and type could exist. Every product of dimensions is safe afterwards.
void Validate(const ArraySpec& spec);

// Sum and product of sizes that users gave; both throw on overflow.
int64_t CheckedAdd(int64_t a, int64_t b);
int64_t CheckedMultiply(int64_t a, int64_t b);

// Resolves a negative axis; throws if it is out of range.
int ResolveAxis(int64_t axis, int rank);

// NumPy's broadcasting rule; throws if the shapes disagree.
Shape Broadcast(const Shape& a, const Shape& b);

// Strides that read `shape` as if it had been broadcast to `target`.
Ints BroadcastStrides(const Shape& shape, const Shape& target);

// An array seen as (outer, length, inner) round one axis.
struct AxisSplit {
  AxisSplit(const Shape& shape, int axis)
      : outer(shape.elements(0, axis)), length(shape[axis]), inner(shape.elements(axis + 1, shape.rank())) {}
  AxisSplit(int64_t outer_size, int64_t length_size, int64_t inner_size)
      : outer(outer_size), length(length_size), inner(inner_size) {}

  int64_t outer;
  int64_t length;
  int64_t inner;
};

constexpr int64_t CeilDiv(int64_t a, int64_t b) { return a / b + (a % b > 0 ? 1 : 0); }

}  // namespace tn
