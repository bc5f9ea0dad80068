// What keeps random numbers within their ranges, on any device.
#pragma once

#include "kernels/api/attrs.h"

namespace tn {

// The values of a floating type from `low` towards `high`, which is left out unless the two are equal. Numbers are
// drawn as (start + width * unit) * factor, and then clamped to [first, last], where no rounding can take them out of
// it.
struct UniformRange {
  // Throws if the interval is not finite in that type, or has none of its values.
  UniformRange(double low, double high, DType dtype);

  double start;
  double width;
  double factor;  // 2 if the whole width would overflow, and otherwise 1.
  double first;
  double last;
};

// Throws unless attributes `loc` and `scale` are those of a normal distribution whose values `dtype` can hold.
void RequireNormalFits(const Attrs& attrs, DType dtype);

}  // namespace tn
