#include "core/formats/mxnet/symbol_json.h"

#include <set>
#include <unordered_map>

#include "core/graph/ir/control_flow.h"
#include "core/graph/ir/guards.h"
#include "core/ops/registry.h"
#include "core/text/json.h"
#include "core/text/json_writer.h"

namespace tn {
namespace {

constexpr int64_t kVersionOfUnmarkedFiles = 800;
constexpr int64_t kFirstWithAuxiliaryInputs = 900;
constexpr int64_t kFirstWithNegativeArgAxis = 905;
constexpr int64_t kVersionWritten = 10901;

constexpr const char* kManifestKey = "tenure_manifest";

// Shape inputs stand in a node's "control_deps", which MXNet keeps but which name only nodes. This has their outputs.
constexpr const char* kShapeInputsKey = "__shape_inputs__";

constexpr int64_t kSpareOutputs = 1 << 16;

[[noreturn]] void Malformed(std::initializer_list<Piece> cause) { Fail(ErrorCode::kBadFile, cause); }

const Json& Member(const Json& object, const char* name, Json::Kind kind) {
  const Json* member = object.Find(name);
  if (member == nullptr || member->kind != kind) Malformed({"'", name, "' is missing, or of the wrong type"});
  return *member;
}

// An attribute of the whole graph, which stands as [type, value]. It is empty if there is none.
std::string GraphAttribute(const Json& root, const char* key) {
  const Json* attrs = root.Find("attrs");
  const Json* pair = attrs != nullptr ? attrs->Find(key) : nullptr;
  return pair != nullptr && pair->items.size() == 2 ? pair->items[1].text : "";
}

int64_t VersionOf(const Json& root) {
  return ParseInteger(GraphAttribute(root, "mxnet_version")).value_or(kVersionOfUnmarkedFiles);
}

// The attributes of a node, from wherever its vintage has them. Later members take precedence.
std::vector<const Json*> AttributeObjects(const Json& node) {
  std::vector<const Json*> objects;
  for (const char* key : {"param", "attr", "attrs"}) {
    if (node.Find(key) != nullptr) objects.push_back(&Member(node, key, Json::Kind::kObject));
  }
  return objects;
}

void FindUnknownOperators(const Json& graph, std::set<std::string>& unknown) {
  for (const Json& node : Member(graph, "nodes", Json::Kind::kArray).items) {
    const Json* op = node.Find("op");
    if (op == nullptr || op->kind != Json::Kind::kString || op->text == "null") continue;
    if (ControlFlow::KindNamed(op->text)) {
      for (const Json& subgraph : Member(node, "subgraphs", Json::Kind::kArray).items)
        FindUnknownOperators(subgraph, unknown);
      continue;
    }
    if (op->text != kCustomOpName && !HasOp(op->text)) unknown.insert(op->text);
    for (const Json* attrs : op->text == kCustomOpName ? AttributeObjects(node) : std::vector<const Json*>()) {
      const Json* type = attrs->Find(kCustomTypeKey);
      if (type != nullptr && !HasCustom(type->text))
        unknown.insert("Custom '" + type->text + "' (which must be registered first)");
    }
  }
}

void RequireKnownOperators(const Json& graph) {
  std::set<std::string> unknown;
  FindUnknownOperators(graph, unknown);
  std::string list;
  for (const std::string& name : unknown) AppendItem(list, {name});
  if (!list.empty()) Fail(ErrorCode::kNotSupported, {"it uses operators that are not supported: ", list});
}

// Old files put an input's annotation on its operator, as in weight_lr_mult. Returns the two halves of such a key.
std::optional<std::pair<std::string_view, std::string_view>> SplitInputAnnotation(std::string_view key) {
  for (const std::string_view name : kBareAnnotations) {
    if (key.size() > name.size() + 1 && key.ends_with(name))
      return std::pair(key.substr(0, key.size() - name.size() - 1), name);
  }
  return std::nullopt;
}

void RequireText(const std::string& text) {
  if (text.find('\0') != std::string::npos) Malformed({"a name or an attribute holds a zero byte"});
}

class SymbolReader {
 public:
  // `outputs_left`, which all subgraphs share, keeps the memory for inference in proportion to the file.
  SymbolReader(const Json& root, int64_t version, int64_t& outputs_left)
      : root_(root), version_(version), outputs_left_(outputs_left) {}

  SymbolFile Read() {
    for (const Json& node : Member(root_, "nodes", Json::Kind::kArray).items) {
      try {
        nodes_.push_back(ReadNode(node));
        GuardsOf(*nodes_.back());  // Guards that cannot be read are an error now, rather than at the first run.
        outputs_left_ -= nodes_.back()->output_count();
        TN_REQUIRE(outputs_left_ >= 0, "a file of this size cannot have so many outputs");
      } catch (const Error& error) {
        if (error.code() == ErrorCode::kCallback) throw;
        const Json* name = node.Find("name");
        Malformed({"node ", nodes_.size(), name != nullptr ? " ('" + name->text + "')" : "", ": ", error.what()});
      }
    }
    Graph graph{ReadEntries(Member(root_, "heads", Json::Kind::kArray))};
    if (graph.outputs.empty()) Malformed({"the graph has no outputs"});
    std::vector<std::string> variables = graph.Names().all;  // With those that upgrading has added.
    for (const NodePtr& node : nodes_) {
      if (node->is_variable()) variables.push_back(node->name);
    }
    return {std::move(graph), std::move(variables), GraphAttribute(root_, kManifestKey)};
  }

 private:
  std::vector<GraphEntry> ReadEntries(const Json& list) const {
    std::vector<GraphEntry> entries;
    for (const Json& entry : list.items) {
      const auto number = [&](size_t at) {
        return at < entry.items.size() ? ParseInteger(entry.items[at].text) : std::nullopt;
      };
      const auto node = number(0);
      const auto output = number(1);
      if (!node || !output) Malformed({"an entry is not of the form [node, output]"});
      entries.push_back(EntryAt(*node, *output));
    }
    return entries;
  }

  // An entry may refer only to a node that has been read, which also rules out cycles.
  GraphEntry EntryAt(int64_t node, int64_t output) const {
    if (node < 0 || node >= std::ssize(nodes_))
      Malformed({"an entry refers to node ", node, ", which does not come before it: the graph is cyclic or dangling"});
    if (output < 0 || output >= nodes_[node]->output_count()) Malformed({"node ", node, " has no output ", output});
    return {nodes_[node], static_cast<int>(output)};
  }

  Entries TakeShapeInputs(const Json& node, TextAttrs& text) const {
    const auto annotation = text.extract(kShapeInputsKey);
    if (annotation.empty()) return {};
    const Ints outputs = ParseAttr({kShapeInputsKey, AttrType::kInts, "()", ""}, annotation.mapped()).ints;
    const std::vector<Json>& nodes = Member(node, "control_deps", Json::Kind::kArray).items;
    if (outputs.size() != std::ssize(nodes)) Malformed({kShapeInputsKey, " and control_deps differ in length"});
    Entries entries;
    for (const int64_t output : outputs)
      entries.push_back(EntryAt(ParseInteger(nodes[entries.size()].text).value_or(-1), output));
    return entries;
  }

  NodePtr ReadControlFlow(const Json& node, ControlFlow::Kind kind, const std::string& name, TextAttrs text,
                          Entries inputs) const {
    std::vector<Graph> graphs;
    for (const Json& subgraph : Member(node, "subgraphs", Json::Kind::kArray).items)
      graphs.push_back(SymbolReader(subgraph, version_, outputs_left_).Read().graph);
    Operation operation(std::make_shared<ControlFlow>(kind, text, std::move(graphs)), text);
    return std::make_shared<GraphNode>(name, std::move(operation), std::move(text), std::move(inputs));
  }

  NodePtr ReadNode(const Json& node) const {
    const std::string& name = Member(node, "name", Json::Kind::kString).text;
    const std::string& op = Member(node, "op", Json::Kind::kString).text;
    RequireText(name);
    const bool is_variable = op == "null";
    const std::optional<ControlFlow::Kind> flow = ControlFlow::KindNamed(op);
    TextAttrs text;
    TextAttrs for_inputs;
    for (const Json* attrs : AttributeObjects(node)) {
      // Beside a `param`, `attr` holds only the user's own notes; and MXNet lets an operator without attributes have
      // any.
      const bool are_notes =
          !is_variable && !flow && op != kCustomOpName &&
          ((attrs->key == "attr" && node.Find("param") != nullptr) || FindOp(op).attrs.defs().empty());
      for (const Json& attr : attrs->items) {
        RequireText(attr.key + attr.text);
        const std::string key = FullKey(attr.key);
        if (!is_variable && !IsAnnotation(key) && SplitInputAnnotation(key)) {
          for_inputs[key] = attr.text;
        } else if (!are_notes || IsAnnotation(key)) {
          text[key] = attr.text;
        }
      }
    }
    if (is_variable) return MakeVariable(name, std::move(text));

    Entries inputs = ReadEntries(Member(node, "inputs", Json::Kind::kArray));
    if (flow) return ReadControlFlow(node, *flow, name, std::move(text), std::move(inputs));
    Upgrade(name, op, text, inputs);
    Entries shape_inputs = TakeShapeInputs(node, text);
    NodePtr result = MakeNode(name, op, std::move(text), std::move(inputs), std::move(shape_inputs));
    for (const auto& [key, value] : for_inputs) AnnotateInput(*result, key, value);
    return result;
  }

  void Upgrade(const std::string& name, const std::string& op, TextAttrs& text, Entries& inputs) const {
    if (version_ < kFirstWithNegativeArgAxis && (op == "argmax" || op == "argmin") && text.contains("axis") &&
        text["axis"] == "-1") {
      text.erase("axis");  // It meant the flattened array.
    }
    if (version_ >= kFirstWithAuxiliaryInputs) return;
    const Operation operation(op, text);
    while (std::ssize(inputs) < operation.input_count() && operation.IsAuxiliary(static_cast<int>(inputs.size()))) {
      inputs.push_back({MakeVariable(Text({name, "_", operation.InputName(static_cast<int>(inputs.size()))}))});
    }
  }

  static void AnnotateInput(const GraphNode& node, const std::string& key, const std::string& value) {
    const auto halves = SplitInputAnnotation(key);
    for (int input = 0; halves && input < node.input_count(); ++input) {
      const GraphNode& source = *node.inputs[input].node;
      if (node.InputName(input) == halves->first && source.is_variable())
        source.Annotate(FullKey(halves->second), value);
    }
  }

  const Json& root_;
  int64_t version_;
  int64_t& outputs_left_;
  Nodes nodes_;
};

class SymbolWriter {
 public:
  explicit SymbolWriter(const Graph& graph) : graph_(graph) {
    std::unordered_map<std::string_view, int64_t> variable_numbers;
    for (const NodePtr& node : graph.Walk()) {
      const int64_t next = std::ssize(nodes_);
      const int64_t number = node->is_variable() ? variable_numbers.try_emplace(node->name, next).first->second : next;
      numbers_[node.get()] = number;
      if (number != next) continue;
      nodes_.push_back(node.get());
      if (node->is_variable()) variables_.push_back(number);
      first_outputs_.push_back(first_outputs_.back() + node->output_count());
    }
  }

  // One node on each line, so that two files can be compared.
  std::string Write(std::string_view manifest) const {
    std::string nodes;
    for (const GraphNode* node : nodes_)
      nodes += (nodes.empty() ? "\n    " : ",\n    ") + Format([&](JsonWriter& json) { WriteNode(json, *node); });
    const std::string quoted = Format([&](JsonWriter& json) { json.String(manifest); });
    const std::string more = manifest.empty() ? "" : Text({", \"", kManifestKey, "\": [\"str\", ", quoted, "]"});
    return Text({"{\n  \"nodes\": [", nodes,
                 "\n  ],\n  \"arg_nodes\": ", Format([&](JsonWriter& json) { json.Integers(variables_); }),
                 ",\n  \"node_row_ptr\": ", Format([&](JsonWriter& json) { json.Integers(first_outputs_); }),
                 ",\n  \"heads\": ", Format([&](JsonWriter& json) { WriteEntries(json, graph_.outputs); }),
                 ",\n  \"attrs\": {\"mxnet_version\": [\"int\", ", kVersionWritten, "]", more, "}\n}\n"});
  }

 private:
  static std::string Format(FunctionRef<void(JsonWriter&)> write) {
    JsonWriter json;
    write(json);
    return json.text();
  }

  void WriteEntries(JsonWriter& json, const Entries& entries) const {
    json.Array([&] {
      for (const GraphEntry& entry : entries) json.Integers({numbers_.at(entry.node.get()), entry.output, 0});
    });
  }

  void WriteAsSubgraph(JsonWriter& json) const {
    json.Object([&] {
      json.Key("nodes").Array([&] {
        for (const GraphNode* node : nodes_) WriteNode(json, *node);
      });
      json.Key("arg_nodes").Integers(variables_);
      json.Key("node_row_ptr").Integers(first_outputs_);
      WriteEntries(json.Key("heads"), graph_.outputs);
    });
  }

  void WriteNode(JsonWriter& json, const GraphNode& node) const {
    TextAttrs text = node.text();
    Ints shape_nodes;
    Ints shape_outputs;
    for (const GraphEntry& entry : node.shape_inputs) {
      shape_nodes.push_back(numbers_.at(entry.node.get()));
      shape_outputs.push_back(entry.output);
    }
    if (!shape_nodes.empty()) text[kShapeInputsKey] = Text({shape_outputs});
    if (node.custom && !text.contains(kCustomTypeKey)) {
      Fail(ErrorCode::kNotSupported,
           {node.Describe(), " cannot be saved, because it is not a registered custom operator"});
    }
    json.Object([&] {
      json.Key("op").String(node.op_name());
      json.Key("name").String(node.name);
      if (!text.empty()) {
        json.Key("attrs").Object([&] {
          for (const auto& [key, value] : text) json.Key(key).String(value);
        });
      }
      WriteEntries(json.Key("inputs"), node.inputs);
      if (!shape_nodes.empty()) json.Key("control_deps").Integers(shape_nodes);
      if (!node.control) return;
      json.Key("subgraphs").Array([&] {
        for (const Subgraph& subgraph : node.control->subgraphs) SymbolWriter(subgraph.graph).WriteAsSubgraph(json);
      });
    });
  }

  const Graph& graph_;
  std::vector<const GraphNode*> nodes_;  // Variables of one name are one node.
  Ints variables_;
  Ints first_outputs_{0};
  std::unordered_map<const GraphNode*, int64_t> numbers_;
};

}  // namespace

SymbolFile ReadSymbolFile(Input& input) {
  const std::string text = input.ReadText(input.remaining(), "the graph");
  try {
    const Json root = ParseJson(text);
    RequireKnownOperators(root);
    int64_t outputs_left = input.size() + kSpareOutputs;
    return SymbolReader(root, VersionOf(root), outputs_left).Read();
  } catch (const Error& error) {
    input.Reject({error.what()}, error.code());
  }
}

std::string SymbolText(const Graph& graph, std::string_view manifest) { return SymbolWriter(graph).Write(manifest); }

}  // namespace tn
