#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "core/ndarray/ndarray.h"

namespace tn {

// The contents of a file of arrays. `names` is empty, or has one distinct name for each array.
struct NamedArrays {
  std::vector<NDArray> arrays;
  std::vector<std::string> names;
  std::vector<Claim> claims;  // For a list that has a handle.
};

class Input;
class Output;

// Tells the format by the contents.
NamedArrays LoadArrays(Input& input);
// The same, as a model's parameters, with `arg:` and `aux:` taken off their names.
std::unordered_map<std::string, NDArray> ReadParameters(Input& input);
// Chooses the format by the ending: .safetensors, .npy, .npz, or else MXNet's.
void SaveArrays(const std::string& path, const NamedArrays& list);

}  // namespace tn
