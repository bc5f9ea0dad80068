#include "core/engine/interruption.h"

#include <utility>

#include "kernels/base/error.h"

namespace tn {
namespace {

// Asking may be costly: Python must take its lock to answer.
constexpr std::chrono::milliseconds kInterval{50};

thread_local Interruptible* current = nullptr;

}  // namespace

Interruptible::Interruptible(Poll poll, void* argument)
    : poll_(poll), argument_(argument), outer_(std::exchange(current, this)) {}

Interruptible::~Interruptible() { current = outer_; }

void CheckInterruption() {
  Interruptible* const call = current;
  if (call == nullptr || call->poll_ == nullptr) return;
  const auto now = std::chrono::steady_clock::now();
  if (now < call->due_) return;
  if (call->poll_(call->argument_) != 0) Fail(ErrorCode::kCallback, {"the call was interrupted"});
  call->due_ = now + kInterval;
}

}  // namespace tn
