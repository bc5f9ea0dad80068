#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "core/engine/task.h"
#include "core/memory/devices.h"
#include "core/memory/foreign.h"
#include "core/ndarray/gradient_log.h"

namespace tn {

// The memory behind an array and its views. Only a task that has its turn on `var` may touch the block.
class Storage {
 public:
  // Takes memory from the device's pool.
  Storage(DeviceId id, int64_t bytes, const char* purpose, std::unique_ptr<const Buffer::Note> note)
      : id_(id),
        pool_(PoolFor(id)),
        buffer_(std::in_place, pool_, bytes, purpose, std::move(note)),
        block_(buffer_->block()) {}

  // Wraps memory of another library, which `foreign_owner` then adopts.
  Storage(DeviceId id, std::byte* data, int64_t bytes, bool read_only)
      : is_shared(true),
        id_(id),
        pool_(PoolFor(id)),
        foreign_(new Foreign{{.data = data, .bytes = bytes, .stays_plain = true}, ForeignOwner(bytes), read_only}),
        block_(foreign_->block) {}

  DeviceId id() const { return id_; }
  BufferPool& pool() const { return pool_; }
  Block& block() const { return block_; }
  // Null for foreign memory.
  Buffer* buffer() { return buffer_ ? &*buffer_ : nullptr; }
  int64_t bytes() const { return block_.bytes; }
  bool read_only() const { return foreign_ && foreign_->read_only; }
  ForeignOwner& foreign_owner() const { return foreign_->owner; }

  Var var;
  // Counts the writes submitted, so that a gradient can tell whether what it saved has changed.
  std::atomic<int64_t> version = 0;
  // Foreign code can see the memory, so work on it finishes before its call returns.
  std::atomic<bool> is_shared = false;
  // How often it has been attached as a gradient, which a backward pass may write.
  std::atomic<int64_t> attachments = 0;
  bool is_gradient() const { return attachments > 0; }
  GradientLog gradient_log;

 private:
  struct Foreign {
    Block block;
    ForeignOwner owner;
    bool read_only;
  };

  DeviceId id_;
  BufferPool& pool_;
  std::optional<Buffer> buffer_;
  std::unique_ptr<Foreign> foreign_;
  Block& block_;
};

}  // namespace tn
