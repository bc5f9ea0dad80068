// What a graph by itself says of the arrays that a parameter file must have for it.
#pragma once

#include <unordered_map>

#include "core/graph/graph.h"

namespace tn {

using Parameters = std::unordered_map<std::string, NDArray>;

// The variables that cannot be a model's inputs: auxiliary states, Gluon's parameters, and the weights that layers made
// for themselves, such as fc1_weight. With `of_any_name`, also all others that only serve as a layer's weights.
std::vector<std::string> WeightsOf(const Graph& graph, bool of_any_name);

// Describes an array whose shape its variable or its layer rules out, whatever the inputs are.
std::optional<std::string> FindMisshapen(const Graph& graph, const Parameters& parameters);

}  // namespace tn
