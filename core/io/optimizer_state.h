// The state of an Optimizer as a file of arrays. docs/formats.md has the layout.
#pragma once

#include <string>

namespace tn {

class Input;
class Optimizer;

void SaveOptimizerState(const std::string& path, Optimizer& optimizer);
// If the file does not fit, nothing changes.
void LoadOptimizerState(Input& input, Optimizer& optimizer);

}  // namespace tn
