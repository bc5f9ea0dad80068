#include "core/ops/gradient_parts.h"

#include <vector>

#include "kernels/shared/axes.h"

namespace tn {
namespace {

constexpr std::string_view kSpreadSlices = "_take_gradient";
constexpr std::string_view kSpreadElements = "_take_along_gradient";
constexpr std::string_view kSpreadAtCoordinates = "_gather_nd_gradient";

// A call of an operator that adds values into zeros. Calls that differ only in their values and indices can be joined.
struct Spread {
  bool CanJoin(const Spread& other) const {
    return op == other.op && shape == other.shape && axis == other.axis && mode == other.mode &&
           indices[0].dtype() == other.indices[0].dtype();
  }

  std::string_view op;
  Shape shape;
  int axis;  // For coordinates, how many axes they index.
  std::string_view mode;
  Values values;
  Values indices;
};

Value Positions(Builder& builder, int64_t first, int64_t count, int64_t step) {
  if (count == 1) step = 1;
  return builder.ApplyNamed(
      "_arange", {}, {{"start", first}, {"stop", first + count * step}, {"step", step}, {"dtype", DType::kInt64}})[0];
}

Spread SpreadOfSlice(const GradientPart& part) {
  const Shape& source = part.choice.source;
  const SliceView view(part.choice.attrs, source);
  const Ints strides = source.Strides();
  Builder& builder = part.values.builder();
  Ints cut_axes;
  for (int axis = 0; axis < source.rank(); ++axis) {
    if (view.shape[axis] != source[axis] || (source[axis] > 1 && view.strides[axis] != strides[axis]))
      cut_axes.push_back(axis);
  }
  if (cut_axes.size() == 1) {
    const auto axis = static_cast<int>(cut_axes[0]);
    const Value indices =
        Positions(builder, view.offset / strides[axis], view.shape[axis], view.strides[axis] / strides[axis]);
    return {kSpreadSlices, source, axis, "clip", {Reshape(part.values, view.shape)}, {indices}};
  }
  // Any other slice is a list of positions in the flattened array.
  Value positions;
  for (int axis = 0; axis < source.rank(); ++axis) {
    if (positions && view.shape[axis] == 1) continue;
    const Value line = Positions(builder, positions ? 0 : view.offset, view.shape[axis], view.strides[axis]);
    positions = positions ? positions + AlongAxis(line, axis, source.rank()) : AlongAxis(line, axis, source.rank());
  }
  const Shape flat{view.shape.elements()};
  return {kSpreadSlices, {source.elements()}, 0, "clip", {Reshape(part.values, flat)}, {Reshape(positions, flat)}};
}

Spread SpreadOf(const GradientPart& part) {
  const auto& [op, attrs, source] = part.choice;
  if (op->kernel == Kernel::kSlice) return SpreadOfSlice(part);
  const int64_t index_count = part.indices.shape().elements();
  const auto shaped = [&](std::string_view spread, int axis, const Shape& values, const Shape& indices) -> Spread {
    const std::string_view mode = part.choice.attrs.Offers("mode") ? part.choice.attrs.Choice("mode") : "";
    return {spread, part.choice.source, axis, mode, {Reshape(part.values, values)}, {Reshape(part.indices, indices)}};
  };
  if (op->kernel == Kernel::kGatherNd) {
    const auto axes = static_cast<int>(part.indices.shape()[0]);
    const int64_t count = index_count / axes;
    return shaped(kSpreadAtCoordinates, axes, Shape{count}.Then(source.From(axes)), {axes, count});
  }
  const int axis = ResolveAxis(attrs.Int("axis"), source.rank());
  if (op->kernel == Kernel::kTake) return shaped(kSpreadSlices, axis, source.With(axis, index_count), {index_count});
  const Shape picked = source.With(axis, index_count / source.Without(axis).elements());
  return shaped(kSpreadElements, axis, picked, picked);
}

Value Joined(const Values& values, int axis) {
  return values.size() == 1 ? values[0] : Apply("Concat", values, {{"dim", axis}});
}

Value Run(const Spread& spread) {
  if (spread.op == kSpreadAtCoordinates)
    return Apply(spread.op, {Joined(spread.values, 0), Joined(spread.indices, 1)}, {{"shape", spread.shape}});
  const Value indices = Joined(spread.indices, spread.op == kSpreadSlices ? 0 : spread.axis);
  return Apply(spread.op, {Joined(spread.values, spread.axis), indices},
               {{"shape", spread.shape}, {"axis", spread.axis}, {"mode", spread.mode}});
}

}  // namespace

bool SelectsPart(const Op& op, const Shape& input, const Shape& output) {
  const bool selects = op.kernel == Kernel::kSlice || op.kernel == Kernel::kTake || op.kernel == Kernel::kPick ||
                       op.kernel == Kernel::kGatherNd;
  return selects && output.elements() > 0 && output.elements() <= input.elements() / 2;
}

bool IsReshape(const Op& op, const Attrs& attrs, const Shape& input) {
  if (op.kernel != Kernel::kSlice) return op.view != nullptr && std::string_view(op.name) == "_reshape";
  const SliceView view(attrs, input);
  return view.shape == input && view.contiguous();
}

Value SumOfParts(std::span<const GradientPart> parts, const Shape& whole) {
  std::vector<Spread> spreads;
  for (const GradientPart& part : parts) {
    Spread own = SpreadOf(part);
    const auto like = std::ranges::find_if(spreads, [&](const Spread& known) { return known.CanJoin(own); });
    if (like == spreads.end()) {
      spreads.push_back(std::move(own));
    } else {
      like->values.push_back(own.values[0]);
      like->indices.push_back(own.indices[0]);
    }
  }
  Value sum;
  for (const Spread& spread : spreads) {
    const Value term = Reshape(Run(spread), whole);
    sum = sum ? sum + term : term;
  }
  return sum;
}

}  // namespace tn
