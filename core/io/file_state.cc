#include "core/io/file_state.h"

#include <chrono>
#include <ctime>
#include <thread>

namespace tn {
namespace {

constexpr int kLongestWaitMs = 20;  // Twice the longest tick. A file server's clock may be far ahead of ours.

// It wraps for a time that is centuries away, which a file may claim.
int64_t Nanoseconds(const timespec& time) {
  return static_cast<int64_t>(static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec);
}

}  // namespace

FileState::FileState(const struct stat& status)
    : size_(status.st_size),
      written_ns_(Nanoseconds(status.st_mtim)),
      status_changed_ns_(Nanoseconds(status.st_ctim)),
      links_and_rights_{static_cast<uint32_t>(status.st_nlink), status.st_mode, status.st_uid, status.st_gid} {}

bool FileState::WasWrittenSince(const FileState& earlier, bool was_renamed) const {
  if (size_ != earlier.size_ || written_ns_ != earlier.written_ns_) return true;
  return status_changed_ns_ != earlier.status_changed_ns_ && links_and_rights_ == earlier.links_and_rights_ &&
         !was_renamed;
}

void FileState::AwaitNextTick() const {
  for (int waited = 0; waited < kLongestWaitMs; ++waited) {
    timespec now{};
    if (clock_gettime(CLOCK_REALTIME_COARSE, &now) != 0 || Nanoseconds(now) > status_changed_ns_) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

}  // namespace tn
