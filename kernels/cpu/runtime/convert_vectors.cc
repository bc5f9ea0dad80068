// The conversions that networks use most.
#include "kernels/cpu/runtime/convert.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/runtime/convert_vectors.cc"
#include <hwy/foreach_target.h>
#include "kernels/cpu/simd/pack-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tn::cpu::HWY_NAMESPACE {
namespace {

// `convert(tag of To, vector of From)` gives a vector of To.
template <class From, class To, class Convert>
int64_t ConvertVectors(const void* from, void* to, int64_t count, const Convert& convert) {
  const hn::Rebind<From, FloatTag> source;
  const hn::Rebind<To, FloatTag> target;
  int64_t at = 0;
  for (; at + kWidth<float> <= count; at += kWidth<float>)
    hn::StoreU(convert(target, hn::LoadU(source, static_cast<const From*>(from) + at)), target,
               static_cast<To*>(to) + at);
  return at;
}

int64_t ConvertKernel(const void* from, DType from_type, void* to, DType to_type, int64_t count) {
  using enum DType;
  const auto demote = [](auto tag, auto values) TN_INLINED { return hn::DemoteTo(tag, values); };
  const auto promote = [](auto tag, auto values) TN_INLINED { return hn::PromoteTo(tag, values); };
  const auto is = [&](DType source, DType target) { return from_type == source && to_type == target; };
  if (is(kFloat32, kFloat16)) return ConvertVectors<float, hwy::float16_t>(from, to, count, demote);
  if (is(kFloat32, kBfloat16)) return ConvertVectors<float, hwy::bfloat16_t>(from, to, count, demote);
  // Before AVX2, Highway's vectors turn a float16 infinity or NaN into a finite number.
  if (HWY_TARGET <= HWY_AVX2 && is(kFloat16, kFloat32))
    return ConvertVectors<hwy::float16_t, float>(from, to, count, promote);
  if (is(kBfloat16, kFloat32)) return ConvertVectors<hwy::bfloat16_t, float>(from, to, count, promote);
  if (is(kUint8, kFloat32)) {
    return ConvertVectors<uint8_t, float>(from, to, count, [](auto tag, auto values) TN_INLINED {
      return hn::ConvertTo(tag, hn::PromoteTo(hn::RebindToSigned<FloatTag>(), values));
    });
  }
  if (!is(kFloat32, kInt32)) return 0;
  // It stops before any value that does not fit, NaN among them.
  int64_t at = 0;
  for (const hn::RebindToSigned<FloatTag> ints; at + kWidth<float> <= count; at += kWidth<float>) {
    const Pack values = Load(static_cast<const float*>(from) + at, kWidth<float>);
    if (!hn::AllTrue(FloatTag(), Abs(values) < Pack(0x1p31))) break;
    hn::StoreU(hn::ConvertInRangeTo(ints, values.v), ints, static_cast<int32_t*>(to) + at);
  }
  return at;
}

}  // namespace
}  // namespace tn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tn::cpu {

HWY_EXPORT(ConvertKernel);

int64_t ConvertSome(const void* from, DType from_type, void* to, DType to_type, int64_t count) {
  return HWY_DYNAMIC_DISPATCH(ConvertKernel)(from, from_type, to, to_type, count);
}

}  // namespace tn::cpu
#endif
