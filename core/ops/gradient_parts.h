// The gradient of a slice or a lookup is as large as the array that it chose from, and nearly all zeros. So for an
// array that is read in many small parts, a backward pass gathers the parts' gradients and spreads them all at once.
#pragma once

#include <span>

#include "core/ops/op.h"

namespace tn {

// With fewer readers of an array, a whole gradient for each is as cheap.
inline constexpr int kReadersWorthGathering = 3;

// A call of an operator that selects a part.
struct PartChoice {
  const Op* op;
  Attrs attrs;
  Shape source;
};

struct GradientPart {
  PartChoice choice;
  Value values;   // The gradient of the operator's result.
  Value indices;  // Its second input, if it has one.
};

// Whether the operator's result is a selection of at most half of its first input.
bool SelectsPart(const Op& op, const Shape& input, const Shape& output);

// Whether the result is all of the first input, in the same order. Its parts are then parts of that input too.
bool IsReshape(const Op& op, const Attrs& attrs, const Shape& input);

// The gradient that one or more parts of an array give it. Their sources are reshapes of `whole`.
Value SumOfParts(std::span<const GradientPart> parts, const Shape& whole);

// The type in which the gradients from an array's readers are added up. A long sum in half precision would stop
// growing.
inline DType GradientSumType(DType dtype, int readers) {
  constexpr int kFewReaders = 4;
  return readers > kFewReaders && IsFloating(dtype) ? ComputeType(dtype) : dtype;
}

}  // namespace tn
