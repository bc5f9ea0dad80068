#pragma once

#include <sys/stat.h>

#include <array>
#include <cstdint>

namespace tn {

// What the file system says of a file at one moment. Two of them tell whether it was written to in between.
class FileState {
 public:
  FileState() = default;
  explicit FileState(const struct stat& status);

  int64_t status_changed_ns() const { return status_changed_ns_; }

  // A program can put the time of writing back, but not the time of the last change of status. So a change of status
  // counts as a write, unless new permissions, owners or links explain it, or `was_renamed` does.
  bool WasWrittenSince(const FileState& earlier, bool was_renamed = false) const;

  // File times advance in ticks of a few milliseconds. For a file that has just been written, this waits until a later
  // write can no longer get the same time.
  void AwaitNextTick() const;

 private:
  int64_t size_ = 0;
  int64_t written_ns_ = 0;
  int64_t status_changed_ns_ = 0;
  std::array<uint32_t, 4> links_and_rights_{};
};

}  // namespace tn
