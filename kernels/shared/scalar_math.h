// The primitives that elements.inc is written in, for single values. Kernels are compiled with -fwrapv, so integer
// overflow wraps.
#pragma once

#include <cmath>
#include <concepts>
#include <cstdint>
#include <limits>
#include <numbers>

#include "kernels/base/host_device.h"

namespace tn::scalar {

template <class T>
concept Number = std::floating_point<T> || std::same_as<T, int64_t>;

template <Number T>
TN_HOST_DEVICE T Select(bool condition, T yes, T no) {
  return condition ? yes : no;
}

// Both give NaN if either operand is NaN.
template <Number T>
TN_HOST_DEVICE T Maximum(T a, T b) {
  return a < b || std::isnan(b) ? b : a;
}
template <Number T>
TN_HOST_DEVICE T Minimum(T a, T b) {
  return b < a || std::isnan(b) ? b : a;
}

#define TN_FORWARD_TO_STD(name, function) \
  template <std::floating_point T>        \
  TN_HOST_DEVICE T name(T x) {            \
    return std::function(x);              \
  }
TN_FORWARD_TO_STD(Abs, abs)
TN_FORWARD_TO_STD(Floor, floor)
TN_FORWARD_TO_STD(Ceil, ceil)
TN_FORWARD_TO_STD(Trunc, trunc)
TN_FORWARD_TO_STD(Sqrt, sqrt)
TN_FORWARD_TO_STD(Exp, exp)
TN_FORWARD_TO_STD(Expm1, expm1)
TN_FORWARD_TO_STD(Log, log)
TN_FORWARD_TO_STD(Log1p, log1p)
TN_FORWARD_TO_STD(Log2, log2)
TN_FORWARD_TO_STD(Log10, log10)
TN_FORWARD_TO_STD(Sin, sin)
TN_FORWARD_TO_STD(Cos, cos)
TN_FORWARD_TO_STD(Tanh, tanh)
TN_FORWARD_TO_STD(Erf, erf)
TN_FORWARD_TO_STD(Asin, asin)
TN_FORWARD_TO_STD(Acos, acos)
TN_FORWARD_TO_STD(Atan, atan)
TN_FORWARD_TO_STD(Sinh, sinh)
TN_FORWARD_TO_STD(Cosh, cosh)
TN_FORWARD_TO_STD(Asinh, asinh)
TN_FORWARD_TO_STD(Acosh, acosh)
TN_FORWARD_TO_STD(Atanh, atanh)
TN_FORWARD_TO_STD(Cbrt, cbrt)
TN_FORWARD_TO_STD(Gamma, tgamma)
#undef TN_FORWARD_TO_STD

template <std::floating_point T>
TN_HOST_DEVICE T Hypot(T x, T y) {
  return std::hypot(x, y);
}

template <std::floating_point T>
TN_HOST_DEVICE T Atan2(T y, T x) {
  return std::atan2(y, x);
}

template <std::floating_point T>
TN_HOST_DEVICE T LogGamma(T x) {
#ifdef __CUDA_ARCH__
  return std::lgamma(x);
#else
  int sign = 0;  // std::lgamma would write it to a global.
  return static_cast<T>(lgamma_r(x, &sign));
#endif
}

// By reflection and the recurrence, into the range of the asymptotic series (Abramowitz and Stegun, 6.3.18).
template <std::floating_point T>
TN_HOST_DEVICE T Digamma(T argument) {
  constexpr double kPi = std::numbers::pi;
  double x = argument;
  if (x <= 0 && x == std::floor(x)) return std::numeric_limits<T>::infinity();
  double sum = x < 0 ? -kPi / std::tan(kPi * x) : 0;
  if (x < 0) x = 1 - x;
  while (x < 10) sum -= 1 / x++;
  const double z = 1 / (x * x);
  const double series = z * (1. / 12 - z * (1. / 120 - z * (1. / 252 - z * (1. / 240 - z / 132))));
  return static_cast<T>(sum + std::log(x) - 0.5 / x - series);
}

// Winitzki's approximation, refined by Halley's method. In the tails, erfc keeps the digits that erf would lose.
template <std::floating_point T>
TN_HOST_DEVICE T ErfInverse(T argument) {
  const double y = std::abs(argument);
  if (y == 1) return argument * std::numeric_limits<T>::infinity();
  const double logarithm = std::log1p(-y * y);
  const double term = 2 / (std::numbers::pi * 0.147) + logarithm / 2;
  double x = std::sqrt(std::sqrt(term * term - logarithm / 0.147) - term);
  for (int step = 0; step < 3; ++step) {
    const double error = y < 0.5 ? std::erf(x) - y : (1 - y) - std::erfc(x);
    x -= error / (2 * std::numbers::inv_sqrtpi * std::exp(-x * x) + x * error);
  }
  return std::copysign(static_cast<T>(x), argument);
}

template <std::floating_point T>
TN_HOST_DEVICE T Divide(T a, T b) {
  return a / b;
}

// The result has the divisor's sign, and is NaN for a zero divisor.
template <std::floating_point T>
TN_HOST_DEVICE T Mod(T a, T b) {
  const T rest = std::fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

template <std::floating_point T>
TN_HOST_DEVICE T Power(T base, T exponent) {
  return std::pow(base, exponent);
}

TN_HOST_DEVICE inline int64_t Abs(int64_t x) { return x < 0 ? -x : x; }
TN_HOST_DEVICE inline int64_t Floor(int64_t x) { return x; }
TN_HOST_DEVICE inline int64_t Ceil(int64_t x) { return x; }
TN_HOST_DEVICE inline int64_t Trunc(int64_t x) { return x; }

// Truncates. Kernels refuse the operands for which the next three have no result, but none of them can trap.
TN_HOST_DEVICE inline int64_t Divide(int64_t a, int64_t b) {
  if (b == 0) return 0;
  return b == -1 ? -a : a / b;
}

TN_HOST_DEVICE inline int64_t Mod(int64_t a, int64_t b) {
  if (b == 0 || b == -1) return 0;
  const int64_t rest = a % b;
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

TN_HOST_DEVICE inline int64_t Power(int64_t base, int64_t exponent) {
  if (exponent < 0 && Abs(base) != 1) return 0;
  int64_t result = 1;
  for (auto bits = static_cast<uint64_t>(exponent); bits != 0; bits >>= 1, base *= base) {
    if ((bits & 1) != 0) result *= base;
  }
  return result;
}

// Truncates, saturates and takes NaN to 0, where a bare cast would be undefined.
TN_HOST_DEVICE inline int64_t ToInteger(double x) {
  if (std::isnan(x)) return 0;
  if (x >= 0x1p63) return INT64_MAX;
  return x <= -0x1p63 ? INT64_MIN : static_cast<int64_t>(x);
}

}  // namespace tn::scalar
