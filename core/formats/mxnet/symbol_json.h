// MXNet's PREFIX-symbol.json, of every vintage. docs/formats.md has the layout.
#pragma once

#include "core/graph/ir/graph.h"
#include "core/io/input.h"

namespace tn {

struct SymbolFile {
  Graph graph;
  std::vector<std::string> variables;  // Also those that no output needs.
  std::string manifest;                // Empty unless it was saved with parameters; see model_files.h.
};

SymbolFile ReadSymbolFile(Input& input);
inline Graph ReadSymbol(Input& input) { return ReadSymbolFile(input).graph; }
// As MXNet 1.9.1 would write it.
std::string SymbolText(const Graph& graph, std::string_view manifest = {});

}  // namespace tn
