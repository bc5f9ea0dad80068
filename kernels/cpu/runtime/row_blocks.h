// A kernel that computes in a wide type gets converted copies of narrow arrays. If it treats rows independently, it
// can run on one block of rows after another instead, and those copies stay small.
#pragma once

#include "kernels/cpu/runtime/call.h"

namespace tn::cpu {

// Returns false, with nothing done, if the launch cannot or need not be divided.
bool RunInRowBlocks(const Launch& launch, void (*kernel)(Call&));

}  // namespace tn::cpu
