// From the number of a thread's item to positions in arrays.
#pragma once

#include <array>

#include "kernels/cuda/call.h"
#include "kernels/shared/strided_loop.h"

namespace tn::cuda {

struct Division {
  int64_t quotient;
  int64_t remainder;
};

// For numbers that are not negative. A GPU divides 32-bit numbers several times faster.
constexpr Division DivideIndex(int64_t index, int64_t size) {
  const int64_t quotient =
      ((index | size) >> 32) == 0 ? static_cast<uint32_t>(index) / static_cast<uint32_t>(size) : index / size;
  return {quotient, index - quotient * size};
}

struct Coordinates {
  int64_t outer;
  int64_t position;
  int64_t inner;
};

// Of element `index` in an array of shape (..., length, inner).
constexpr Coordinates Unravel(int64_t index, int64_t length, int64_t inner) {
  const Division line = DivideIndex(index, inner);
  const Division outer = DivideIndex(line.quotient, length);
  return {outer.quotient, outer.remainder, line.remainder};
}

// A StridedLoop as plain data, which gives the operands' offsets for any element.
class StridedIndex {
 public:
  StridedIndex(const Shape& shape, std::span<const Ints> strides) {
    const StridedLoop loop(shape, strides);
    rank_ = loop.shape().rank();
    if (rank_ > kMostAxes) throw Declined();
    for (int axis = 0; axis < rank_; ++axis) {
      sizes_[axis] = loop.shape()[axis];
      for (int operand = 0; operand < StridedLoop::kMaxOperands; ++operand)
        strides_[axis][operand] = loop.stride(axis, operand);
    }
  }

  constexpr StridedLoop::Offsets operator()(int64_t index) const {
    StridedLoop::Offsets offsets{};
    for (int axis = rank_ - 1; axis >= 0; --axis) {
      const Division step = axis > 0 ? DivideIndex(index, sizes_[axis]) : Division{0, index};
      for (int operand = 0; operand < StridedLoop::kMaxOperands; ++operand)
        offsets[operand] += step.remainder * strides_[axis][operand];
      index = step.quotient;
    }
    return offsets;
  }

 private:
  static constexpr int kMostAxes = 8;

  int rank_;
  std::array<int64_t, kMostAxes> sizes_{};
  std::array<StridedLoop::Offsets, kMostAxes> strides_{};
};

}  // namespace tn::cuda
