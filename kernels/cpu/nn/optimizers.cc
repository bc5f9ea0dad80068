#include <xmmintrin.h>

#include <vector>

#include "kernels/base/function_ref.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/runtime/call.h"
#include "kernels/cpu/runtime/convert.h"
#include "kernels/cpu/runtime/thread_pool.h"
#include "kernels/cpu/tensor/random.h"
#include "kernels/shared/update_group.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/nn/optimizers.cc"
#include <hwy/foreach_target.h>
#include "kernels/cpu/simd/pack-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tn::cpu::HWY_NAMESPACE {
namespace {

#define TN_LANE_FUNCTION HWY_INLINE
#include "kernels/shared/update_rules.inc"
#undef TN_LANE_FUNCTION

template <class T, class Own>
HWY_NOINLINE void Apply(const Own& given, int64_t begin, int64_t end) {
  using V = Lanes<T>;
  const Own rule = given;  // No store can change this copy, so its constants stay in registers.
  const auto state = [&](int which) { return reinterpret_cast<T*>(rule.states[which]); };
  for (int64_t i = begin; i < end; i += kWidth<T>) {
    V states[] = {V(0), V(0), V(0)};
    TN_UNROLLED for (int which = 0; which < Own::kStates; ++which) states[which] = Load(state(which) + i, end - i);
    const V weight = rule(Load(reinterpret_cast<const T*>(rule.weight) + i, end - i),
                          rule.rescale * Load(reinterpret_cast<const T*>(rule.gradient) + i, end - i), states);
    TN_UNROLLED for (int which = 0; which < Own::kStates; ++which) Store(states[which], state(which) + i, end - i);
    Store(weight, reinterpret_cast<T*>(rule.new_weight) + i, end - i);
  }
}

// The moments of a weight that gets no gradient decay into subnormal numbers, on which arithmetic is many times slower.
class WithoutSubnormals {
 public:
  WithoutSubnormals() { _mm_setcsr(before_ | _MM_FLUSH_ZERO_ON); }
  WithoutSubnormals(const WithoutSubnormals&) = delete;
  WithoutSubnormals& operator=(const WithoutSubnormals&) = delete;
  ~WithoutSubnormals() { _mm_setcsr(before_); }

 private:
  unsigned before_ = _mm_getcsr();
};

// All groups share one parallel region, so small parameters cost no wake-up of their own.
template <class Own>
void ApplyToAll(Call& /*call*/, std::span<const UpdateGroup> groups) {
  ParallelFor(groups.back().first + groups.back().count, 4, [&](int64_t begin, int64_t end) HWY_ATTR {
    const WithoutSubnormals guard;
    for (const UpdateGroup& group : groups) {
      const int64_t from = std::max<int64_t>(begin - group.first, 0);
      const int64_t to = std::min(end - group.first, group.count);
      if (from < to) (group.is_double ? Apply<double, Own> : Apply<float, Own>)(Own{{group}}, from, to);
    }
  });
}

double NormOf(const UpdateGroup& group, const std::byte* array) {
  std::array<double, 8> sums{};  // Apart, so that no addition waits for the last.
  VisitFloating(group.is_double ? DType::kFloat64 : DType::kFloat32, [&]<class T>(T) {
    const T* values = reinterpret_cast<const T*>(array);
    for (int64_t i = 0; i < group.count; ++i) sums[i % 8] += double{values[i]} * values[i];
  });
  double sum = 0;
  for (const double part : sums) sum += part;
  return std::sqrt(sum);
}

std::vector<GroupNorms> NormsOf(Call& /*call*/, std::span<const UpdateGroup> groups) {
  std::vector<GroupNorms> norms(groups.size());
  RunJobs(static_cast<int>(groups.size()), [&](int index) {
    norms[index] = {NormOf(groups[index], groups[index].weight), NormOf(groups[index], groups[index].gradient)};
  });
  return norms;
}

void DrawNoise(Call& call, const UpdateGroup& group, std::byte* to) {
  FillWithNormals(call.random(), group.index, group.is_double, to, group.count);
}

void ConvertArray(Call& /*call*/, const void* from, DType from_type, void* to, DType to_type, int64_t count) {
  Convert(from, from_type, to, to_type, count);
}

#include "kernels/shared/updates.inc"

}  // namespace
}  // namespace tn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tn::cpu {

HWY_EXPORT(RunUpdate);

void Update(Call& call) { HWY_DYNAMIC_DISPATCH(RunUpdate)(call); }

}  // namespace tn::cpu
#endif
