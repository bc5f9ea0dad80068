// Our shapes and types in cuDNN's terms.
#pragma once

#include <vector>

#include "kernels/base/shape.h"
#include "kernels/cuda/check.h"

namespace tn::cuda {

// The factors of a call that replaces its result. They have the data's type, and are on the host.
template <class T>
inline constexpr T kOne = 1;
template <class T>
inline constexpr T kZero = 0;

inline cudnnDataType_t DnnType(DType dtype) { return dtype == DType::kFloat64 ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT; }

// cuDNN counts in int, so this declines the launch for a number beyond that.
std::vector<int> DnnInts(const Ints& values);

// A row-major array, in the compute type of `dtype`. It declines the launch if there are too many elements.
class Tensor : public Owned<cudnnTensorDescriptor_t, cudnnDestroyTensorDescriptor> {
 public:
  Tensor(DType dtype, const Shape& shape);
  // With the axis as the channels.
  Tensor(DType dtype, AxisSplit axis) : Tensor(dtype, Shape{axis.outer, axis.length, axis.inner, 1}) {}
};

// cuDNN has no 1-D windows, so they get a first axis of size 1, as do their images and filters.
inline Ints AtLeast2d(const Ints& window, int64_t filler) {
  return window.rank() == 1 ? window.Inserting(0, filler) : window;
}
inline Shape AtLeast4d(const Shape& images) { return images.rank() == 3 ? images.Inserting(2, 1) : images; }

}  // namespace tn::cuda
