// What tasks on arrays have in common.
#pragma once

#include <forward_list>

#include "core/engine/task.h"
#include "core/ndarray/ndarray.h"
#include "core/ndarray/storage.h"

namespace tn {

// Declares `task`'s use of the array. kUpdate is for lasting state, such as running statistics, which no undefined
// value may reach. To the engine, replacing part of a storage is an update too.
void DeclareArray(Task& task, const NDArray& array, Use use);

inline Operand OperandOf(const NDArray& array, bool updated = false) {
  return {&array.storage().block(), array.byte_offset(), &array.spec(), updated};
}

// For a new array that a task has failed to compute. All ones is NaN in every floating type, so it cannot pass for a
// result.
inline void Poison(const NDArray& array) noexcept {
  array.storage().var.is_undefined = true;
  array.storage().pool().device().FillBytes(array.storage().block(), array.dtype() == DType::kBool ? 0 : 0xFF);
}

class Scratch final : public ScratchSource {
 public:
  explicit Scratch(BufferPool& pool) : pool_(pool) {}

  std::byte* Allocate(int64_t bytes) override { return buffers_.emplace_front(pool_, bytes, "scratch").block().data; }

 private:
  BufferPool& pool_;
  std::forward_list<Buffer> buffers_;
};

}  // namespace tn
