#pragma once

#include "kernels/api/device.h"

namespace tn::cpu {

// Runs a launch of kMapElements if its arrays are small, float32, plain and of one size, and otherwise returns false.
// For such arrays, arranging for broadcasts, types and threads would take many times as long as the arithmetic.
bool RunSmallMap(const Launch& launch);

}  // namespace tn::cpu
