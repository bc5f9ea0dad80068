#include "core/ops/random_streams.h"

#include <sys/random.h>
#include <unistd.h>

#include <ctime>
#include <mutex>

#include "kernels/common/threads.h"

namespace tn {
namespace {

uint64_t FreshSeed() {
  uint64_t seed = 0;
  if (getentropy(&seed, sizeof seed) == 0) return seed;
  return static_cast<uint64_t>(getpid()) << 32 ^ static_cast<uint64_t>(time(nullptr));
}

class RandomStreams {
 public:
  static RandomStreams& Get() {
    static RandomStreams& streams = *new RandomStreams;
    return streams;
  }

  void Seed(uint64_t seed) {
    const std::scoped_lock lock(mutex_);
    next_ = {seed, 0};
    was_seeded_ = true;
  }

  void ReseedUnlessSeeded() {
    const std::scoped_lock lock(mutex_);
    if (!was_seeded_) next_ = {FreshSeed(), 0};
  }

  RandomStream Next() {
    const std::scoped_lock lock(mutex_);
    return {next_.seed, next_.id++};
  }

 private:
  RandomStreams() = default;

  ForkSafeMutex mutex_;
  RandomStream next_{FreshSeed(), 0};
  bool was_seeded_ = false;
};

}  // namespace

RandomStream NextRandomStream() { return RandomStreams::Get().Next(); }

void SeedRandom(uint64_t seed) { RandomStreams::Get().Seed(seed); }

void RefreshRandomSeed() { RandomStreams::Get().ReseedUnlessSeeded(); }

}  // namespace tn
