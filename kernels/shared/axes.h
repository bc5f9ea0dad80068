// Attribute conventions that shape inference and kernels must read alike.
#pragma once

#include "kernels/api/attrs.h"
#include "kernels/base/shape.h"

namespace tn {

// The shape that reducing `shape` over `axis` leaves, with a 1 for each reduced axis. No axes means all of them.
Shape ReducedShape(const Shape& shape, const Ints& axes, bool exclude);

// One reduction for each run of neighbouring axes that attributes `axis` and `exclude` name. Each takes the
// result of the one before. There is always at least one.
SmallVector<AxisSplit, 3> ReductionSteps(const Attrs& attrs, Shape shape);

// The array round attribute `axis`, or as one line if that is None.
AxisSplit AxisOrAll(const Attrs& attrs, const Shape& shape);

// The axes that `transpose` asks for, checked; none means reversed.
Ints Permutation(const Ints& axes, int rank);

// The classes of a softmax over each sample: all that follows the batch axis, or only axis 1.
AxisSplit ClassesAfterBatch(const Shape& shape, bool only_axis_1);
// The classes that SoftmaxOutput's multi_output and preserve_shape choose.
AxisSplit SoftmaxHeadClasses(const Attrs& attrs, const Shape& shape);

// The elements that the attributes begin, end and step select from a row-major array.
struct SliceView {
  SliceView(const Attrs& attrs, const Shape& source);

  bool contiguous() const;

  Shape shape;
  Ints strides;
  int64_t offset = 0;
};

}  // namespace tn
