#include "core/graph/ir/compose.h"

#include "core/autograd/invoke.h"
#include "core/graph/ir/guards.h"
#include "kernels/base/threads.h"

namespace tn {
namespace {

Entries PlaceInputs(const Operation& operation, const std::vector<NamedEntry>& given) {
  Entries inputs(operation.input_count());
  const bool variadic = operation.op != nullptr && operation.op->variadic();
  for (const auto& [name, entry] : given) {
    if (name.empty() || variadic) continue;
    int input = 0;
    while (input < std::ssize(inputs) && operation.InputName(input) != name) ++input;
    TN_REQUIRE(input < std::ssize(inputs), "with these attributes, it has no input named '", name, "'");
    TN_REQUIRE(!inputs[input].node, "input '", name, "' is given twice");
    inputs[input] = entry;
  }
  size_t next = 0;
  for (const auto& [name, entry] : given) {
    if (!name.empty() && !variadic) continue;
    while (next < inputs.size() && inputs[next].node) ++next;
    if (next == inputs.size()) inputs.emplace_back();
    inputs[next] = entry;
  }
  return inputs;
}

}  // namespace

NodePtr Compose(std::string_view op, const std::string& name, TextAttrs text, const std::vector<NamedEntry>& inputs,
                Entries shape_inputs) {
  try {
    Operation operation(op, text);
    Entries entries = PlaceInputs(operation, inputs);
    for (int input = 0; input < std::ssize(entries); ++input) {
      if (!entries[input].node) entries[input].node = MakeVariable(Text({name, "_", operation.InputName(input)}), text);
    }
    return std::make_shared<GraphNode>(name, std::move(operation), std::move(text), std::move(entries),
                                       std::move(shape_inputs));
  } catch (const Error& error) {
    RethrowFor(Text({op, " '", name, "'"}), {}, error);
  }
}

std::string AutomaticName(std::string_view op) {
  static ForkSafeMutex& mutex = *new ForkSafeMutex;
  static auto& counts = *new std::unordered_map<std::string, int64_t>;
  const std::string name = LowerCase(op);
  const std::scoped_lock lock(mutex);
  return Text({name, counts[name]++});
}

Graph Rewrite(const Graph& graph, NodeReplacer replace) {
  std::unordered_map<const GraphNode*, GraphEntry> replaced;
  const auto translate = [&](Entries entries) {
    for (GraphEntry& entry : entries) {
      const auto found = replaced.find(entry.node.get());
      if (found != replaced.end()) entry = {found->second.node, found->second.output + entry.output};
    }
    return entries;
  };
  for (const NodePtr& node : graph.InProgramOrder()) {
    Entries inputs = translate(node->inputs);
    Entries shapes = translate(node->shape_inputs);
    GraphEntry entry = replace(*node, inputs, shapes);
    if (!entry.node && (inputs != node->inputs || shapes != node->shape_inputs))
      entry.node = std::make_shared<GraphNode>(node->name, *node, node->text(), std::move(inputs), std::move(shapes));
    if (entry.node) replaced.emplace(node.get(), std::move(entry));
  }
  return {translate(graph.outputs)};
}

Graph Substitute(const Graph& graph, const Replacements& replacements) {
  Replacements unused = replacements;
  Graph result = Rewrite(graph, [&](const GraphNode& node, const Entries& inputs, const Entries& shapes) {
    if (!node.is_variable())
      return GraphEntry{std::make_shared<GraphNode>(node.name, node, node.text(), inputs, shapes)};
    const auto found = replacements.find(node.name);
    if (found == replacements.end()) return GraphEntry();
    unused.erase(node.name);
    CopyGuards(node, found->second);
    return found->second;
  });
  TN_REQUIRE(unused.empty(), "the graph has no variable named '", unused.begin()->first, "'; it has ",
             Listed(graph.Names().all));
  return result;
}

Graph Rename(const Graph& graph, const std::string& name) {
  const GraphNode* node = graph.SoleNode();
  TN_REQUIRE(node != nullptr, "a group cannot be given a name");
  const auto renamed = std::make_shared<GraphNode>(name, *node, node->text(), node->inputs, node->shape_inputs);
  Graph result = graph;
  for (GraphEntry& output : result.outputs) output.node = renamed;
  return result;
}

}  // namespace tn
