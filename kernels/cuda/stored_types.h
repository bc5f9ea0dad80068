// Elements of a type that is known only at run time. All threads take the same branch, which costs little beside the
// memory's time, and saves a kernel for each pair of types.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "kernels/api/attrs.h"
#include "kernels/shared/scalar_math.h"

namespace tn::cuda {

// As on the CPU: floats truncate and saturate on their way to int64, and integers wrap.
template <class To, class From>
TN_HOST_DEVICE To Converted(From value) {
  if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    return static_cast<To>(scalar::ToInteger(value));
  } else {
    return static_cast<To>(value);
  }
}

template <class T>
TN_HOST_DEVICE T LoadAs(const void* array, DType dtype, int64_t index) {
  switch (dtype) {
    case DType::kFloat32:
      return Converted<T>(static_cast<const float*>(array)[index]);
    case DType::kFloat64:
      return Converted<T>(static_cast<const double*>(array)[index]);
    case DType::kFloat16:
      return Converted<T>(__half2float(static_cast<const __half*>(array)[index]));
    case DType::kBfloat16:
      return Converted<T>(__bfloat162float(static_cast<const __nv_bfloat16*>(array)[index]));
    case DType::kUint8:
      return Converted<T>(static_cast<const uint8_t*>(array)[index]);
    case DType::kInt8:
      return Converted<T>(static_cast<const int8_t*>(array)[index]);
    case DType::kInt32:
      return Converted<T>(static_cast<const int32_t*>(array)[index]);
    case DType::kInt64:
      return Converted<T>(static_cast<const int64_t*>(array)[index]);
    default:
      return static_cast<const uint8_t*>(array)[index] != 0 ? T{1} : T{0};
  }
}

template <class T>
TN_HOST_DEVICE void StoreAs(T value, void* array, DType dtype, int64_t index) {
  switch (dtype) {
    case DType::kFloat32:
      static_cast<float*>(array)[index] = Converted<float>(value);
      break;
    case DType::kFloat64:
      static_cast<double*>(array)[index] = Converted<double>(value);
      break;
    case DType::kFloat16:
      static_cast<__half*>(array)[index] = __float2half_rn(Converted<float>(value));
      break;
    case DType::kBfloat16:
      static_cast<__nv_bfloat16*>(array)[index] = __float2bfloat16_rn(Converted<float>(value));
      break;
    case DType::kUint8:
    case DType::kInt8:
      static_cast<uint8_t*>(array)[index] = Converted<uint8_t>(value);
      break;
    case DType::kInt32:
      static_cast<int32_t*>(array)[index] = Converted<int32_t>(value);
      break;
    case DType::kInt64:
      static_cast<int64_t*>(array)[index] = Converted<int64_t>(value);
      break;
    default:
      static_cast<uint8_t*>(array)[index] = value != 0 ? 1 : 0;
  }
}

// An attribute, cast to `dtype` and then to T.
template <class T>
T ScalarAs(const AttrValue& number, DType dtype) {
  alignas(8) std::byte element[8];
  if (number.is_integer) {
    StoreAs(number.integer, element, dtype, 0);
  } else {
    StoreAs(number.real, element, dtype, 0);
  }
  return LoadAs<T>(element, dtype, 0);
}

}  // namespace tn::cuda
