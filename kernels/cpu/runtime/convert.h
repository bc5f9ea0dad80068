#pragma once

#include <cstdint>

#include "kernels/api/attrs.h"
#include "kernels/base/dtype.h"

namespace tn::cpu {

// Converts `count` elements on the calling thread. Floats truncate towards zero and NaN becomes 0; integers wrap.
void ConvertRow(const void* from, DType from_type, void* to, DType to_type, int64_t count);

// The same, on all threads. Equal types are copied.
void Convert(const void* from, DType from_type, void* to, DType to_type, int64_t count);

// Stores a number attribute as one element of `to_type`.
void ConvertScalar(const AttrValue& number, void* to, DType to_type);

// For ConvertRow: converts as many leading elements as vector instructions can, and returns their number.
int64_t ConvertSome(const void* from, DType from_type, void* to, DType to_type, int64_t count);

}  // namespace tn::cpu
