#pragma once

#include <cstdint>

namespace tn {

// Names an entry of kernels.inc.
enum class Kernel : uint8_t {
  kNone,
#define TN_KERNEL(name) k##name,
#define TN_GPU_KERNEL(name) k##name,
#include "kernels/api/kernels.inc"
#undef TN_KERNEL
#undef TN_GPU_KERNEL
};

// What Kernel::kUpdate does.
enum class UpdateRule : uint8_t {
  kSgd,
  kSgdWithMomentum,
  kNesterov,
  kAdam,
  kAdamW,
  kAdamax,
  kNadam,
  kRmsProp,
  kCenteredRmsProp,
  kAdaGrad,
  kAdaDelta,
  kSign,
  kSignum,
  kFtml,
  kFtrl,
  kDelayCompensated,
  kLambDirection,
  kLamb,
  kLars,
  kLangevin
};

}  // namespace tn
