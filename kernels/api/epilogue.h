#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/api/attrs.h"

namespace tn {

// What a kernel does to each result before it stores it, in this order. The first two read another array, in the
// result's shape, and exclude each other.
struct Epilogue {
  // From attributes `with_residual`, `with_gate` and `with_relu`, as far as the operator has them.
  static Epilogue Of(const Attrs& attrs) {
    const auto has = [&](std::string_view name) { return attrs.Offers(name) && attrs.Bool(name); };
    return {has("with_residual"), has("with_gate"), has("with_relu")};
  }

  bool reads_other() const { return residual || gate; }

  template <class T>
  constexpr T Finished(T value, const T* other, int64_t index) const {
    if (residual) value += other[index];
    if (gate) value = other[index] > 0 ? value : 0;
    return relu ? std::max(value, T{}) : value;
  }

  // For kernels that cannot do it as they go.
  template <class T>
  void Apply(T* values, const T* other, int64_t count) const {
    if (!reads_other() && !relu) return;
    for (int64_t i = 0; i < count; ++i) values[i] = Finished(values[i], other, i);
  }

  bool residual = false;  // Adds the other.
  bool gate = false;      // Gives 0 where the other is not positive, which is relu's gradient.
  bool relu = false;
};

}  // namespace tn
