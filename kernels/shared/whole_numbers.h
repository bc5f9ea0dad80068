// Indices, class labels and lengths may have any type, but a float must name one whole number beyond doubt.
#pragma once

#include <cmath>
#include <concepts>
#include <cstddef>
#include <string_view>

#include "kernels/base/shape.h"

namespace tn {

// The largest whole number that `dtype` holds and that no other whole number is rounded to.
constexpr int64_t LargestExact(DType dtype) {
  switch (dtype) {
    case DType::kBool:
      return 1;
    case DType::kInt8:
      return INT8_MAX;
    case DType::kUint8:
    case DType::kBfloat16:
      return UINT8_MAX;
    case DType::kFloat16:
      return (1 << 11) - 1;
    case DType::kFloat32:
      return (1 << 24) - 1;
    case DType::kInt32:
      return INT32_MAX;
    case DType::kFloat64:
      return (int64_t{1} << 53) - 1;
    default:
      return INT64_MAX;
  }
}

// Turns the elements of one array into integers. It throws for NaN, for a fraction, and for a float beyond
// LargestExact.
class WholeNumberReader {
 public:
  // `noun` is what errors call a value. A caller that treats all values from `saturation` on alike, as clipping does,
  // names that bound. Rounding is then harmless if the type reaches it.
  explicit WholeNumberReader(DType stored, std::string_view noun = "index", int64_t saturation = INT64_MAX)
      : stored_(stored), noun_(noun), largest_(LargestExact(stored)), saturates_(saturation - 1 <= largest_) {}

  bool Accepts(double value) const {
    return std::abs(value) <= static_cast<double>(largest_) && value == std::trunc(value);
  }

  int64_t operator()(int64_t value) const { return value; }
  template <std::floating_point T>
  int64_t operator()(T value) const {
    if (std::abs(value) < static_cast<T>(largest_)) {
      const auto whole = static_cast<int64_t>(value);
      if (static_cast<T>(whole) == value) return whole;
    }
    return ReadUnusual(value);
  }

  // For `count` floats in the compute type of the stored one.
  void ReadFloats(const std::byte* values, int64_t count, int64_t* results) const;

 private:
  int64_t ReadUnusual(double value) const;

  DType stored_;
  std::string_view noun_;
  int64_t largest_;
  bool saturates_;
};

}  // namespace tn
