#pragma once

#include <vector>

#include "core/graph/ir/program.h"

namespace tn {

// Where a program's intermediate results live in one workspace.
struct MemoryPlan {
  std::vector<int64_t> offsets;  // By slot id; -1 for inputs, outputs and views.
  int64_t bytes = 0;
};

// A result takes the memory of one that is no longer needed; an element-wise step may write over its own input.
MemoryPlan PlanMemory(const Program& program);

}  // namespace tn
