#pragma once

#include "core/graph/ir/control_flow.h"

namespace tn {

// Fills in what it can of the inputs and outputs of a node of control flow, by inference over its subgraphs.
// A size in which two branches differ stays unknown. Throws if a step changes the shape or type of a state.
void InferControlFlow(const GraphNode& node, PartialSpecs& inputs, PartialSpecs& outputs);

// The shape of each step's part of `data`.
Shape RowOf(const Shape& data, bool scalars);

}  // namespace tn
