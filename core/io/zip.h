// As much of the zip format as .npz needs: stored and deflated members, with 64-bit sizes.
#pragma once

#include <string>
#include <vector>

#include "core/io/input.h"
#include "kernels/base/function_ref.h"

namespace tn {

class Output;

// Calls visit(name, contents) for each member, after checking its checksum.
void ReadZip(Input& input, FunctionRef<void(std::string_view, Input&)> visit);

// `write_member(i)` writes the contents of member i to `output`. They are stored uncompressed.
void WriteZip(Output& output, const std::vector<std::string>& names, FunctionRef<void(size_t)> write_member);

}  // namespace tn
