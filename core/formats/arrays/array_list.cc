#include "core/formats/arrays/array_list.h"

#include <unordered_set>

#include "core/formats/arrays/numpy_files.h"
#include "core/formats/arrays/params.h"
#include "core/formats/arrays/safetensors.h"
#include "core/io/input.h"
#include "core/io/output.h"

namespace tn {
namespace {

NamedArrays ReadAnyFormat(Input& input) {
  if (input.Has(kNpyMagic)) return ReadNpy(input);
  // Before the rest, because a safetensors file begins with a length, which could look like any signature.
  if (input.Has("{", 8)) return ReadSafetensors(input);
  if (input.Has("\x80")) input.Reject({"it is a Python pickle, which can run any code and so is never loaded"});
  return input.Has("PK") ? ReadNpz(input) : ReadParams(input);
}

auto WriterFor(std::string_view path) {
  if (path.ends_with(".safetensors")) return WriteSafetensors;
  if (path.ends_with(".npy")) return WriteNpy;
  return path.ends_with(".npz") ? WriteNpz : WriteParams;
}

const std::string* FindRepeated(const std::vector<std::string>& names) {
  std::unordered_set<std::string_view> seen;
  for (const std::string& name : names) {
    if (!seen.insert(name).second) return &name;
  }
  return nullptr;
}

}  // namespace

NamedArrays LoadArrays(Input& input) {
  if (input.size() == 0) input.Reject({"it is empty"});
  NamedArrays list = ReadAnyFormat(input);
  if (const std::string* name = FindRepeated(list.names)) input.Reject({"it has two arrays named '", *name, "'"});
  for (const std::string& name : list.names) {
    if (name.find('\0') != std::string::npos) input.Reject({"an array's name holds a zero byte"});
  }
  return list;
}

void RequireDistinctNames(const NamedArrays& list) {
  const std::string* repeated = FindRepeated(list.names);
  TN_REQUIRE(repeated == nullptr, "two arrays are named '", *repeated, "'");
}

void SaveArrays(const std::string& path, const NamedArrays& list) {
  RequireDistinctNames(list);
  Output output(path);
  WriterFor(path)(output, list);
  output.Commit();
}

}  // namespace tn
