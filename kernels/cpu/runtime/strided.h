#pragma once

#include "kernels/shared/strided_loop.h"

namespace tn::cpu {

// Copies between two strided arrays of one shape, on all threads. Strides count elements; a source stride may be 0.
void StridedCopy(const Shape& shape, int64_t element_size, const void* from, const Ints& from_strides, void* to,
                 const Ints& to_strides);

// Turns (batch, rows, columns) into (batch, columns, rows).
void TransposeMatrices(const void* from, void* to, int64_t element_size, int64_t batch, int64_t rows, int64_t columns);

}  // namespace tn::cpu
