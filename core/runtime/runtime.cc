#include "core/runtime/runtime.h"

#include "core/graph/lower/plan.h"
#include "core/memory/devices.h"
#include "core/memory/foreign.h"
#include "core/ops/random_streams.h"
#include "core/ops/registry.h"
#include "core/runtime/settings.h"
#include "kernels/cpu/runtime/thread_pool.h"

namespace tn {
namespace {

// The engine is drained first, because running tasks take the other locks. That also keeps fork out of oneDNN.
void BeforeFork() {
  Engine::Get().BeforeFork();
  ForkSafeMutex::LockAll();
}

void AfterForkInParent() {
  SplitRandomStreams(false);
  ForkSafeMutex::UnlockAll();
  Engine::Get().AfterForkInParent();
}

void AfterForkInChild() {
  SplitRandomStreams(true);
  ForkSafeMutex::UnlockAll();
  cpu::ForgetThreads();
  ForgetOpeningGpus();
  Engine::Get().AfterForkInChild();
}

}  // namespace

void EnsureStarted() {
  // If this throws, the next call tries again, so a bad variable is reported by every call.
  [[maybe_unused]] static const bool started = [] {
    LoadSettings();
    OpCount();
    StartRandomStreams();
    if (pthread_atfork(BeforeFork, AfterForkInParent, AfterForkInChild) != 0) throw std::bad_alloc();
    return true;
  }();
}

void Shutdown() {
  Engine::Get().StopWorkers();
  Engine::Get().WhileIdle([] { cpu::StopThreads(); });
  TrimMemory();
}

void WaitAll(int64_t submitter) {
  Engine::Get().WaitAll(submitter);
  ForEachPool([](BufferPool& pool) { pool.device().Finish(); });
}

void TrimMemory() {
  Engine::Get().Drain();
  ForEachPool([](BufferPool& pool) { pool.Trim(); });
}

RuntimeStats CollectStats() {
  int64_t primitives = 0;
  ForEachPool([&](BufferPool& pool) { primitives += pool.device().CachedPrimitives(); });
  return {SumOfPoolStats(), Engine::Get().queued(), ForeignBytes(), primitives, LivePlanCount()};
}

}  // namespace tn
