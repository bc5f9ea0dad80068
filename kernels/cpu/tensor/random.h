#pragma once

#include "kernels/base/philox.h"

namespace tn::cpu {

// Standard normal floats or doubles, from one of 2^24 independent parts of a stream.
void FillWithNormals(RandomStream stream, int part, bool is_double, void* to, int64_t count);

}  // namespace tn::cpu
