// `Lanes<T>` lets a kernel be written once for all compute types: it is a Highway vector for float, and one value for
// double and int64_t. Both have the primitives of scalar_math.h. Highway compiles this once per instruction set.
#if defined(TENURE_KERNELS_CPU_PACK_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TENURE_KERNELS_CPU_PACK_INL_H
#undef TENURE_KERNELS_CPU_PACK_INL_H
#else
#define TENURE_KERNELS_CPU_PACK_INL_H
#endif

#include <hwy/highway.h>

#include <limits>
#include <type_traits>

#include "kernels/shared/scalar_math.h"

// For loops over arrays of vectors, and lambdas that use them, which must stay in registers.
#define TN_UNROLLED _Pragma("GCC unroll 36")
#define TN_INLINED HWY_ATTR __attribute__((always_inline))

HWY_BEFORE_NAMESPACE();
namespace tn::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using namespace scalar;

using FloatTag = hn::ScalableTag<float>;
inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

struct Pack {
  HWY_INLINE Pack(hn::Vec<FloatTag> lanes) : v(lanes) {}
  HWY_INLINE explicit Pack(double value) : v(hn::Set(FloatTag(), static_cast<float>(value))) {}
  hn::Vec<FloatTag> v;
};
using PackMask = hn::Mask<FloatTag>;

template <class T>
using Lanes = std::conditional_t<std::is_same_v<T, float>, Pack, T>;
template <class T>
inline constexpr int64_t kWidth = std::is_same_v<T, float> ? sizeof(Pack) / sizeof(float) : 1;

// `left` is the number of elements that remain in the row; lanes beyond it are not touched, and read as `fill`.
HWY_INLINE Pack Load(const float* from, int64_t left, float fill = 0) {
  if (HWY_LIKELY(left >= kWidth<float>)) return hn::LoadU(FloatTag(), from);
  return hn::LoadNOr(Pack(fill).v, FloatTag(), from, static_cast<size_t>(left));
}
HWY_INLINE void Store(Pack x, float* to, int64_t left) {
  if (HWY_LIKELY(left >= kWidth<float>)) {
    hn::StoreU(x.v, FloatTag(), to);
  } else {
    hn::StoreN(x.v, FloatTag(), to, static_cast<size_t>(left));
  }
}
template <class T>
HWY_INLINE T Load(const T* from, int64_t /*left*/, std::type_identity_t<T> /*fill*/ = 0) {
  return *from;
}
template <class T>
HWY_INLINE void Store(T x, T* to, int64_t /*left*/) {
  *to = x;
}

// Zeros beyond the first `count` lanes.
HWY_INLINE Pack FirstLanes(Pack x, int64_t count) {
  return hn::IfThenElseZero(hn::FirstN(FloatTag(), static_cast<size_t>(std::min(count, kWidth<float>))), x.v);
}
HWY_INLINE double FirstLanes(double x, int64_t /*count*/) { return x; }

// Combines the lanes, in a fixed order, with a function of two values.
template <class Combine>
HWY_INLINE float Fold(Pack x, const Combine& combine) {
  float lanes[kWidth<float>];
  Store(x, lanes, kWidth<float>);
  for (int64_t half = kWidth<float> / 2; half > 0; half /= 2) {
    for (int64_t i = 0; i < half; ++i) lanes[i] = combine(lanes[i], lanes[i + half]);
  }
  return lanes[0];
}
template <Number T, class Combine>
HWY_INLINE T Fold(T x, const Combine& /*combine*/) {
  return x;
}

// The first two leave their result in every lane. The largest and the larger may ignore a NaN.
HWY_INLINE Pack SumOfLanes(Pack x) { return hn::SumOfLanes(FloatTag(), x.v); }
HWY_INLINE Pack LargestLane(Pack x) { return hn::MaxOfLanes(FloatTag(), x.v); }
HWY_INLINE Pack Larger(Pack a, Pack b) { return hn::Max(a.v, b.v); }
HWY_INLINE double SumOfLanes(double x) { return x; }
HWY_INLINE double LargestLane(double x) { return x; }
HWY_INLINE double Larger(double a, double b) { return a < b ? b : a; }

HWY_INLINE Pack operator-(Pack x) { return hn::Neg(x.v); }
HWY_INLINE Pack operator+(Pack a, Pack b) { return hn::Add(a.v, b.v); }
HWY_INLINE Pack operator-(Pack a, Pack b) { return hn::Sub(a.v, b.v); }
HWY_INLINE Pack operator*(Pack a, Pack b) { return hn::Mul(a.v, b.v); }
HWY_INLINE Pack operator/(Pack a, Pack b) { return hn::Div(a.v, b.v); }
// With a constant, so that a formula reads the same for a vector and for a double.
HWY_INLINE Pack operator+(Pack a, double b) { return a + Pack(b); }
HWY_INLINE Pack operator*(double a, Pack b) { return Pack(a) * b; }
HWY_INLINE Pack operator-(Pack a, double b) { return a - Pack(b); }
HWY_INLINE PackMask operator==(Pack a, Pack b) { return hn::Eq(a.v, b.v); }
HWY_INLINE PackMask operator<(Pack a, Pack b) { return hn::Lt(a.v, b.v); }
HWY_INLINE PackMask operator<=(Pack a, Pack b) { return hn::Le(a.v, b.v); }
HWY_INLINE PackMask operator>(Pack a, Pack b) { return hn::Gt(a.v, b.v); }
HWY_INLINE PackMask operator>=(Pack a, Pack b) { return hn::Ge(a.v, b.v); }

// Without these, the overloads below would hide the scalar ones.
using scalar::Abs, scalar::Ceil, scalar::Divide, scalar::Floor, scalar::Maximum, scalar::Minimum, scalar::Select,
    scalar::Sqrt;

HWY_INLINE Pack Select(PackMask condition, Pack yes, Pack no) { return hn::IfThenElse(condition, yes.v, no.v); }
HWY_INLINE Pack Maximum(Pack a, Pack b) { return Select(hn::Or(a < b, hn::IsNaN(b.v)), b, a); }
HWY_INLINE Pack Minimum(Pack a, Pack b) { return Select(hn::Or(b < a, hn::IsNaN(b.v)), b, a); }
HWY_INLINE Pack Divide(Pack a, Pack b) { return a / b; }
HWY_INLINE Pack Abs(Pack x) { return hn::Abs(x.v); }
HWY_INLINE Pack Floor(Pack x) { return hn::Floor(x.v); }
HWY_INLINE Pack Ceil(Pack x) { return hn::Ceil(x.v); }
HWY_INLINE Pack Trunc(Pack x) { return hn::Trunc(x.v); }
HWY_INLINE Pack Sqrt(Pack x) { return hn::Sqrt(x.v); }

}  // namespace tn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
