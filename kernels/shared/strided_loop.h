#pragma once

#include <array>
#include <span>

#include "kernels/base/function_ref.h"
#include "kernels/base/shape.h"

namespace tn {

// Walks a shape in row-major order over several strided operands, in rows that are as long as their strides allow.
class StridedLoop {
 public:
  static constexpr int kMaxOperands = 3;
  using Offsets = std::array<int64_t, kMaxOperands>;

  StridedLoop(const Shape& shape, std::span<const Ints> strides);

  // After merging; its rank is at least 1.
  const Shape& shape() const { return shape_; }
  int64_t stride(int axis, int operand) const { return strides_[axis][operand]; }
  int64_t row_stride(int operand) const { return strides_.back()[operand]; }
  // Its rank must be at least 2.
  StridedLoop WithoutLastAxis() const;

  // Calls row(position, offsets, length) for each row, or part of one, among elements [begin, end).
  void ForRows(int64_t begin, int64_t end, FunctionRef<void(int64_t, const Offsets&, int64_t)> row) const;

 private:
  Shape shape_;
  SmallVector<Offsets, 6> strides_;
};

}  // namespace tn
