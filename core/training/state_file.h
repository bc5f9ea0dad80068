// The state of an Optimizer as a file of arrays. docs/formats.md has the layout.
#pragma once

#include "core/formats/arrays/array_list.h"

namespace tn {

class Optimizer;

NamedArrays OptimizerStateArrays(Optimizer& optimizer);
// If the file does not fit, nothing changes.
void LoadOptimizerState(Input& input, Optimizer& optimizer);

}  // namespace tn
