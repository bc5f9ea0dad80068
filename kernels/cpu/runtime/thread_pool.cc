#include "kernels/cpu/runtime/thread_pool.h"

#include <sched.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <vector>

#include "kernels/base/threads.h"
#include "kernels/cpu/runtime/cpu_quota.h"

namespace tn::cpu {
namespace {

// Long enough to bridge the interpreter's time between two operators.
constexpr std::chrono::microseconds kSpinTime{200};

thread_local bool in_parallel_region = false;

void Relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#endif
}

// Returns whether `ready` came true within kSpinTime.
template <class Predicate>
bool SpinUntil(const Predicate& ready) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  do {
    for (int spin = 0; spin < 64; ++spin) {
      if (ready()) return true;
      Relax();
    }
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

// The kernel can leave a worker on its caller's processor for seconds while another idles. This moves it off, and
// leaves it free to run anywhere again.
void LeaveProcessor(int processor) {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  cpu_set_t others = allowed;
  CPU_CLR(processor, &others);
  if (sched_setaffinity(0, sizeof others, &others) == 0) sched_setaffinity(0, sizeof allowed, &allowed);
}

class ParallelRegion {
 public:
  ParallelRegion() : was_inside_(std::exchange(in_parallel_region, true)) {}
  ParallelRegion(const ParallelRegion&) = delete;
  ParallelRegion& operator=(const ParallelRegion&) = delete;
  ~ParallelRegion() { in_parallel_region = was_inside_; }

 private:
  bool was_inside_;
};

class ThreadPool {
 public:
  // Returns false, having done nothing, if another caller has the pool.
  bool TryRun(int count, FunctionRef<void(int)> job) {
    const std::unique_lock turn(turn_, std::try_to_lock);
    if (!turn.owns_lock()) return false;
    StartWorkers();
    callers_processor_.store(sched_getcpu(), std::memory_order_relaxed);
    job_ = &job;
    count_ = count;
    unfinished_.store(count, std::memory_order_relaxed);
    unclaimed_.store(count - 1);
    if (sleepers_.load() > 0) Notify(work_posted_);

    Run(0);  // Always the first, so that it finds in its cache what it had last time.
    RunUnclaimedJobs();
    const auto finished = [this] { return unfinished_.load() == 0; };
    if (!SpinUntil(finished)) Sleep(work_done_, waiting_callers_, finished);
    if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
    return true;
  }

  // Its locks may be held by threads that do not exist, so it is not destroyed.
  void Forget() {
    const std::vector<pthread_t> gone = std::move(workers_);
    std::construct_at(this);
  }

  void Stop() {
    stopping_.store(true);
    Notify(work_posted_);
    for (const pthread_t worker : workers_) pthread_join(worker, nullptr);
    workers_.clear();
    stopping_.store(false);
  }

 private:
  void StartWorkers() {
    const auto wanted = static_cast<size_t>(ThreadCount() - 1);
    workers_.reserve(wanted);
    while (workers_.size() < wanted) workers_.push_back(StartThread("tenure-compute", &Work, this));
  }

  static void* Work(void* argument) {
    auto& pool = *static_cast<ThreadPool*>(argument);
    const ParallelRegion region;
    const auto wanted = [&] { return pool.unclaimed_.load() > 0 || pool.stopping_.load(); };
    while (!pool.stopping_.load()) {
      const int processor = sched_getcpu();
      if (processor >= 0 && processor == pool.callers_processor_.load(std::memory_order_relaxed))
        LeaveProcessor(processor);
      if (!SpinUntil(wanted)) pool.Sleep(pool.work_posted_, pool.sleepers_, wanted);
      pool.RunUnclaimedJobs();
    }
    return nullptr;
  }

  // A claim keeps the caller waiting, so `job_` and `count_` are stable once one has succeeded.
  void RunUnclaimedJobs() {
    for (int left = unclaimed_.load(); left > 0; left = unclaimed_.load()) {
      if (unclaimed_.compare_exchange_weak(left, left - 1)) Run(count_ - left);
    }
  }

  void Run(int index) {
    try {
      (*job_)(index);
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      if (!error_) error_ = std::current_exception();
    }
    if (unfinished_.fetch_sub(1) == 1 && waiting_callers_.load() > 0) Notify(work_done_);
  }

  template <class Predicate>
  void Sleep(std::condition_variable& event, std::atomic<int>& sleepers, const Predicate& ready) {
    std::unique_lock lock(mutex_);
    ++sleepers;
    event.wait(lock, ready);
    --sleepers;
  }

  void Notify(std::condition_variable& event) {
    const std::scoped_lock lock(mutex_);
    event.notify_all();
  }

  std::mutex turn_;
  std::vector<pthread_t> workers_;
  const FunctionRef<void(int)>* job_ = nullptr;
  int count_ = 0;
  std::exception_ptr error_;
  std::atomic<int> callers_processor_ = -1;
  std::atomic<int> unclaimed_ = 0;
  std::atomic<int> unfinished_ = 0;
  std::atomic<int> sleepers_ = 0;
  std::atomic<int> waiting_callers_ = 0;
  std::atomic<bool> stopping_ = false;
  std::mutex mutex_;
  std::condition_variable work_posted_;
  std::condition_variable work_done_;
};

// Never destroyed: workers may outlive static destructors.
ThreadPool& Pool() {
  static ThreadPool& pool = *new ThreadPool;
  return pool;
}

constinit std::atomic<int> thread_count = 1;

}  // namespace

int ThreadCount() { return thread_count.load(std::memory_order_relaxed); }

int DefaultThreadCount() {
  std::vector<cpu_set_t> mask(8);
  const size_t mask_bytes = mask.size() * sizeof(cpu_set_t);
  const int allowed = sched_getaffinity(0, mask_bytes, mask.data()) == 0 ? CPU_COUNT_S(mask_bytes, mask.data()) : 1;
  return std::min(allowed, CpuQuota("/proc/self/cgroup", "/sys/fs/cgroup").value_or(allowed));
}

void StopThreads() { Pool().Stop(); }

void SetThreadCount(int count) {
  StopThreads();
  thread_count.store(count);
}

// The old object is abandoned, not destroyed: its locks may be held by threads that the child does not have.
void ForgetThreads() { Pool().Forget(); }

bool InParallelRegion() { return in_parallel_region; }

void RunJobs(int count, FunctionRef<void(int)> job) {
  const bool may_share = count > 1 && !in_parallel_region && ThreadCount() > 1;
  const ParallelRegion region;
  if (may_share && Pool().TryRun(count, job)) return;
  for (int index = 0; index < count; ++index) job(index);
}

}  // namespace tn::cpu
