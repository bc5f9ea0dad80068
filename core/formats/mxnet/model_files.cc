#include "core/formats/mxnet/model_files.h"

#include <zlib.h>

#include <filesystem>
#include <map>
#include <set>
#include <unordered_set>

#include "core/formats/arrays/params.h"
#include "core/formats/mxnet/symbol_json.h"
#include "core/graph/ir/control_flow.h"
#include "core/graph/ir/guards.h"
#include "core/io/output.h"
#include "core/text/json.h"
#include "core/text/json_writer.h"

namespace tn {
namespace {

// No stamp is 0, which means none. Each is even, because a file with '{' in that place would be taken for safetensors.
constexpr uint32_t kLeastStamp = 2;

uint64_t StatesStamp(uint32_t parameters_checksum) { return uint64_t{parameters_checksum} << 32 | kLeastStamp; }

// What a symbol file says of the parameters that it was saved with.
struct Manifest {
  uint32_t graph = 0;
  std::map<std::string, Shape> shapes;
};

// What a parameter file says of symbols. Either is 0 for none.
struct ParameterStamp {
  uint32_t graph;
  uint32_t replaced_graph;  // That of a file with no manifest, which could not otherwise be told from an edited copy.
};

uint32_t Extend(uint32_t checksum, std::string_view bytes) {
  return crc32_z(checksum, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

// It covers what the graph computes and for which inputs, and so neither its operators' names, which differ
// from one trace of a block to the next, nor the annotations that change no result.
uint32_t ChecksumOf(const Graph& graph) {
  std::unordered_map<const GraphNode*, uint32_t> sums;
  const auto with_entries = [&](std::string text, const Entries& entries) {
    for (const GraphEntry& entry : entries) text += Text({"\n", sums.at(entry.node.get()), ":", entry.output});
    return Extend(0, text);
  };
  for (const NodePtr& node : graph.Walk()) {
    std::string text = node->is_variable() ? node->name : Text({node->op_name(), "\n"});
    for (const auto& [key, value] : node->is_variable() ? TextAttrs() : node->text()) {
      if (!IsAnnotation(key) || key == kModeKey || key == kScalarsKey || key == kConditionsKey)
        text += Text({key, "=", value, "\n"});
    }
    text += node->Find(kGuardsKey).value_or("");  // A size that was read may have gone into a saved constant.
    if (node->control) {
      for (const Subgraph& subgraph : node->control->subgraphs) text += Text({ChecksumOf(subgraph.graph), "\n"});
    }
    sums[node.get()] = with_entries(std::move(text), node->Sources());
  }
  return std::max(with_entries("", graph.outputs) & ~1U, kLeastStamp);
}

uint32_t ChecksumOf(Input& input) {
  uint32_t checksum = 0;
  for (input.Seek(0); input.remaining() > 0;)
    checksum = Extend(checksum, input.ReadText(std::min(input.remaining(), kTransferBytes), "its contents"));
  return checksum;
}

std::string BareName(const std::string& name) {
  return name.starts_with("arg:") || name.starts_with("aux:") ? name.substr(4) : name;
}

std::string ManifestText(const Graph& graph, const NamedArrays& parameters) {
  std::map<std::string, Shape> shapes;
  for (size_t index = 0; index < parameters.names.size(); ++index) {
    const std::string name = BareName(parameters.names[index]);
    TN_REQUIRE(shapes.emplace(name, parameters.arrays[index].shape()).second, "two parameters are named '", name, "'");
  }
  const VariableNames names = graph.Names();
  for (const std::string& label : names.labels) shapes.erase(label);
  JsonWriter json;
  json.Object([&] {
    json.Key("graph").Integer(ChecksumOf(graph));
    json.Key("shapes").Object([&] {
      for (const std::string& name : names.all) {
        if (shapes.contains(name)) json.Key(name).Integers(shapes.at(name));
      }
    });
  });
  return json.text();
}

std::optional<Manifest> ReadManifest(const Input& symbol, const std::string& text) {
  if (text.empty()) return std::nullopt;
  try {
    const Json root = ParseJson(text);
    const Json* graph = root.Find("graph");
    const Json* shapes = root.Find("shapes");
    TN_REQUIRE(graph != nullptr && shapes != nullptr, "it lacks 'graph' or 'shapes'");
    Manifest manifest{static_cast<uint32_t>(ParseInteger(graph->text).value_or(0))};
    for (const Json& member : shapes->items) {
      Shape& shape = manifest.shapes[member.key];
      for (const Json& size : member.items) shape.push_back(ParseInteger(size.text).value_or(kUnknownSize));
    }
    return manifest;
  } catch (const Error& error) {
    symbol.Reject({"its manifest is corrupt: ", error.what()});
  }
}

uint32_t ReplacedGraph(const std::string& symbol_path, uint32_t new_graph) {
  try {
    Input input = Input::FromFile(symbol_path);
    const SymbolFile old = ReadSymbolFile(input);
    const uint32_t checksum = ChecksumOf(old.graph);
    return old.manifest.empty() && checksum != new_graph ? checksum : 0;
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kOutOfMemory) throw;
    return 0;  // No file is there that a loader would take.
  }
}

Parameters ByBareName(const Input& input, const NamedArrays& list) {
  if (list.names.size() != list.arrays.size()) input.Reject({"its arrays have no names, so they cannot be parameters"});
  Parameters parameters;
  for (size_t index = 0; index < list.names.size(); ++index) {
    const std::string name = BareName(list.names[index]);
    if (!parameters.emplace(name, list.arrays[index]).second)
      input.Reject({"it has two parameters named '", name, "'"});
  }
  return parameters;
}

// Describes why the parameters cannot be those of the symbol. `manifest` is null if it says nothing about them.
std::optional<std::string> FindMisfit(const SymbolFile& symbol, const Manifest* manifest, const Parameters& parameters,
                                      bool are_strangers, Weights needed) {
  const std::unordered_set<std::string> variables(symbol.variables.begin(), symbol.variables.end());
  std::vector<std::string> extra;
  for (const auto& [name, array] : parameters) {
    if (are_strangers && !variables.contains(name)) extra.push_back(name);
  }
  std::sort(extra.begin(), extra.end());

  std::vector<std::string> missing;
  if (manifest != nullptr) {
    for (const auto& [name, shape] : manifest->shapes) {
      const auto found = parameters.find(name);
      if (found == parameters.end()) {
        missing.push_back(name);
      } else if (found->second.shape() != shape) {
        return Text({"'", name, "' has shape ", found->second.shape(), ", but the model needs ", shape});
      }
    }
  }
  if (missing.empty() && (needed == Weights::kAll || !extra.empty())) {
    const Suspects suspects = !symbol.manifest.empty() ? Suspects::kNone
                              : extra.empty()          ? Suspects::kByName
                                                       : Suspects::kAll;
    missing = WeightsOf(symbol.graph, suspects);
    std::erase_if(missing, [&](const std::string& name) { return parameters.contains(name); });
  }
  std::string surplus = extra.empty() ? "" : Text({"it has ", Listed(extra), ", which the model does not"});
  if (!missing.empty()) return Text({"it lacks ", Listed(missing), extra.empty() ? "" : "; ", surplus});
  // A symbol with no manifest may have been cut out of the model that the parameters are for.
  if (manifest != nullptr && !extra.empty()) return surplus;
  return FindMisshapen(symbol.graph, parameters);
}

// The same for every way of writing one file's path. Opening the file reports a path that is wrong.
std::filesystem::path PlaceOf(const std::string& path) {
  std::error_code error;
  std::filesystem::path place = std::filesystem::absolute(path, error);
  if (!error) place = std::filesystem::weakly_canonical(place, error);
  return error ? std::filesystem::path(path) : place;
}

// Files that no input could run with must not replace those of a model that works.
void RequireFit(const Graph& graph, const ArrayFile& file) {
  Parameters parameters;
  for (size_t index = 0; index < file.contents.names.size(); ++index)
    parameters.emplace(BareName(file.contents.names[index]), file.contents.arrays[index]);
  if (const auto misfit = FindMisshapen(graph, parameters))
    Fail(ErrorCode::kInvalidArgument, {"cannot save '", file.path, "': ", *misfit});
}

}  // namespace

void SaveModel(const Graph& graph, const std::string& symbol_path, ArrayFile parameters,
               std::optional<ArrayFile> states) {
  TN_REQUIRE(parameters.contents.names.size() == parameters.contents.arrays.size(), "parameters need names");
  std::set<std::filesystem::path> places{PlaceOf(symbol_path), PlaceOf(parameters.path)};
  if (states) places.insert(PlaceOf(states->path));
  TN_REQUIRE(places.size() == (states ? 3 : 2), "each file of a model needs a path of its own");
  const std::string text = SymbolText(graph, ManifestText(graph, parameters.contents));
  RequireFit(graph, parameters);
  const uint32_t checksum = ChecksumOf(graph);
  parameters.contents.stamp = std::bit_cast<uint64_t>(ParameterStamp{checksum, ReplacedGraph(symbol_path, checksum)});

  Output symbol_output(symbol_path);
  symbol_output.WriteText(text);
  Output parameter_output(parameters.path);
  const auto write_parameters = [&] { WriteParams(parameter_output, parameters.contents); };
  // Each file is stamped with the one that follows it. So whichever prefix of them a kill leaves replaced, the last
  // new file tells that the next is old, even if that has no stamp itself.
  if (!states) {
    write_parameters();
    return Output::CommitInOrder({&parameter_output, &symbol_output});
  }
  RequireDistinctNames(states->contents);
  states->contents.stamp = StatesStamp(parameter_output.ChecksumOf(write_parameters));
  Output states_output(states->path);
  WriteParams(states_output, states->contents);
  Output::CommitInOrder({&states_output, &parameter_output, &symbol_output});
}

Model LoadModel(Input& symbol, Input& parameters, Input* states, Weights needed) {
  const SymbolFile file = ReadSymbolFile(symbol);
  const std::optional<Manifest> manifest = ReadManifest(symbol, file.manifest);
  Model model{file.graph, LoadArrays(parameters)};
  model.parameters = ByBareName(parameters, model.arrays);

  const auto stamp = std::bit_cast<ParameterStamp>(model.arrays.stamp);
  const bool saved_together = manifest && manifest->graph == stamp.graph;
  if (!saved_together || needed == Weights::kAll) {
    const Manifest* binding = manifest && !saved_together ? &*manifest : nullptr;
    if (const auto misfit = FindMisfit(file, binding, model.parameters, !saved_together, needed))
      parameters.Reject({"it does not fit ", symbol.name(), ": ", *misfit});
  }
  if (manifest ? stamp.graph != 0 && !saved_together
               : stamp.replaced_graph != 0 && stamp.replaced_graph == ChecksumOf(file.graph)) {
    parameters.Reject({"it was saved with another graph than that in ", symbol.name(),
                       ". Either saving was interrupted, or another model was saved under the same name"});
  }
  if (const uint64_t wanted = states != nullptr ? ReadStamp(*states) : 0;
      wanted != 0 && wanted != StatesStamp(ChecksumOf(parameters))) {
    states->Reject({"it was saved with other parameters than those in ", parameters.name(),
                    ". Either saving was interrupted, or they were saved again without it"});
  }
  return model;
}

}  // namespace tn
