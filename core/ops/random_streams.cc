#include "core/ops/random_streams.h"

#include <sys/random.h>

#include <ctime>
#include <mutex>

#include "kernels/common/threads.h"

namespace tn {
namespace {

class RandomStreams {
 public:
  static RandomStreams& Get() {
    static RandomStreams& streams = *new RandomStreams;
    return streams;
  }

  void Seed(uint64_t seed) {
    const std::scoped_lock lock(mutex_);
    next_ = {seed, 0};
  }

  RandomStream Next() {
    const std::scoped_lock lock(mutex_);
    return {next_.seed, next_.id++};
  }

 private:
  RandomStreams() {
    if (getentropy(&next_.seed, sizeof next_.seed) != 0) next_.seed = static_cast<uint64_t>(time(nullptr));
  }

  ForkSafeMutex mutex_;
  RandomStream next_;
};

}  // namespace

RandomStream NextRandomStream() { return RandomStreams::Get().Next(); }

void SeedRandom(uint64_t seed) { RandomStreams::Get().Seed(seed); }

}  // namespace tn
