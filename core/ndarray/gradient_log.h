#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

namespace tn {

class Storage;

// What has been submitted for a storage that is attached as a gradient. Whether that work failed is on its Var.
struct GradientLog {
  enum class Event : uint8_t {
    kNone,
    kComputed,   // A backward pass reached it. Edits, such as clipping, leave it so.
    kAssigned,   // With no pass since the last step, the program gave it values that it did not read from it in place.
    kUsed,       // A step took it.
    kAbandoned,  // The pass that was to reach it threw.
  };

  struct Application {
    int64_t gradient_offset;
    std::weak_ptr<Storage> weight;
  };

  void NoteAssignment() {
    if (last_event != Event::kComputed) last_event = Event::kAssigned;
  }

  // The `pass_began` of the last backward pass of all, for arrays that are only computed from gradients.
  static inline std::atomic<int64_t> latest_pass_began = 0;

  std::atomic<Event> last_event = Event::kNone;
  // A pass has added to it, without failing, since the last step.
  std::atomic<bool> has_new_terms = false;
  // The engine's sequence number just before the last pass that reached it.
  std::atomic<int64_t> pass_began = 0;
  // While the last event is kUsed: the weights that it was applied to. Only core/training touches this, under a lock.
  std::vector<Application> applications;
};

}  // namespace tn
