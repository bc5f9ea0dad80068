#include "core/training/freshness.h"

#include "core/engine/engine.h"
#include "core/ndarray/storage.h"
#include "kernels/base/text.h"
#include "kernels/base/threads.h"

namespace tn {
namespace {

using Event = GradientLog::Event;

ForkSafeMutex& ApplicationsMutex() {
  static ForkSafeMutex& mutex = *new ForkSafeMutex;
  return mutex;
}

// Looks at the gradients in their turn, when all that was submitted for them has run or failed.
class Inspection final : public Task {
 public:
  explicit Inspection(StepArrays arrays) : Task("checking gradients", 0), arrays_(arrays) {
    for (const auto& [weight, gradient] : arrays) {
      if (!gradient) continue;
      Declare(weight.storage().var, Use::kRead, 0);
      Declare(gradient.storage().var, Use::kRead, 0);
    }
    try {
      Engine::Get().RunAndRaise(*this);
    } catch (const Error& error) {
      Fail(error.code(), {error.what(), "; the step has changed nothing"});
    }
    if (cause_) {
      Fail(ErrorCode::kInvalidState,
           {"the gradients depend on an operation that failed (", cause_->message,
            "); skip this update, and go on with the next batch and with none of that operation's results"});
    }
  }

  // The last event that did not fail.
  Event EventOf(size_t index) const { return events_[static_cast<int>(index)]; }

 private:
  static bool HasFailed(const Storage& storage) {
    const auto& pass = storage.is_gradient() ? storage.gradient_log.pass_began : GradientLog::latest_pass_began;
    return storage.var.is_undefined || storage.var.outdated_at > pass;
  }

  void Run() override {
    int64_t newest_good_pass = -1;
    for (const auto& [weight, gradient] : arrays_) {
      if (!gradient || HasFailed(gradient.storage())) continue;
      const GradientLog& log = gradient.storage().gradient_log;
      if (log.last_event == Event::kComputed) newest_good_pass = std::max(newest_good_pass, log.pass_began.load());
    }
    for (const auto& [weight, gradient] : arrays_)
      events_.push_back(gradient ? Judge(gradient.storage(), newest_good_pass) : Event::kNone);
  }

  Event Judge(const Storage& storage, int64_t newest_good_pass) {
    const GradientLog& log = storage.gradient_log;
    const Var& var = storage.var;
    const Event event = storage.is_gradient() ? log.last_event.load() : Event::kAssigned;
    if (event == Event::kUsed || event == Event::kAbandoned) return event;
    if (!HasFailed(storage)) {
      const bool was_overwritten_after_failing = event == Event::kComputed && var.missed_at > log.pass_began;
      return was_overwritten_after_failing ? Event::kAssigned : event;
    }
    // The program has seen the error and gone on to a batch that does not reach this gradient.
    const bool was_skipped =
        event == Event::kComputed && log.pass_began < newest_good_pass && var.failure->raised_after <= newest_good_pass;
    if (!was_skipped) cause_ = var.failure;
    return log.has_new_terms && !var.is_undefined ? Event::kComputed : Event::kAbandoned;
  }

  StepArrays arrays_;
  SmallVector<Event, 256> events_;
  std::shared_ptr<Failure> cause_;
};

// The caller holds ApplicationsMutex.
bool WasApplied(const WeightAndGradient& pair) {
  return std::ranges::any_of(pair.gradient.storage().gradient_log.applications, [&](const auto& application) {
    return application.gradient_offset == pair.gradient.byte_offset() &&
           application.weight.lock().get() == &pair.weight.storage();
  });
}

void RequireDistinct(StepArrays arrays) {
  using Place = std::pair<uintptr_t, int64_t>;
  const auto place_of = [](const NDArray& array) {
    return Place(reinterpret_cast<uintptr_t>(&array.storage()), array.byte_offset());
  };
  SmallVector<std::pair<Place, Place>, 32> pairs;
  for (const auto& [weight, gradient] : arrays) {
    if (gradient.storage().is_gradient() && weight.shape().elements() > 0)
      pairs.emplace_back(place_of(weight), place_of(gradient));
  }
  std::sort(pairs.begin(), pairs.end());
  TN_REQUIRE(std::adjacent_find(pairs.begin(), pairs.end()) == pairs.end(),
             "a weight appears twice in one step, with the same gradient; list a shared weight once");
}

}  // namespace

void FindNewGradients(StepArrays arrays, std::span<int32_t> is_new) {
  const Inspection inspection(arrays);
  for (size_t index = 0; index < arrays.size(); ++index) is_new[index] = inspection.EventOf(index) == Event::kComputed;
}

void RequireUnusedGradients(StepArrays arrays) {
  RequireDistinct(arrays);
  const Inspection inspection(arrays);
  const std::scoped_lock lock(ApplicationsMutex());
  bool any_has_values = arrays.empty();
  for (size_t index = 0; index < arrays.size(); ++index) {
    const Event event = inspection.EventOf(index);
    // Another library may have written shared memory.
    const bool is_shared = arrays[index].gradient.storage().is_shared;
    if (event == Event::kAbandoned || (event == Event::kUsed && !is_shared && WasApplied(arrays[index]))) {
      Fail(ErrorCode::kInvalidState,
           {"the gradient of weight ", index, ", of ", arrays[index].weight.spec(),
            event == Event::kUsed ? ", has been applied already" : ", comes from a backward pass that failed",
            ", and since then no backward pass has reached it and nothing has been assigned to it"});
    }
    any_has_values = any_has_values || event != Event::kNone || is_shared;
  }
  if (!any_has_values) Fail(ErrorCode::kInvalidState, {"no backward pass has reached any of the gradients"});
}

void MarkGradientsUsed(StepArrays arrays) {
  const std::scoped_lock lock(ApplicationsMutex());
  for (const auto& pair : arrays) {
    if (!pair.gradient || !pair.gradient.storage().is_gradient()) continue;
    GradientLog& log = pair.gradient.storage().gradient_log;
    // One that nothing has written is zero in every batch.
    if (log.last_event == Event::kNone) continue;
    if (log.last_event.exchange(Event::kUsed) != Event::kUsed) log.applications.clear();
    log.has_new_terms.store(false, std::memory_order_relaxed);
    std::erase_if(log.applications, [](const auto& application) { return application.weight.expired(); });
    if (!WasApplied(pair)) log.applications.push_back({pair.gradient.byte_offset(), pair.weight.weak_storage()});
  }
}

}  // namespace tn
