#include "core/distributed/job.h"

#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <numeric>

#include "kernels/base/error.h"

namespace tn {
namespace {

constexpr int64_t kBucketBytes = 4 << 20;

// It waits for the arrays, so that a failure of theirs is raised before any rank has begun.
std::string Request(const char* action, std::span<const KeyedArray> arrays) {
  std::string request = action;
  for (const auto& [key, array] : arrays) {
    array.Wait();
    request += Text({"\n'", key, "' of ", array.spec()});
  }
  return request;
}

}  // namespace

Job& Job::Join() {
  static Job& job = *new Job;
  return job;
}

Job::Job() : process_(getpid()), members_(size_), bucket_(kBucketBytes) {
  std::iota(members_.begin(), members_.end(), 0);
  if (on_exit(LeaveAtExit, this) != 0) throw std::bad_alloc();
}

// After a failure MPI is not finalized, which makes the launcher end the other ranks.
void Job::LeaveAtExit(int status, void* job) {
  auto& self = *static_cast<Job*>(job);
  if (status != 0 || self.process_ != getpid()) return;
  const std::unique_lock lock(self.mutex_, std::try_to_lock);
  if (!lock || self.ranks_.has_failed() || !Communicator::IsRunning()) return;
  try {
    self.Meet({Action::kLeave, {}, 0});
    self.ranks_.Finalize();
  } catch (const std::exception&) {
    return;
  }
}

std::unique_lock<std::mutex> Job::TakeTurn() {
  if (process_ != getpid()) Fail(ErrorCode::kInvalidState, {"the child of fork() is not a rank of the job"});
  return std::unique_lock(mutex_);
}

void Job::Meet(Header own) {
  const auto leaves = [](const Header& header) { return header.action == Action::kLeave; };
  own_ = own;
  headers_.resize(ranks_.size());
  ranks_.AllGather(&own_, headers_.data(), sizeof(Header), !leaves(own));
  if (std::ranges::none_of(headers_, leaves)) return;
  ranks_.Shrink(!leaves(own));
  for (auto member = std::ssize(members_) - 1; member >= 0; --member) {
    if (leaves(headers_[member])) members_.erase(members_.begin() + member);
  }
  std::erase_if(headers_, leaves);
}

std::string Job::RequestOf(int member, const std::string& own) {
  constexpr int kLongest = 1 << 20;
  std::memset(bucket_.data(), 0, kLongest + 1);
  own.copy(reinterpret_cast<char*>(bucket_.data()), kLongest);
  ranks_.Broadcast(bucket_.data(), kLongest, member);
  return reinterpret_cast<const char*>(bucket_.data());
}

void Job::Agree(Action action, const std::string& request, double weight) {
  Meet({action, Digest().Add(request).value(), weight});
  const auto other = std::ranges::find_if(headers_, [&](const Header& header) {
    return header.action != headers_[0].action ||
           (header.action != Action::kCompare && header.digest != headers_[0].digest);
  });
  if (other == headers_.end()) return;
  const auto member = static_cast<int>(other - headers_.begin());
  const std::array requests{RequestOf(0, request), RequestOf(member, request)};
  std::array<std::string_view, 2> rest{requests[0], requests[1]};
  std::array<std::string_view, 2> lines;
  while (lines[0] == lines[1] && !(rest[0].empty() && rest[1].empty()))
    lines = {TakeField(rest[0], '\n'), TakeField(rest[1], '\n')};
  const auto shown = [](std::string_view line) { return line.empty() ? "nothing more" : line; };
  Fail(ErrorCode::kInvalidArgument, {"the ranks disagree: where rank ", members_[0], " has ", shown(lines[0]),
                                     ", rank ", members_[member], " has ", shown(lines[1])});
}

void Job::InBuckets(std::span<const KeyedArray> arrays, bool sends_zeros, FunctionRef<void(int, DType)> exchange) try {
  std::vector<NDArray> pieces;
  int64_t used = 0;
  const auto flush = [&] {
    if (pieces.empty()) return;
    exchange(static_cast<int>(std::exchange(used, 0)), pieces[0].dtype());
    const std::byte* from = bucket_.data();
    for (const NDArray& piece : std::exchange(pieces, {})) {
      piece.CopyFromHost(from);
      from += piece.spec().bytes();
    }
  };
  for (const auto& [key, array] : arrays) {
    if (!pieces.empty() && pieces[0].dtype() != array.dtype()) flush();
    for (int64_t first = 0; first < array.shape().elements();) {
      const int64_t count = std::min(array.shape().elements() - first, (kBucketBytes - used) / SizeOf(array.dtype()));
      const NDArray& piece = pieces.emplace_back(array.View(first, {count}));
      if (sends_zeros) {
        std::memset(&bucket_[used], 0, piece.spec().bytes());
      } else {
        piece.CopyToHost(&bucket_[used]);
      }
      first += count;
      used += piece.spec().bytes();
      if (used == kBucketBytes) flush();
    }
  }
  flush();
} catch (...) {
  ranks_.MarkFailed();
  throw;
}

double Job::Sum(std::span<const KeyedArray> arrays, double weight) {
  const auto turn = TakeTurn();
  Agree(Action::kSum, Request("a sum", arrays), weight);
  // A running mean, so that equal weights give exactly that weight.
  double mean = 0;
  int count = 0;
  for (const Header& header : headers_) {
    if (header.weight != 0) mean += (header.weight - mean) / ++count;
  }
  if (count == 0 || ranks_.size() == 1) return mean;
  InBuckets(arrays, weight == 0, [&](int bytes, DType dtype) {
    ranks_.Sum(bucket_.data(), static_cast<int>(bytes / SizeOf(dtype)), dtype);
  });
  return mean;
}

void Job::Broadcast(std::span<const KeyedArray> arrays) {
  const auto turn = TakeTurn();
  Agree(Action::kBroadcast, Request("a broadcast", arrays));
  InBuckets(arrays, ranks_.rank() != 0, [&](int bytes, DType) { ranks_.Broadcast(bucket_.data(), bytes, 0); });
}

void Job::Barrier() {
  const auto turn = TakeTurn();
  Agree(Action::kBarrier, "a barrier");
}

bool Job::AllGive(std::string_view text) {
  const auto turn = TakeTurn();
  Agree(Action::kCompare, Text({"a comparison of its data\n", text}));
  return std::ranges::all_of(headers_, [&](const Header& header) { return header.digest == own_.digest; });
}

}  // namespace tn
