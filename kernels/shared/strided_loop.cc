#include "kernels/shared/strided_loop.h"

namespace tn {

StridedLoop::StridedLoop(const Shape& shape, std::span<const Ints> strides) {
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == 1) continue;
    Offsets steps{};
    bool continues_previous = !shape_.empty();
    for (size_t operand = 0; operand < strides.size(); ++operand) {
      steps[operand] = strides[operand][axis];
      continues_previous = continues_previous && strides_.back()[operand] == steps[operand] * shape[axis];
    }
    if (continues_previous) {
      shape_.back() *= shape[axis];
      strides_.back() = steps;
    } else {
      shape_.push_back(shape[axis]);
      strides_.push_back(steps);
    }
  }
  if (shape_.empty()) {
    shape_.push_back(1);
    strides_.push_back({});
  }
}

StridedLoop StridedLoop::WithoutLastAxis() const {
  StridedLoop outer = *this;
  outer.shape_.truncate(shape_.size() - 1);
  outer.strides_.truncate(shape_.size() - 1);
  return outer;
}

void StridedLoop::ForRows(int64_t begin, int64_t end, FunctionRef<void(int64_t, const Offsets&, int64_t)> row) const {
  const int last = shape_.rank() - 1;
  Ints index = Ints::Filled(shape_.rank(), 0);
  Offsets offsets{};
  const auto move = [&](int axis, int64_t distance) {
    index[axis] += distance;
    for (int operand = 0; operand < kMaxOperands; ++operand) offsets[operand] += distance * strides_[axis][operand];
  };
  int64_t rest = begin;
  for (int axis = last; rest > 0; rest /= shape_[axis--]) move(axis, rest % shape_[axis]);
  while (begin < end) {
    const int64_t length = std::min(end - begin, shape_[last] - index[last]);
    row(begin, offsets, length);
    begin += length;
    move(last, length);
    for (int axis = last; axis > 0 && index[axis] == shape_[axis]; --axis) {
      move(axis, -shape_[axis]);
      move(axis - 1, 1);
    }
  }
}

}  // namespace tn
