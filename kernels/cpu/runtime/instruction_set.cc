#include "kernels/cpu/runtime/instruction_set.h"

#include <hwy/targets.h>
#include <oneapi/dnnl/dnnl.h>

#include <atomic>

#include "kernels/base/error.h"

namespace tn::cpu {
namespace {

constinit std::atomic<InstructionSet> current_limit = InstructionSet::kWidest;

}  // namespace

InstructionSet InstructionSetLimit() { return current_limit.load(); }

void LimitInstructionSet(InstructionSet limit) {
  if (limit == current_limit) return;
  const bool has_avx2 = limit == InstructionSet::kAvx2;
  if (current_limit != InstructionSet::kWidest ||
      dnnl_set_max_cpu_isa(has_avx2 ? dnnl_cpu_isa_avx2 : dnnl_cpu_isa_sse41) != dnnl_success)
    Fail(ErrorCode::kInvalidState, {"it can be set only once, and before the first convolution"});
  hwy::DisableTargets((has_avx2 ? HWY_AVX2 : HWY_SSE2) - 1);  // Wider targets have lower bits.
  current_limit = limit;
}

}  // namespace tn::cpu
