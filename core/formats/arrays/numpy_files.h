// NumPy's .npy, which holds one array, and .npz, a zip archive of those. Nothing is ever unpickled.
#pragma once

#include "core/formats/arrays/array_list.h"

namespace tn {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

NamedArrays ReadNpy(Input& input);
void WriteNpy(Output& output, const NamedArrays& list);

// As in NumPy, arrays without names are stored as arr_0, arr_1 and so on.
NamedArrays ReadNpz(Input& input);
void WriteNpz(Output& output, const NamedArrays& list);

}  // namespace tn
