#include "core/graph/passes/folding.h"

#include "core/graph/ir/compose.h"
#include "core/graph/ir/guards.h"

namespace tn {
namespace {

bool Is(const GraphNode& node, std::string_view op) { return node.op != nullptr && node.op->name == op; }

bool NormalizesItsChannels(const GraphNode& norm, const GraphNode& layer) {
  const int64_t axis = norm.attrs.Int("axis");
  if (Is(layer, "Convolution")) return axis == 1;
  return Is(layer, "FullyConnected") && (axis == -1 || (axis == 1 && layer.attrs.Bool("flatten")));
}

GraphEntry Fold(const GraphNode& norm, const Entries& norm_inputs) {
  const GraphNode& layer = *norm_inputs[0].node;
  Entries sources = norm_inputs;
  sources[0] = layer.inputs[1];
  if (layer.inputs.size() > 2) sources.push_back(layer.inputs[2]);
  TextAttrs options{{"no_bias", layer.inputs.size() > 2 ? "False" : "True"}};
  for (const char* key : {"eps", "fix_gamma"}) {
    if (const auto value = norm.Find(key)) options[key] = *value;
  }
  const NodePtr folded = MakeNode(norm.name, "_fold_batch_norm", options, sources);
  TextAttrs text = layer.text();
  text["no_bias"] = "False";
  GraphEntry result{MakeNode(layer.name, layer.op->name, text, {layer.inputs[0], {folded, 0}, {folded, 1}})};
  CopyGuards(norm, result);
  return result;
}

}  // namespace

NodeSet FindConstants(const Graph& graph, const NameSet& parameters) {
  NodeSet constants;
  const auto is_constant = [&](const GraphEntry& input) { return constants.contains(input.node.get()); };
  for (const NodePtr& node : graph.Walk()) {
    const bool can_be_kept = node->op != nullptr && !node->op->random && !node->reads_values();
    const bool constant = node->is_variable() ? parameters.contains(node->name)
                                              : can_be_kept && std::ranges::all_of(node->Sources(), is_constant);
    if (constant) constants.insert(node.get());
  }
  return constants;
}

Graph FoldBatchNorms(const Graph& graph, const NameSet& parameters) {
  const NodeSet constants = FindConstants(graph, parameters);
  std::unordered_map<const GraphNode*, int> readers;
  for (const GraphEntry& output : graph.outputs) ++readers[output.node.get()];
  for (const NodePtr& node : graph.Walk()) {
    for (const GraphEntry& input : node->Sources()) ++readers[input.node.get()];
  }
  const auto has_constant_parameters = [&](const GraphNode& node) {
    return std::all_of(node.inputs.begin() + 1, node.inputs.end(),
                       [&](const GraphEntry& input) { return constants.contains(input.node.get()); });
  };
  return Rewrite(graph, [&](const GraphNode& node, const Entries& inputs, const Entries& shape_inputs) {
    if (!Is(node, "BatchNorm") || node.output_count() != 1 || !shape_inputs.empty()) return GraphEntry();
    const GraphNode& layer = *node.inputs[0].node;
    const bool foldable = NormalizesItsChannels(node, layer) && readers[&layer] == 1 && layer.shape_inputs.empty() &&
                          has_constant_parameters(layer) && has_constant_parameters(node);
    return foldable ? Fold(node, inputs) : GraphEntry();
  });
}

}  // namespace tn
