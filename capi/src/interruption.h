#pragma once

#include <tenure/c_api.h>

#include <cstddef>

#include "core/engine/interruption.h"

namespace tn {

// For a function that may take long. Until the result is destroyed, the context's `is_interrupted` can end the call.
inline Interruptible AllowInterruption(const TnCallContext* context) {
  constexpr auto kNeeded = static_cast<int64_t>(offsetof(TnCallContext, interruption_data) + sizeof(void*));
  if (context == nullptr || context->size < kNeeded) return {nullptr, nullptr};
  return {context->is_interrupted, context->interruption_data};
}

}  // namespace tn
