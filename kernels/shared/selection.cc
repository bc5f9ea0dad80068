#include "kernels/shared/selection.h"

#include "kernels/base/error.h"
#include "kernels/shared/value_checks.h"

namespace tn {
namespace {

// As in Python, a negative index counts from the end.
int64_t CheckIndex(int64_t index, int64_t length, int axis) {
  if (index < -length || index >= length) {
    Fail(ErrorCode::kOutOfRange, {"index ", index, " is out of range for axis ", axis, " of size ", length});
  }
  return index < 0 ? index + length : index;
}

AxisIndexing::Mode ModeNamed(std::string_view name) {
  using enum AxisIndexing::Mode;
  if (name == "clip") return kClip;
  if (name == "wrap") return kWrap;
  if (name == "raise") return kRaise;
  return name == "row" ? kRow : kLabel;
}

}  // namespace

AxisIndexing::AxisIndexing(const Attrs& attrs, const Shape& shape)
    : axis(ResolveAxis(attrs.Int("axis"), shape.rank())), array(shape, axis), mode(ModeNamed(attrs.Choice("mode"))) {}

int64_t AxisIndexing::Checked(int64_t index) const {
  if (mode == Mode::kLabel) RefuseLabel(index, array.length);
  if (mode != Mode::kRow) return CheckIndex(index, array.length, axis);
  Fail(ErrorCode::kOutOfRange, {"index ", index, " is out of range for an Embedding of ", array.length,
                                " rows; mode 'clip' would take the nearest row"});
}

Selection FlattenCoordinates(const Shape& shape, const Shape& indices, const int64_t* coordinates, int64_t* positions) {
  const auto axes = static_cast<int>(indices[0]);
  const int64_t count = indices.elements(1, indices.rank());
  for (int64_t i = 0; i < count; ++i) {
    positions[i] = 0;
    for (int axis = 0; axis < axes; ++axis) {
      positions[i] = positions[i] * shape[axis] + CheckIndex(coordinates[axis * count + i], shape[axis], axis);
    }
  }
  return {AxisSplit(1, shape.elements(0, axes), shape.elements(axes, shape.rank())), positions, count};
}

}  // namespace tn
