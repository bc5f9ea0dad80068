// Reads and writes arrays of any type in small pieces of a compute type, so that a kernel needs no converted copy.
#pragma once

#include "kernels/cpu/runtime/call.h"
#include "kernels/cpu/runtime/convert.h"

namespace tn::cpu {

// The most elements in a piece. A few pieces fit on the stack and in the first-level cache.
inline constexpr int64_t kPiece = 512;

// An array's elements in their own type.
struct StoredElements {
  static StoredElements OfInput(Call& call, int index) { return {call.ReadBytes(index), call.input(index).dtype}; }
  template <class T>
  static StoredElements Of(const T* values) {
    return {reinterpret_cast<const std::byte*>(values), kDTypeOf<T>};
  }

  const std::byte* data;
  DType dtype;
};

// Each thread needs its own.
template <class T>
class PieceReader {
 public:
  explicit PieceReader(StoredElements source) : source_(source) {}

  // The result lasts until the next call. Only elements that need no conversion may be more than a piece.
  const T* Read(int64_t position, int64_t count) {
    if (source_.dtype == kDTypeOf<T>) return reinterpret_cast<const T*>(source_.data) + position;
    ConvertRow(source_.data + position * SizeOf(source_.dtype), source_.dtype, buffer_, kDTypeOf<T>, count);
    return buffer_;
  }

  // Calls visit(position, values, count) for consecutive pieces that cover [begin, end).
  template <class Visitor>
  void ForEach(int64_t begin, int64_t end, const Visitor& visit) {
    for (; begin < end; begin += kPiece) {
      const int64_t count = std::min(kPiece, end - begin);
      visit(begin, Read(begin, count), count);
    }
  }

 private:
  StoredElements source_;
  alignas(64) T buffer_[kPiece];
};

// Threads may share one, if they write different elements.
class PieceWriter {
 public:
  PieceWriter(Call& call, int index) : data_(call.WriteBytes(index)), dtype_(call.output(index).dtype) {}

  template <class T>
  void Write(int64_t position, const T* values, int64_t count) const {
    ConvertRow(values, kDTypeOf<T>, data_ + position * SizeOf(dtype_), dtype_, count);
  }

  // To every `stride`-th element.
  template <class T>
  void WriteStrided(int64_t position, int64_t stride, const T* values, int64_t count) const {
    if (stride == 1) return Write(position, values, count);
    for (int64_t i = 0; i < count; ++i) Write(position + i * stride, values + i, 1);
  }

 private:
  std::byte* data_;
  DType dtype_;
};

}  // namespace tn::cpu
