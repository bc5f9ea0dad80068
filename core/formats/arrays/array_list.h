#pragma once

#include <string>
#include <vector>

#include "core/ndarray/ndarray.h"

namespace tn {

// The contents of a file of arrays. `names` is empty, or has one distinct name for each array.
struct NamedArrays {
  std::vector<NDArray> arrays;
  std::vector<std::string> names;
  std::vector<Claim> claims;  // For a list that has a handle.
  // Only MXNet's format has these.
  uint64_t stamp = 0;         // Ties the file to another of its model; see model_files.h.
  bool numpy_shapes = false;  // For saving: write the records that MXNet reads in NumPy's mode.
};

class Input;
class Output;

// Tells the format by the contents.
NamedArrays LoadArrays(Input& input);
void RequireDistinctNames(const NamedArrays& list);
// Chooses the format by the ending: .safetensors, .npy, .npz, or else MXNet's.
void SaveArrays(const std::string& path, const NamedArrays& list);

}  // namespace tn
