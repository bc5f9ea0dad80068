// Reads and writes an array of any type one tile at a time, in a compute type. Unlike a piece, a tile is large enough
// for all threads to work on. The array is seen as a table, whose rows have `width` elements.
#pragma once

#include <array>
#include <utility>

#include "kernels/cpu/runtime/call.h"
#include "kernels/cpu/runtime/convert.h"
#include "kernels/cpu/runtime/grid.h"
#include "kernels/cpu/runtime/thread_pool.h"

namespace tn::cpu {

// A kernel sees a tile's rows without gaps. So in an array that needs no conversion, a tile must have whole rows.
struct Tile {
  int64_t elements() const { return rows.size() * columns.size(); }
  int64_t StartIn(int64_t width) const { return rows.begin * width + columns.begin; }

  // Calls visit(position in the table, position in the tile, count) for runs that cover the tile, on all threads.
  template <class Visitor>
  void ForEachRun(int64_t width, const Visitor& visit) const {
    const int64_t start = StartIn(width);
    const int64_t length = columns.size();
    if (length == width)
      return ParallelFor(elements(), 1, [&](int64_t begin, int64_t end) { visit(start + begin, begin, end - begin); });
    ParallelFor(rows.size(), length, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) visit(start + row * width, row * length, length);
    });
  }

  Span rows;
  Span columns;
};

template <class T>
class TileReader {
 public:
  // For an optional input that is absent. Each of its tiles is null.
  TileReader() = default;
  // No tile has more than `most` elements.
  TileReader(Call& call, int index, int64_t width, int64_t most, Layout layout = {})
      : dtype_(call.input(index).dtype),
        data_(call.Read(index, dtype_, layout)),
        width_(width),
        buffer_(dtype_ == kDTypeOf<T> ? nullptr : call.Scratch<T>(most)) {}

  // The result lasts until another tile is read.
  const T* Read(Tile tile) {
    if (data_ == nullptr) return nullptr;
    if (dtype_ == kDTypeOf<T>) return reinterpret_cast<const T*>(data_) + tile.StartIn(width_);
    const std::array wanted{tile.rows.begin, tile.rows.end, tile.columns.begin, tile.columns.end};
    if (std::exchange(held_, wanted) == wanted) return buffer_;
    tile.ForEachRun(width_, [&](int64_t stored, int64_t own, int64_t count) {
      ConvertRow(data_ + stored * SizeOf(dtype_), dtype_, buffer_ + own, kDTypeOf<T>, count);
    });
    return buffer_;
  }

 private:
  DType dtype_{};
  const std::byte* data_ = nullptr;
  int64_t width_ = 0;
  T* buffer_ = nullptr;
  std::array<int64_t, 4> held_{};
};

template <class T>
class TileWriter {
 public:
  // No tile has more than `most` elements.
  TileWriter(Call& call, int index, int64_t width, int64_t most, Layout layout = {}, InPlace in_place = InPlace::kNo)
      : dtype_(call.output(index).dtype),
        data_(call.Write(index, dtype_, layout, in_place)),
        width_(width),
        buffer_(dtype_ == kDTypeOf<T> ? nullptr : call.Scratch<T>(most)) {}

  // The kernel writes a tile there, and then calls Store.
  T* RoomFor(Tile tile) const {
    return dtype_ == kDTypeOf<T> ? reinterpret_cast<T*>(data_) + tile.StartIn(width_) : buffer_;
  }

  void Store(Tile tile) const {
    if (dtype_ == kDTypeOf<T>) return;
    tile.ForEachRun(width_, [&](int64_t stored, int64_t own, int64_t count) {
      ConvertRow(buffer_ + own, kDTypeOf<T>, data_ + stored * SizeOf(dtype_), dtype_, count);
    });
  }

 private:
  DType dtype_;
  std::byte* data_;
  int64_t width_;
  T* buffer_;
};

}  // namespace tn::cpu
