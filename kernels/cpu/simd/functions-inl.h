// The transcendental functions of scalar_math.h, for vectors. The coefficients are minimax fits.
#if defined(TENURE_KERNELS_CPU_FUNCTIONS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TENURE_KERNELS_CPU_FUNCTIONS_INL_H
#undef TENURE_KERNELS_CPU_FUNCTIONS_INL_H
#else
#define TENURE_KERNELS_CPU_FUNCTIONS_INL_H
#endif

#include <hwy/contrib/math/math-inl.h>

#include <numbers>

#include "kernels/cpu/simd/pack-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tn::cpu::HWY_NAMESPACE {

// Without these, the overloads below would hide the scalar ones.
using scalar::Cos, scalar::Exp, scalar::Log, scalar::Sin, scalar::Tanh;

inline constexpr float kSmallest = std::numeric_limits<float>::min();
inline constexpr float kLargest = std::numeric_limits<float>::max();

template <float (*kFunction)(float)>
HWY_NOINLINE Pack EachLane(Pack x) {
  float lanes[kWidth<float>];
  Store(x, lanes, kWidth<float>);
  for (float& lane : lanes) lane = kFunction(lane);
  return Load(lanes, kWidth<float>);
}

template <float (*kFunction)(float, float)>
HWY_NOINLINE Pack EachLane(Pack x, Pack y) {
  float first[kWidth<float>];
  float second[kWidth<float>];
  Store(x, first, kWidth<float>);
  Store(y, second, kWidth<float>);
  for (int64_t i = 0; i < kWidth<float>; ++i) first[i] = kFunction(first[i], second[i]);
  return Load(first, kWidth<float>);
}

HWY_INLINE PackMask Between(float low, float high, Pack x) { return hn::And(x >= Pack(low), x <= Pack(high)); }

// A fast form holds only for some arguments. The other lanes, NaN among them, take the C library's result.
template <auto kExact, class... Arguments>
HWY_INLINE Pack Where(PackMask holds, Pack fast, Arguments... arguments) {
  return HWY_LIKELY(hn::AllTrue(FloatTag(), holds)) ? fast : Select(holds, fast, EachLane<kExact>(arguments...));
}

template <float (*kExact)(float)>
HWY_INLINE Pack Within(float low, float high, Pack x, Pack fast) {
  return Where<kExact>(Between(low, high, x), fast, x);
}

// From the constant term up.
template <class... Rest>
HWY_INLINE Pack Polynomial(Pack x, float constant, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return Pack(constant);
  } else {
    return hn::MulAdd(Polynomial(x, rest...).v, x.v, Pack(constant).v);
  }
}

// Through float64, so that results such as those of 2 ** 3 are exact.
using DoubleTag = hn::Repartition<double, FloatTag>;
using Doubles = hn::Vec<DoubleTag>;
template <class Function, class... Arguments>
HWY_INLINE Pack InDouble(const Function& function, Arguments... arguments) {
  const hn::Half<FloatTag> half;
  return hn::Combine(FloatTag(), hn::DemoteTo(half, function(hn::PromoteUpperTo(DoubleTag(), arguments.v)...)),
                     hn::DemoteTo(half, function(hn::PromoteLowerTo(DoubleTag(), arguments.v)...)));
}

HWY_INLINE Pack Exp(Pack x) {
  constexpr float kRounder = 0x1.8p23F;  // Adding it leaves a whole number, in the low bits.
  x = Select(x > Pack(89), Pack(89), Select(x < Pack(-104), Pack(-104), x));
  const Pack shifted = hn::MulAdd(x.v, Pack(std::numbers::log2e_v<float>).v, Pack(kRounder).v);
  const Pack n = shifted - Pack(kRounder);
  const Pack r = x - n * Pack(0.693359375F) + n * Pack(2.12194440e-4F);  // ln 2, in an exact part and the rest.
  const Pack power = Polynomial(r, 1, 1.F, 0.499999935F, 0.166665207F, 0.0416683874F, 0.00836871004F, 0.0013814611F);
#if HWY_TARGET <= HWY_AVX3
  return hn::MulByFloorPow2(power.v, n.v);
#else
  // In two steps, since 2^n may not be a normal number.
  const hn::RebindToSigned<FloatTag> ints;
  const auto exponent = hn::Sub(hn::BitCast(ints, shifted.v), hn::BitCast(ints, Pack(kRounder).v));
  const auto half = hn::ShiftRight<1>(exponent);
  const auto two_to = [&](auto whole) TN_INLINED {
    return Pack(hn::BitCast(FloatTag(), hn::ShiftLeft<23>(hn::Add(whole, hn::Set(ints, 127)))));
  };
  return power * two_to(half) * two_to(hn::Sub(exponent, half));
#endif
}

HWY_INLINE Pack Tanh(Pack x) {
  const Pack size = Abs(x);
  const Pack square = x * x;
  const Pack near =
      size +
      size * square * Polynomial(square, -0.333332993F, 0.133319582F, -0.0537866814F, 0.0208053775F, -0.0059058606F);
  const Pack far = Pack(1) - Pack(2) / (Exp(size + size) + 1);
  return hn::CopySign(Select(size < Pack(0.6F), near, far).v, x.v);
}

HWY_INLINE Pack Erf(Pack x) {
  const Pack size = Select(Abs(x) > Pack(4), Pack(4), Abs(x));
  const Pack near = size * Polynomial(size * size, 1.12837917F, -0.376126271F, 0.112836002F, -0.0268544446F,
                                      0.00518953534F, -0.000802084128F, 7.88911952e-05F);
  const Pack far = Pack(1) - Exp(Polynomial(size, 0.000117630422F, -1.129255F, -0.633843576F, -0.1077649F,
                                            0.0248066219F, -0.00406008788F, 0.000413203472F, -1.94024907e-05F));
  return hn::CopySign(Select(size < Pack(1), near, far).v, x.v);
}

HWY_INLINE Pack Expm1(Pack x) { return Within<scalar::Expm1<float>>(-87, 88, x, hn::Expm1(FloatTag(), x.v)); }
HWY_INLINE Pack Log(Pack x) { return Within<scalar::Log<float>>(kSmallest, kLargest, x, hn::Log(FloatTag(), x.v)); }
HWY_INLINE Pack Log1p(Pack x) { return Within<scalar::Log1p<float>>(-0.99F, 1e30F, x, hn::Log1p(FloatTag(), x.v)); }
HWY_INLINE Pack Sin(Pack x) { return Within<scalar::Sin<float>>(-39000, 39000, x, hn::Sin(FloatTag(), x.v)); }
HWY_INLINE Pack Cos(Pack x) { return Within<scalar::Cos<float>>(-39000, 39000, x, hn::Cos(FloatTag(), x.v)); }
HWY_INLINE Pack Asin(Pack x) { return Within<scalar::Asin<float>>(-1, 1, x, hn::Asin(FloatTag(), x.v)); }
HWY_INLINE Pack Acos(Pack x) { return Within<scalar::Acos<float>>(-1, 1, x, hn::Acos(FloatTag(), x.v)); }
HWY_INLINE Pack Atan(Pack x) { return Within<scalar::Atan<float>>(-kLargest, kLargest, x, hn::Atan(FloatTag(), x.v)); }
HWY_INLINE Pack Sinh(Pack x) { return Within<scalar::Sinh<float>>(-88, 88, x, hn::Sinh(FloatTag(), x.v)); }
HWY_INLINE Pack Asinh(Pack x) { return Within<scalar::Asinh<float>>(-1e18F, 1e18F, x, hn::Asinh(FloatTag(), x.v)); }
HWY_INLINE Pack Acosh(Pack x) { return Within<scalar::Acosh<float>>(1, 1e18F, x, hn::Acosh(FloatTag(), x.v)); }
HWY_INLINE Pack Atanh(Pack x) { return Within<scalar::Atanh<float>>(-0.9999F, 0.9999F, x, hn::Atanh(FloatTag(), x.v)); }

HWY_INLINE Pack Cosh(Pack x) {
  const Pack half = 0.5 * Exp(x);
  return Within<scalar::Cosh<float>>(-86, 86, x, half + Pack(0.25F) / half);
}

// The whole part of the result is the exponent's, so that powers of two are exact.
HWY_INLINE Pack Log2(Pack x) {
  const hn::RebindToSigned<FloatTag> ints;
  const auto bits = hn::BitCast(ints, x.v);
  const auto exponent = hn::ShiftRight<23>(hn::Sub(bits, hn::BitCast(ints, Pack(0.75F).v)));
  const Pack rest = hn::BitCast(FloatTag(), hn::Sub(bits, hn::ShiftLeft<23>(exponent)));
  const Pack fast = Pack(hn::ConvertTo(FloatTag(), exponent)) + std::numbers::log2e * Pack(hn::Log(FloatTag(), rest.v));
  return Within<scalar::Log2<float>>(kSmallest, kLargest, x, fast);
}

HWY_INLINE Pack Log10(Pack x) {
  const Pack fast = InDouble([](Doubles wide) TN_INLINED { return hn::Log10(DoubleTag(), wide); }, x);
  return Within<scalar::Log10<float>>(kSmallest, kLargest, x, fast);
}

// One step of Newton's method in float64 corrects the estimate.
HWY_INLINE Pack Cbrt(Pack x) {
  const auto refine = [](Doubles cube, Doubles root) TN_INLINED {
    return hn::Mul(hn::Add(hn::Add(root, root), hn::Div(cube, hn::Mul(root, root))), hn::Set(DoubleTag(), 1. / 3));
  };
  const Pack size = InDouble(refine, Abs(x), Exp(1. / 3 * Pack(hn::Log(FloatTag(), Abs(x).v))));
  return Where<scalar::Cbrt<float>>(Between(kSmallest, kLargest, Abs(x)), hn::CopySign(size.v, x.v), x);
}

HWY_INLINE Pack Hypot(Pack x, Pack y) {
  const Pack fast =
      InDouble([](Doubles a, Doubles b) TN_INLINED { return hn::Sqrt(hn::MulAdd(a, a, hn::Mul(b, b))); }, x, y);
  return Where<scalar::Hypot<float>>(fast == fast, fast, x, y);  // NOLINT(misc-redundant-expression): not NaN.
}

// With a quotient this small, float64 holds the remainder exactly.
HWY_INLINE Pack Mod(Pack a, Pack b) {
  const auto rest = [](Doubles x, Doubles y) TN_INLINED { return hn::NegMulAdd(hn::Floor(hn::Div(x, y)), y, x); };
  const PackMask holds = hn::And(Abs(a) < 0x1p20 * Abs(b), Abs(b) <= Pack(kLargest));
  return Where<scalar::Mod<float>>(holds, InDouble(rest, a, b), a, b);
}

HWY_NOINLINE inline Pack GeneralPower(Pack base, Pack exponent) {
  const auto power = [](Doubles x, Doubles y) TN_INLINED {
    const Doubles logarithm = hn::Mul(y, hn::Log(DoubleTag(), x));
    return hn::Exp(DoubleTag(), hn::Clamp(logarithm, hn::Set(DoubleTag(), -200), hn::Set(DoubleTag(), 200)));
  };
  const Pack size = InDouble(power, Abs(base), exponent);
  const Pack half = 0.5 * exponent;
  const Pack fast = Select(hn::Or(base > Pack(0), half == Floor(half)), size, -size);
  const PackMask is_real = hn::Or(base > Pack(0), exponent == Floor(exponent));
  const PackMask holds = hn::And(is_real, hn::And(Between(kSmallest, 1e30F, Abs(base)), Abs(exponent) < Pack(1e6F)));
  return Where<scalar::Power<float>>(hn::And(holds, size < Pack(kLargest)), fast, base, exponent);
}

HWY_INLINE Pack Power(Pack base, Pack exponent) {
  const PackMask squared = exponent == Pack(2);
  if (hn::AllTrue(FloatTag(), squared)) return base * base;
  const PackMask rooted = hn::And(exponent == Pack(0.5), base > Pack(0));
  if (hn::AllTrue(FloatTag(), rooted)) return Sqrt(base);
  return Select(squared, base * base, Select(rooted, Sqrt(base), GeneralPower(base, exponent)));
}

// The result over x is smooth in log(1 - x^2).
HWY_INLINE Pack ErfInverse(Pack x) {
  const Pack depth = -Pack(hn::Log(FloatTag(), ((Pack(1) - x) * (Pack(1) + x)).v));
  return Within<scalar::ErfInverse<float>>(
      -0.9966F, 0.9966F, x,
      x * Polynomial(depth - 2.5, 1.50140936F, 0.246640296F, -0.00417738414F, -0.0012527638F, 0.000218342216F,
                     -4.95046596e-06F, -3.46211589e-06F, 4.63381331e-07F, 2.31843654e-08F, -8.59043183e-09F));
}

// For positive x: Stirling's series at x + 8, and the recurrence back.
HWY_NOINLINE inline Doubles LogGammaInDouble(Doubles x) {
  const DoubleTag tag;
  const auto constant = [&](double value) TN_INLINED { return hn::Set(tag, value); };
  Doubles product = x;
  for (int step = 1; step < 8; ++step) product = hn::Mul(product, hn::Add(x, constant(step)));
  const Doubles far = hn::Add(x, constant(8));
  const Doubles inverse = hn::Div(constant(1), far);
  Doubles series = constant(1. / 1188);
  for (const double term : {-1. / 1680, 1. / 1260, -1. / 360, 1. / 12})
    series = hn::MulAdd(series, hn::Mul(inverse, inverse), constant(term));
  constexpr double kHalfLogTwoPi = 0.91893853320467274;
  const Doubles rest =
      hn::Sub(hn::MulAdd(series, inverse, constant(kHalfLogTwoPi)), hn::Add(far, hn::Log(tag, product)));
  return hn::MulAdd(hn::Sub(far, constant(0.5)), hn::Log(tag, far), rest);
}

HWY_INLINE Pack LogGamma(Pack x) {
  const Pack fast = Select(hn::Or(x == Pack(1), x == Pack(2)), Pack(0), InDouble(LogGammaInDouble, x));
  return Within<scalar::LogGamma<float>>(kSmallest, 1e30F, x, fast);
}

HWY_INLINE Pack Gamma(Pack x) {
  const Pack fast = InDouble([](Doubles wide) TN_INLINED { return hn::Exp(DoubleTag(), LogGammaInDouble(wide)); }, x);
  return Within<scalar::Gamma<float>>(1e-30F, 35, x, fast);
}

HWY_INLINE Pack Digamma(Pack x) { return EachLane<scalar::Digamma<float>>(x); }
HWY_INLINE Pack Atan2(Pack y, Pack x) { return EachLane<scalar::Atan2<float>>(y, x); }

}  // namespace tn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
