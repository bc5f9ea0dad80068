// A step uses this batch's gradient, once, or raises. Every language's optimizers ask here before they change anything.
#pragma once

#include <span>

#include "core/ndarray/ndarray.h"

namespace tn {

struct WeightAndGradient {
  NDArray weight;
  NDArray gradient;  // Empty, for a weight that has none.
};

using StepArrays = std::span<const WeightAndGradient>;

// Both wait for the arrays. They raise a failure that one carries, and throw if the work that was to give a gradient
// its values has failed, whoever has seen that error.

// Sets each flag to whether a backward pass has reached the gradient since a step last used it.
void FindNewGradients(StepArrays arrays, std::span<int32_t> is_new);

// Throws if an attached gradient has been applied to its weight already. One that the program has assigned since, or
// that is attached to nothing, is the program's own to give.
void RequireUnusedGradients(StepArrays arrays);

// For a step that has been submitted.
void MarkGradientsUsed(StepArrays arrays);

}  // namespace tn
