#pragma once

#include "kernels/base/shape.h"

namespace tn::cpu {

class Call;

#define TN_KERNEL(name) void name(Call& call);
#define TN_GPU_KERNEL(name)
#include "kernels/api/kernels.inc"
#undef TN_KERNEL
#undef TN_GPU_KERNEL

// For other kernels.
void SumAlong(Call& call, const float* values, AxisSplit axis, float* sums);

}  // namespace tn::cpu
