#include "kernels/cpu/runtime/strided.h"

#include <cstring>

#include "kernels/cpu/runtime/thread_pool.h"
#include "kernels/cpu/simd/packing.h"

namespace tn::cpu {
namespace {

constexpr int kFrom = 0;
constexpr int kTo = 1;
constexpr int64_t kTile = 64;
constexpr int64_t kShortRow = 8;
constexpr int64_t kLongRow = 256;

// Elements are moved as unsigned integers of their size, whatever their type.
template <class T>
struct [[gnu::may_alias]] Raw {
  T bits;
};

// to[i * to_stride + j] = from[j * from_stride + i]
template <class T>
void TransposeTile(const T* from, int64_t from_stride, T* to, int64_t to_stride, int64_t rows, int64_t columns) {
  if (sizeof(T) == sizeof(float) && std::min(rows, columns) >= 3) {
    return CopyTransposed(columns, rows, {reinterpret_cast<const float*>(from), from_stride},
                          {reinterpret_cast<float*>(to), to_stride});
  }
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < columns; ++j) to[i * to_stride + j] = from[j * from_stride + i];
  }
}

// The source is contiguous along `axis` and the target along the last one, so copy in tiles that stay in cache.
template <class T>
void CopyTiles(const StridedLoop& loop, int axis, const T* from, T* to) {
  const int last = loop.shape().rank() - 1;
  const int64_t rows = loop.shape()[axis];
  const int64_t columns = loop.shape()[last];
  const Shape tiles = loop.shape().With(axis, CeilDiv(rows, kTile)).With(last, CeilDiv(columns, kTile));
  ParallelFor(tiles.elements(), std::min(rows, kTile) * std::min(columns, kTile), [&](int64_t begin, int64_t end) {
    for (int64_t tile = begin; tile < end; ++tile) {
      StridedLoop::Offsets offsets{};
      int64_t tile_rows = 0;
      int64_t tile_columns = 0;
      int64_t rest = tile;
      for (int a = last; a >= 0; rest /= tiles[a--]) {
        const int64_t index = rest % tiles[a] * (a == axis || a == last ? kTile : 1);
        if (a == axis) tile_rows = std::min(kTile, rows - index);
        if (a == last) tile_columns = std::min(kTile, columns - index);
        offsets[kFrom] += index * loop.stride(a, kFrom);
        offsets[kTo] += index * loop.stride(a, kTo);
      }
      TransposeTile(from + offsets[kFrom], loop.row_stride(kFrom), to + offsets[kTo], loop.stride(axis, kTo), tile_rows,
                    tile_columns);
    }
  });
}

template <class T>
[[gnu::always_inline]] inline void CopyRow(const Raw<T>* in, int64_t in_step, Raw<T>* out, int64_t out_step,
                                           int64_t length) {
  if (out_step == 1 && in_step == 1) {
    std::memcpy(out, in, length * sizeof(T));
  } else if (out_step == 1 && sizeof(T) == sizeof(float) && (in_step == 0 || in_step == -1) &&
             length >= kCacheLineFloats) {
    (in_step == 0 ? Repeat : CopyReversed)(reinterpret_cast<const float*>(in), length, reinterpret_cast<float*>(out));
  } else if (out_step == 1 && in_step == 0) {
    std::fill_n(out, length, Raw<T>(*in));
  } else if (out_step == -1 && in_step == 1 && sizeof(T) == sizeof(float)) {
    CopyReversed(reinterpret_cast<const float*>(in + length - 1), length, reinterpret_cast<float*>(out - length + 1));
  } else {
    for (int64_t i = 0; i < length; ++i) out[i * out_step] = in[i * in_step];
  }
}

template <class T>
void CopyElements(const StridedLoop& loop, const void* source, void* target) {
  const auto* from = static_cast<const Raw<T>*>(source);
  auto* to = static_cast<Raw<T>*>(target);
  const int64_t from_step = loop.row_stride(kFrom);
  const int64_t to_step = loop.row_stride(kTo);
  for (int axis = 0; axis + 1 < loop.shape().rank() && from_step > 1 && to_step == 1; ++axis) {
    if (loop.stride(axis, kFrom) == 1) return CopyTiles(loop, axis, from, to);
  }
  const int last = loop.shape().rank() - 1;
  const int64_t length = loop.shape()[last];
  if (last == 0 || length > kLongRow) {
    return ParallelFor(loop.shape().elements(), 1, [&](int64_t begin, int64_t end) {
      loop.ForRows(begin, end, [=](int64_t, const StridedLoop::Offsets& offsets, int64_t count) {
        CopyRow(from + offsets[kFrom], from_step, to + offsets[kTo], to_step, count);
      });
    });
  }
  // Short rows are taken many at a time, and the shortest of all column by column.
  const StridedLoop outer = loop.WithoutLastAxis();
  const int64_t from_spacing = outer.row_stride(kFrom);
  const int64_t to_spacing = outer.row_stride(kTo);
  ParallelFor(outer.shape().elements(), length, [&](int64_t begin, int64_t end) {
    outer.ForRows(begin, end, [=](int64_t, const StridedLoop::Offsets& offsets, int64_t rows) {
      const Raw<T>* in = from + offsets[kFrom];
      Raw<T>* out = to + offsets[kTo];
      for (int64_t row = 0; length >= kShortRow && row < rows; ++row)
        CopyRow(in + row * from_spacing, from_step, out + row * to_spacing, to_step, length);
      for (int64_t row = 0; length < kShortRow && row < rows; row += kLongRow) {
        for (int64_t i = 0; i < length; ++i) {
          CopyRow(in + row * from_spacing + i * from_step, from_spacing, out + row * to_spacing + i * to_step,
                  to_spacing, std::min(kLongRow, rows - row));
        }
      }
    });
  });
}

}  // namespace

void StridedCopy(const Shape& shape, int64_t element_size, const void* from, const Ints& from_strides, void* to,
                 const Ints& to_strides) {
  if (shape.elements() == 0) return;
  const StridedLoop loop(shape, std::array{from_strides, to_strides});
  switch (element_size) {
    case 1:
      return CopyElements<uint8_t>(loop, from, to);
    case 2:
      return CopyElements<uint16_t>(loop, from, to);
    case 4:
      return CopyElements<uint32_t>(loop, from, to);
    default:
      return CopyElements<uint64_t>(loop, from, to);
  }
}

void TransposeMatrices(const void* from, void* to, int64_t element_size, int64_t batch, int64_t rows, int64_t columns) {
  StridedCopy({batch, columns, rows}, element_size, from, {rows * columns, 1, columns}, to, {rows * columns, rows, 1});
}

}  // namespace tn::cpu
