// MXNet's array list, as in .params files. docs/formats.md has the layout.
#pragma once

#include "core/formats/arrays/array_list.h"

namespace tn {

NamedArrays ReadParams(Input& input);
void WriteParams(Output& output, const NamedArrays& list);
// Reads only the header. It is 0 for a file of another format.
uint64_t ReadStamp(Input& input);

// One array's record, with no list around it. ReadParams takes that too.
std::string RecordOf(const NDArray& array);

}  // namespace tn
