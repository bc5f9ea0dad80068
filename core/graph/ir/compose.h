// Making graphs from graphs.
#pragma once

#include <unordered_map>

#include "core/graph/ir/graph.h"

namespace tn {

struct NamedEntry {
  std::string name;  // Empty for the next input that no name has claimed.
  GraphEntry entry;
};

// Applies an operator. Each input that is not given becomes a variable NAME_INPUT, with the node's attributes.
NodePtr Compose(std::string_view op, const std::string& name, TextAttrs text, const std::vector<NamedEntry>& inputs,
                Entries shape_inputs = {});

// The operator's name in lower case, with a number that counts such names in this process.
std::string AutomaticName(std::string_view op);

using NodeReplacer = FunctionRef<GraphEntry(const GraphNode&, const Entries& inputs, const Entries& shape_inputs)>;

// Visits the nodes in program order, each with its inputs and shape inputs as they have become. `replace` returns what
// takes the place of the node's first output, or an empty entry to keep the node. Nodes that nothing has touched are
// shared.
Graph Rewrite(const Graph& graph, NodeReplacer replace);

using Replacements = std::unordered_map<std::string, GraphEntry>;

// Replaces variables. Every operator is copied, so each use of a graph draws its own random numbers, in its own place.
// Throws for a name that the graph lacks.
Graph Substitute(const Graph& graph, const Replacements& replacements);

// Gives a new name to the one node that the outputs belong to.
Graph Rename(const Graph& graph, const std::string& name);

}  // namespace tn
