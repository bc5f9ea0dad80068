#include "kernels/cpu/simd/packing.h"

#include <cstring>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/packing.cc"
#include <hwy/foreach_target.h>
#include "kernels/cpu/simd/pack-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tn::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kLanes = kWidth<float>;
using Vector = hn::Vec<FloatTag>;

void PackRowsKernel(int64_t rows, int64_t columns, Rows<const float> from, Rows<float> to) {
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t at = 0; at < PadToCacheLine(columns); at += kLanes)
      Store(at < columns ? Load(from.At(row, at).data, columns - at) : Pack(0), to.At(row, at).data, kLanes);
  }
}

// Calls put(vector, place, elements that belong there) for each vector of the result, as far as element `width`.
template <class Put>
HWY_INLINE void TransposeSquares(int64_t rows, int64_t columns, int64_t width, Rows<const float> from, Rows<float> to,
                                 const Put& put) {
  const FloatTag tag;
  const auto square = [&](int64_t row, int64_t column, int64_t height, int64_t length) TN_INLINED {
    Vector lines[kLanes];
    TN_UNROLLED for (int i = 0; i < kLanes; ++i) {
      lines[i] = i < height ? Load(from.At(row + i, column).data, length).v : hn::Zero(tag);
    }
    // As many perfect shuffles as an index has bits.
    TN_UNROLLED for (int round = 1; round < kLanes; round *= 2) {
      Vector mixed[kLanes];
      TN_UNROLLED for (int64_t i = 0; i < kLanes / 2; ++i) {
        mixed[2 * i] = hn::InterleaveWholeLower(tag, lines[i], lines[i + kLanes / 2]);
        mixed[2 * i + 1] = hn::InterleaveWholeUpper(tag, lines[i], lines[i + kLanes / 2]);
      }
      TN_UNROLLED for (int i = 0; i < kLanes; ++i) lines[i] = mixed[i];
    }
    TN_UNROLLED for (int i = 0; i < kLanes; ++i) {
      if (i < length) put(lines[i], to.At(column + i, row).data, height);
    }
  };
  for (int64_t row = 0; row < width; row += kLanes) {
    int64_t column = 0;
    for (; row + kLanes <= rows && column + kLanes <= columns; column += kLanes) square(row, column, kLanes, kLanes);
    for (; column < columns; column += kLanes) square(row, column, rows - row, columns - column);
  }
}

void PackTransposedKernel(int64_t rows, int64_t columns, Rows<const float> from, Rows<float> to) {
  TransposeSquares(rows, columns, PadToCacheLine(rows), from, to,
                   [](Pack values, float* at, int64_t) TN_INLINED { Store(values, at, kLanes); });
}

void CopyTransposedKernel(int64_t rows, int64_t columns, Rows<const float> from, Rows<float> to) {
  TransposeSquares(rows, columns, rows, from, to,
                   [](Pack values, float* at, int64_t count) TN_INLINED { Store(values, at, count); });
}

void AddTransposedKernel(int64_t rows, int64_t columns, Rows<const float> from, Rows<float> to) {
  TransposeSquares(rows, columns, rows, from, to, [](Pack values, float* at, int64_t count) TN_INLINED {
    Store(values + Load(at, count), at, count);
  });
}

void RepeatKernel(const float* value, int64_t count, float* to) {
  const Pack values = hn::Broadcast<0>(hn::BroadcastBlock<0>(Load(value, 1).v));
  for (int64_t at = 0; at < count; at += kLanes) Store(values, to + at, count - at);
}

void CopyReversedKernel(const float* last, int64_t count, float* to) {
  int64_t at = 0;
  for (; at + kLanes <= count; at += kLanes)
    Store(hn::Reverse(FloatTag(), Load(last - at - kLanes + 1, kLanes).v), to + at, kLanes);
  for (; at < count; ++at) std::memcpy(to + at, last - at, sizeof(float));
}

}  // namespace
}  // namespace tn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tn::cpu {

HWY_EXPORT(PackRowsKernel);
HWY_EXPORT(PackTransposedKernel);
HWY_EXPORT(CopyTransposedKernel);
HWY_EXPORT(AddTransposedKernel);
HWY_EXPORT(RepeatKernel);
HWY_EXPORT(CopyReversedKernel);

void PackRows(int64_t rows, int64_t columns, Rows<const float> from, Rows<float> to) {
  HWY_DYNAMIC_DISPATCH(PackRowsKernel)(rows, columns, from, to);
}

void PackTransposed(int64_t rows, int64_t columns, Rows<const float> from, Rows<float> to) {
  HWY_DYNAMIC_DISPATCH(PackTransposedKernel)(rows, columns, from, to);
}

void CopyTransposed(int64_t rows, int64_t columns, Rows<const float> from, Rows<float> to) {
  HWY_DYNAMIC_DISPATCH(CopyTransposedKernel)(rows, columns, from, to);
}

void AddTransposed(int64_t rows, int64_t columns, Rows<const float> from, Rows<float> to) {
  HWY_DYNAMIC_DISPATCH(AddTransposedKernel)(rows, columns, from, to);
}

void Repeat(const float* value, int64_t count, float* to) { HWY_DYNAMIC_DISPATCH(RepeatKernel)(value, count, to); }

void CopyReversed(const float* last, int64_t count, float* to) {
  HWY_DYNAMIC_DISPATCH(CopyReversedKernel)(last, count, to);
}

}  // namespace tn::cpu
#endif
