#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <vector>

#include "core/engine/task.h"
#include "kernels/base/function_ref.h"

namespace tn {

enum class EngineMode : uint8_t {
  kAuto,    // A task whose inputs are ready runs on the caller's thread; any other is queued.
  kAsync,   // Every task is queued.
  kInline,  // The caller waits for the task's turn and runs it.
};

struct QueueSize {
  int64_t tasks = 0;
  int64_t bytes = 0;
};

// Orders tasks by the variables that they read and write. A submitter waits while the queue is at its bound.
class Engine {
 public:
  static Engine& Get();

  // A task's own failure is never thrown from here, whichever thread runs it.
  template <class ConcreteTask>
  void Submit(ConcreteTask& task) {
    if (!TryOnCaller(task)) Enqueue(std::make_unique<ConcreteTask>(std::move(task)));
  }

  // The first half of Submit. If it returns false, the task has not been submitted, and is for SubmitToWorker.
  bool TryOnCaller(Task& task);
  // Leaves the task to a worker even if it could run now.
  void SubmitToWorker(std::unique_ptr<Task> task) { Enqueue(std::move(task)); }

  // Waits for the task's turn and runs it here. Throws its error, or the failure of an input, which counts as raised.
  void RunAndRaise(Task& task);

  // The sequence number of the last task that was submitted.
  int64_t last_sequence();
  // What that number was when a failure was last raised.
  int64_t last_raise() const { return last_raise_.load(std::memory_order_relaxed); }

  // Waits for all tasks submitted so far.
  void Drain();
  // Drains, then raises the first of this submitter's failures that nobody has seen.
  void WaitAll(int64_t submitter);

  // Runs `action` while no task is queued or running.
  void WhileIdle(FunctionRef<void()> action);
  // Drains and joins the workers, which start again on demand.
  void StopWorkers();

  void BeforeFork();
  void AfterForkInParent();
  void AfterForkInChild();

  EngineMode mode() const { return mode_.load(std::memory_order_relaxed); }
  void SetMode(EngineMode mode) { mode_.store(mode); }
  QueueSize queued();
  QueueSize bound();
  void SetBound(QueueSize bound);

 private:
  using Lock = std::unique_lock<std::mutex>;

  Engine() = default;

  void Enqueue(std::unique_ptr<Task> task);
  void AwaitTurn(Lock& lock, Task& task);

  static void MergeAccesses(Task& task);
  void Admit(Task& task);
  void Retire(Task& task);
  void MakeReady(Task& task);

  std::shared_ptr<Failure> Execute(Task& task) noexcept;
  std::shared_ptr<Failure> RecordFailure(const Task& task) noexcept;

  void StartWorkers();
  static void* Work(void* engine);
  void Close(Lock& lock);
  void Reopen();

  template <class Predicate>
  void Await(Lock& lock, const Predicate& ready);
  void AnnounceProgress();

  std::atomic<EngineMode> mode_ = EngineMode::kAuto;
  std::mutex mutex_;
  std::condition_variable progress_;
  std::condition_variable work_ready_;
  int waiting_callers_ = 0;
  bool closed_ = false;  // Nothing is admitted.
  bool stopping_ = false;
  int64_t admitted_ = 0;  // Unfinished tasks, queued or on their callers' threads.
  int64_t last_sequence_ = 0;
  std::atomic<int64_t> last_raise_ = 0;
  QueueSize queued_;
  QueueSize bound_;
  Task* oldest_queued_ = nullptr;
  Task* newest_queued_ = nullptr;
  Task* first_ready_ = nullptr;
  Task* last_ready_ = nullptr;
  std::vector<pthread_t> workers_;
  std::vector<std::shared_ptr<Failure>> failures_;
};

}  // namespace tn
