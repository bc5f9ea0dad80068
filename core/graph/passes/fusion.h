#pragma once

#include "core/graph/ir/program.h"

namespace tn {

// Fuses residual sums and rectifiers into the layers before them, and drops the steps that nothing needs.
// What a gradient reads is among the outputs by then, so it is never fused away.
void Optimize(Program& program);

}  // namespace tn
