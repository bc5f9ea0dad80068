// Checks labels, lengths and coordinates against the values that they can have.
#pragma once

#include "kernels/api/kernel_call.h"

namespace tn {

// Throws kOutOfRange for a label that names none of `classes` classes.
[[noreturn]] void RefuseLabel(int64_t label, int64_t classes);

// The work of _whole_numbers, _checked_labels and _narrowing_cast. All three arrays are on the host. `values` and
// `results` have the compute types of input 0 and output 0, and `weights` is null if the call has none.
void CheckOnHost(const KernelCall& call, const std::byte* values, const double* weights, std::byte* results);

}  // namespace tn
