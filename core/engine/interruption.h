// Lets a caller end a long wait or a long read, as for Ctrl-C. The library installs no signal handler, so it asks.
#pragma once

#include <chrono>
#include <cstdint>

namespace tn {

// While one exists, CheckInterruption on its thread asks `poll`, which may be null, whether to go on.
class Interruptible {
 public:
  using Poll = int32_t (*)(void* argument);

  Interruptible(Poll poll, void* argument);
  Interruptible(const Interruptible&) = delete;
  Interruptible& operator=(const Interruptible&) = delete;
  ~Interruptible();

 private:
  friend void CheckInterruption();

  Poll poll_;
  void* argument_;
  Interruptible* outer_;
  std::chrono::steady_clock::time_point due_;
};

// Raises kCallback if the caller wants to stop. It is cheap enough to call for each sample or each turn of a wait.
void CheckInterruption();

}  // namespace tn
