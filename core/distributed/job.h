#pragma once

#include <mutex>
#include <span>
#include <vector>

#include "core/distributed/mpi.h"
#include "core/ndarray/ndarray.h"
#include "core/text/digest.h"

namespace tn {

struct KeyedArray {
  std::string key;
  NDArray array;
};

// This process's part in an MPI job. The ranks must make the same calls in the same order. Each call begins by
// comparing what they ask for, so a disagreement raises on all of them and changes nothing.
// A process that exits with status 0 leaves the job, and the others go on without it.
class Job {
 public:
  // It lasts for the rest of the process.
  static Job& Join();

  // As at the start.
  int rank() const { return rank_; }
  int size() const { return size_; }

  // Replaces each array, of a compute type, by its sum over the ranks whose `weight` is not 0, and returns the mean of
  // those weights. If there are none, it changes nothing and returns 0.
  double Sum(std::span<const KeyedArray> arrays, double weight);
  // From the lowest rank.
  void Broadcast(std::span<const KeyedArray> arrays);
  void Barrier();
  bool AllGive(std::string_view text);

 private:
  enum class Action : int64_t { kSum, kBroadcast, kBarrier, kCompare, kLeave };

  struct Header {
    Action action;
    Digest::Value digest;
    double weight;
  };

  Job();

  std::unique_lock<std::mutex> TakeTurn();
  // Leaves in `headers_` those of the ranks that stay.
  void Meet(Header own);
  // `request` has a line for the action, and one for each array.
  void Agree(Action action, const std::string& request, double weight = 0);
  std::string RequestOf(int member, const std::string& own);
  // Packs the arrays into the bucket, unless it `sends_zeros`, and unpacks them after each `exchange(bytes, dtype)`.
  void InBuckets(std::span<const KeyedArray> arrays, bool sends_zeros, FunctionRef<void(int, DType)> exchange);
  static void LeaveAtExit(int status, void* job);

  std::mutex mutex_;
  Communicator ranks_;
  int rank_ = ranks_.rank();
  int size_ = ranks_.size();
  pid_t process_;
  std::vector<int> members_;  // The first rank of each that is left.
  // MPI's buffers are all here, since it may use them after a failure.
  Header own_{};
  std::vector<Header> headers_;
  std::vector<std::byte> bucket_;
};

}  // namespace tn
