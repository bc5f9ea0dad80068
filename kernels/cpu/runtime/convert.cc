#include "kernels/cpu/runtime/convert.h"

#include <hwy/base.h>

#include <cstring>
#include <type_traits>

#include "kernels/cpu/runtime/thread_pool.h"
#include "kernels/shared/scalar_math.h"

namespace tn::cpu {
namespace {

// Any byte is a valid Bool, so foreign memory and files cannot cause undefined behaviour.
struct Bool {
  uint8_t byte;
};

template <class T>
auto Widen(T value) {
  if constexpr (std::is_same_v<T, hwy::float16_t>) {
    return hwy::F32FromF16(value);
  } else if constexpr (std::is_same_v<T, hwy::bfloat16_t>) {
    return hwy::F32FromBF16(value);
  } else if constexpr (std::is_same_v<T, Bool>) {
    return static_cast<uint8_t>(value.byte != 0);
  } else {
    return value;
  }
}

template <class To, class From>
To Narrow(From value) {
  if constexpr (std::is_same_v<To, hwy::float16_t>) {
    return hwy::F16FromF32(static_cast<float>(value));
  } else if constexpr (std::is_same_v<To, hwy::bfloat16_t>) {
    return hwy::BF16FromF32(static_cast<float>(value));
  } else if constexpr (std::is_same_v<To, Bool>) {
    return {static_cast<uint8_t>(value != 0)};
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    return static_cast<To>(scalar::ToInteger(value));
  } else {
    return static_cast<To>(value);
  }
}

template <class Visitor>
void VisitStoredType(DType dtype, const Visitor& visit) {
  switch (dtype) {
    case DType::kFloat32:
      return visit(float{});
    case DType::kFloat64:
      return visit(double{});
    case DType::kFloat16:
      return visit(hwy::float16_t{});
    case DType::kBfloat16:
      return visit(hwy::bfloat16_t{});
    case DType::kUint8:
      return visit(uint8_t{});
    case DType::kInt8:
      return visit(int8_t{});
    case DType::kInt32:
      return visit(int32_t{});
    case DType::kInt64:
      return visit(int64_t{});
    case DType::kBool:
      return visit(Bool{});
  }
}

}  // namespace

void ConvertRow(const void* from, DType from_type, void* to, DType to_type, int64_t count) {
  if (from_type == to_type) {
    if (count > 0 && from != to) std::memmove(to, from, count * SizeOf(to_type));
    return;
  }
  const int64_t done = count >= 16 ? ConvertSome(from, from_type, to, to_type, count) : 0;
  VisitStoredType(from_type, [=]<class From>(From) {
    VisitStoredType(to_type, [=]<class To>(To) {
      const auto* source = static_cast<const From*>(from);
      auto* target = static_cast<To*>(to);
      for (int64_t i = done, end = count; i < end; ++i) target[i] = Narrow<To>(Widen(source[i]));
    });
  });
}

void Convert(const void* from, DType from_type, void* to, DType to_type, int64_t count) {
  ParallelFor(count, 1, [&](int64_t begin, int64_t end) {
    ConvertRow(static_cast<const std::byte*>(from) + begin * SizeOf(from_type), from_type,
               static_cast<std::byte*>(to) + begin * SizeOf(to_type), to_type, end - begin);
  });
}

void ConvertScalar(const AttrValue& number, void* to, DType to_type) {
  if (number.is_integer) {
    ConvertRow(&number.integer, DType::kInt64, to, to_type, 1);
  } else {
    ConvertRow(&number.real, DType::kFloat64, to, to_type, 1);
  }
}

}  // namespace tn::cpu
