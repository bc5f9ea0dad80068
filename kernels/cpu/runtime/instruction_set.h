// The widest vector instructions that kernels may use, Highway's and oneDNN's alike.
#pragma once

#include <cstdint>

namespace tn::cpu {

enum class InstructionSet : uint8_t { kWidest, kAvx2, kSse };

InstructionSet InstructionSetLimit();
// oneDNN takes one limit, before its first kernel, so a later change throws. No kernel may be running.
void LimitInstructionSet(InstructionSet limit);

}  // namespace tn::cpu
