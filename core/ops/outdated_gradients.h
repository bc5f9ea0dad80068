// When a backward pass fails, its gradients keep the values of an earlier batch. An optimizer checks for that, but a
// program may also update its weights with plain operators.
#pragma once

#include "core/ops/execute.h"

namespace tn {

// For an operator that is about to change an existing array which is no gradient. Throws if an input is a gradient that
// the latest backward pass failed to write, or was computed from one. While that pass's error has not been raised, it
// travels with the inputs instead. This waits for the inputs only if some error was raised since the pass began.
void RefuseOutdatedGradients(const ArrayList& inputs);

}  // namespace tn
