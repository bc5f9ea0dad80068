#pragma once

#include <array>
#include <cstdint>

#include "kernels/api/attrs.h"
#include "kernels/base/shape.h"

namespace tn {

// One axis of a pooling window, as plain data.
struct WindowAxis {
  // The inputs [first, first + extent) that a window covers, and its size with the padding.
  struct Cover {
    int64_t first;
    int64_t extent;
    int64_t padded;
  };

  constexpr Cover At(int64_t position) const {
    const int64_t start = position * stride - pad_before;
    const int64_t stop = std::min(start + kernel, input + pad_after);
    const int64_t first = std::max<int64_t>(start, 0);
    return {first, std::max<int64_t>(std::min(stop, input) - first, 0), std::max<int64_t>(stop - start, 0)};
  }

  int64_t input;
  int64_t output;
  int64_t kernel;
  int64_t stride;
  int64_t pad_before;
  int64_t pad_after;
};

// A window that slides over the one to three spatial axes of a (batch, channels, ...) array. The factories check
// their attributes, so shape inference and kernels share one definition.
struct Window {
  // Reads kernel, stride, dilate and pad.
  static Window ForConvolution(const Attrs& attrs, const Shape& data);
  // Reads kernel, stride, pad, global_pool and pooling_convention.
  static Window ForPooling(const Attrs& attrs, const Shape& data);

  int rank() const { return kernel.rank(); }
  // The extent that the dilated kernel covers.
  int64_t Span(int axis) const { return (kernel[axis] - 1) * dilation[axis] + 1; }
  WindowAxis Along(int axis) const {
    return {input[axis], output[axis], kernel[axis], stride[axis], pad_before[axis], pad_after[axis]};
  }
  // The same window with leading axes of size 1, so that loops can assume three.
  Window As3d() const;

  Ints input;
  Ints output;
  Ints kernel;
  Ints stride;
  Ints dilation;
  Ints pad_before;
  Ints pad_after;  // Rounding up can take the last window beyond this.
};

// Attribute `name` with one value for each of `rank` axes; an empty tuple gives `fallback` for all.
Ints PerAxis(const Attrs& attrs, const char* name, int rank, int64_t fallback, int64_t minimum);

// The coordinates of element `index` in a row-major grid of three axes.
inline std::array<int64_t, 3> Unravel3d(int64_t index, const Ints& grid) {
  return {index / (grid[1] * grid[2]), index / grid[2] % grid[1], index % grid[2]};
}

}  // namespace tn
