#pragma once

#include "core/graph/shapes/inference.h"

namespace tn {

// Traced code may compute an array only to read its shape. That array's node is then not in the graph, so this puts
// guards that imply its own on the nearest nodes that are, or on variables. `known` has the shapes of all the nodes.
void MoveDroppedGuards(const Graph& graph, const Nodes& guarded, const Inference& known);

}  // namespace tn
