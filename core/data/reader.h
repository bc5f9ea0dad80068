#pragma once

#include <list>
#include <span>
#include <vector>

#include "core/data/source.h"
#include "core/ndarray/ndarray.h"
#include "kernels/base/threads.h"

namespace tn {

// Shards, shuffles and batches the samples of a source. Thread-safe.
class Reader {
 public:
  struct Batch {
    NDArray data;
    NDArray label;
    int64_t padding;
  };

  Reader(std::string_view kind, std::span<const std::pair<std::string_view, std::string_view>> options);
  // One of `parts` equal ranges of the samples of `whole`, from the same open files.
  Reader(const Reader& whole, int64_t part, int64_t parts);

  const Source& source() const { return *source_; }
  bool is_whole() const { return count_ == source_->count; }
  ArraySpec data_spec() const { return {Shape{batch_size_}.Then(source_->data_shape), source_->dtype}; }
  ArraySpec label_spec() const { return {Shape{batch_size_}.Then(source_->label_shape), source_->label_dtype}; }
  int64_t batch_count() const { return count_ / batch_size_ + (pads_ && count_ % batch_size_ != 0 ? 1 : 0); }

  Batch Read(int64_t pass, int64_t batch);

 private:
  class FillTask;
  // A batch that a worker fills. If that fails, it is read again when it is wanted, which then raises the error.
  struct Ahead {
    int64_t pass;
    int64_t number;
    Batch batch;
    std::shared_ptr<bool> filled;
    std::array<Claim, 2> claims;
  };

  void ChooseRange(int64_t part, int64_t parts);
  std::vector<int64_t> SamplesOf(int64_t pass, int64_t batch);
  std::unique_ptr<FillTask> Prepare(int64_t pass, int64_t batch);
  std::optional<Batch> TakeAhead(int64_t pass, int64_t batch);
  void ReadAhead(int64_t pass, int64_t first);

  const SourceKind& kind_;
  std::shared_ptr<const Source> source_;
  int64_t batch_size_;
  int64_t first_ = 0;  // This shard's range of the source.
  int64_t count_ = 0;
  int64_t most_ahead_;
  bool pads_;  // Otherwise a short last batch is dropped.
  bool shuffles_;
  uint64_t seed_;
  uint64_t change_seed_;

  ForkSafeMutex mutex_;
  std::vector<int64_t> order_;  // That of the latest pass, if it shuffles.
  int64_t ordered_pass_ = -1;
  std::list<Ahead> ahead_;
};

}  // namespace tn
