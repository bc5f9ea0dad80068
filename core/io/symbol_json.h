// MXNet's PREFIX-symbol.json, of every vintage. docs/formats.md has the layout.
#pragma once

#include "core/graph/graph.h"
#include "core/io/input.h"

namespace tn {

Graph ReadSymbol(Input& input);
// As MXNet 1.9.1 would write it.
std::string SymbolText(const Graph& graph);

}  // namespace tn
