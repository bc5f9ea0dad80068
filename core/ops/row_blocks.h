// A composed operator that widens a narrow array has intermediate results many times that array's size. If it treats
// rows independently, it can work on one block of rows after another, and those results stay small.
#pragma once

#include "core/ops/op.h"
#include "kernels/base/function_ref.h"

namespace tn {

// What working in blocks needs of a builder whose values are arrays.
class BlockBuilder : public Builder {
 public:
  // False while recording, when the tape keeps intermediate results anyway, and on a GPU, where small launches are
  // slow.
  virtual bool works_in_blocks() const = 0;
  // `shape.elements()` elements from element `first` on, in the same storage.
  virtual Value View(Value whole, int64_t first, Shape shape) = 0;
  virtual void Overwrite(Value target, Value source) = 0;
  // Frees the values that `action` makes when it returns.
  virtual void WithTemporaries(FunctionRef<void()> action) = 0;

 protected:
  ~BlockBuilder() = default;
};

// Whether `x` is a large array of a narrow type, whose builder can work in blocks.
bool NeedsBlocks(Value x);

// compute(inputs), where the inputs and the results begin with the same `axes` axes, which together number the rows.
// A block has the rank of its input. No kernel that `compute` applies may fail.
Values InRowBlocks(const Values& inputs, int axes, FunctionRef<Values(const Values&)> compute);

// The same for a whole operator, of whose inputs those in `divided` have rows.
Values InRowBlocks(const ComposeContext& c, int axes, ReadSet divided, Values (*compose)(const ComposeContext&));

// compute(inputs), for a function of single elements. The inputs broadcast, and no kernel may fail.
Value InElementBlocks(const Values& inputs, FunctionRef<Value(const Values&)> compute);

// For an operator that treats each sample of a batch alone.
template <Values (*kCompose)(const ComposeContext&), ReadSet kDivided = In(0)>
Values BySample(const ComposeContext& c) {
  return InRowBlocks(c, 1, kDivided, kCompose);
}

}  // namespace tn
