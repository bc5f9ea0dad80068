// Runs loops and branches. Each subgraph is a compiled graph, and each of its runs is one entry on the tape.
#pragma once

#include "core/graph/run/lone_node.h"

namespace tn {

std::unique_ptr<const LoneNode> MakeControlNode(const NodePtr& node);

}  // namespace tn
