#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace tn {

// The numbers are those of TnDType and of MXNet's files.
enum class DType : int8_t {
  kFloat32 = 0,
  kFloat64 = 1,
  kFloat16 = 2,
  kUint8 = 3,
  kInt32 = 4,
  kInt8 = 5,
  kInt64 = 6,
  kBool = 7,
  kBfloat16 = 12,
};

constexpr int64_t SizeOf(DType dtype) {
  switch (dtype) {
    case DType::kFloat64:
    case DType::kInt64:
      return 8;
    case DType::kFloat32:
    case DType::kInt32:
      return 4;
    case DType::kFloat16:
    case DType::kBfloat16:
      return 2;
    default:
      return 1;
  }
}

constexpr bool IsFloating(DType dtype) {
  return dtype == DType::kFloat32 || dtype == DType::kFloat64 || dtype == DType::kFloat16 || dtype == DType::kBfloat16;
}

// Arithmetic is done in one of three types, which keeps the number of kernel instantiations small.
constexpr DType ComputeType(DType dtype) {
  if (!IsFloating(dtype)) return DType::kInt64;
  return dtype == DType::kFloat64 ? DType::kFloat64 : DType::kFloat32;
}

template <class T>
inline constexpr DType kDTypeOf = DType::kInt64;
template <>
inline constexpr DType kDTypeOf<float> = DType::kFloat32;
template <>
inline constexpr DType kDTypeOf<double> = DType::kFloat64;

// Calls `visit` with a value of the floating compute type of `dtype`.
template <class Visitor>
void VisitFloating(DType dtype, const Visitor& visit) {
  if (dtype == DType::kFloat64) {
    visit(double{});
  } else {
    visit(float{});
  }
}

// Calls `visit` with a value of the compute type of `dtype`.
template <class Visitor>
void VisitComputeType(DType dtype, const Visitor& visit) {
  if (IsFloating(dtype)) {
    VisitFloating(dtype, visit);
  } else {
    visit(int64_t{});
  }
}

std::string_view NameOf(DType dtype);
std::optional<DType> DTypeNamed(std::string_view name);
std::optional<DType> DTypeNumbered(int64_t number);

}  // namespace tn
