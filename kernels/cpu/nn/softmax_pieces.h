// The softmax of long lines in half precision. It reads them three times in pieces, and so needs no converted copy.
#pragma once

#include "kernels/cpu/runtime/call.h"

namespace tn::cpu {

// Returns false, with nothing done, if the call has other types or short lines.
bool RunSoftmaxInPieces(Call& call, AxisSplit axis, double temperature, bool logarithm);

}  // namespace tn::cpu
