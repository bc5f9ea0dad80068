#pragma once

#include <map>

#include "core/distributed/job.h"

namespace tn {

// Arrays by key, and sums over the devices of this process and, for dist_sync, over the ranks of an MPI job.
// In every call, the arrays that have one key are that key's copies on several devices.
class KVStore {
 public:
  using Arrays = std::span<const KeyedArray>;

  explicit KVStore(std::string_view type);

  int rank() const { return job_ != nullptr ? job_->rank() : 0; }
  int size() const { return job_ != nullptr ? job_->size() : 1; }

  // Keeps a copy of the first array of each key, which must be new. Every rank gets rank 0's.
  void Init(int64_t submitter, Arrays values);
  // The sums replace what is kept.
  void Push(int64_t submitter, Arrays values);
  void Pull(int64_t submitter, Arrays targets);
  NDArray Value(const std::string& key);

  // These two work in place, and keep nothing. `weight` and the result are as for Job::Sum.
  double AllReduce(int64_t submitter, Arrays arrays, double weight);
  void Broadcast(int64_t submitter, Arrays arrays);

  void Barrier();
  // Whether all ranks gave this text.
  bool AllGive(std::string_view text);
  // Whether all ranks gave arrays with these keys, shapes, types and bytes.
  bool AllHold(Arrays arrays);

 private:
  struct Kept {
    NDArray array;
    Claim claim;
  };

  // What is kept under each one's key, after checking that it has the same shape.
  std::vector<NDArray> KeptFor(Arrays arrays);

  Job* job_ = nullptr;
  std::mutex mutex_;
  std::map<std::string, Kept> kept_;
};

}  // namespace tn
