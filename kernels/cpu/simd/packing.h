// Moving float32 elements with vector instructions, on the caller's thread. Steps count elements.
#pragma once

#include <cstdint>

namespace tn::cpu {

// The floats in a line of the cache, which is a multiple of every vector's width.
inline constexpr int64_t kCacheLineFloats = 16;

inline int64_t PadToCacheLine(int64_t count) {
  return (count + kCacheLineFloats - 1) / kCacheLineFloats * kCacheLineFloats;
}

// The rows of a matrix.
template <class T>
struct Rows {
  Rows At(int64_t row, int64_t column) const { return {data + row * step + column, step}; }
  operator Rows<const T>() const { return {data, step}; }

  T* data = nullptr;
  int64_t step = 0;
};

// Each takes `rows` by `columns` elements. Packing fills the rest of each row's last line with zeros.
void PackRows(int64_t rows, int64_t columns, Rows<const float> from, Rows<float> to);
void PackTransposed(int64_t rows, int64_t columns, Rows<const float> from, Rows<float> to);
void AddTransposed(int64_t rows, int64_t columns, Rows<const float> from, Rows<float> to);

// These only move bits, so they serve every type of four bytes.
void CopyTransposed(int64_t rows, int64_t columns, Rows<const float> from, Rows<float> to);
void Repeat(const float* value, int64_t count, float* to);
void CopyReversed(const float* last, int64_t count, float* to);

}  // namespace tn::cpu
