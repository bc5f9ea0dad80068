// Operators that foreign code defines. They run on the calling thread, with no lock held, and see detached arrays.
#pragma once

#include <string>
#include <vector>

#include "core/autograd/tape.h"
#include "core/ops/partial_spec.h"

namespace tn {

// Whatever a forward call leaves for its backward calls.
using CustomState = std::shared_ptr<void>;

class CustomOp {
 public:
  struct Gradient {
    NDArrays inputs;  // Empty, like `outputs`, unless the operator `reads_arrays`.
    NDArrays outputs;
    NDArrays out_grads;
    std::span<const bool> wanted;
  };

  CustomOp(const CustomOp&) = delete;
  CustomOp& operator=(const CustomOp&) = delete;
  virtual ~CustomOp() = default;

  // Fills in what it can.
  virtual void Infer(PartialSpecs& inputs, PartialSpecs& outputs) const = 0;
  // `state` is empty, or that of an earlier call which has no further use for it.
  virtual NDArrays Forward(const Modes& modes, const NDArrays& inputs, CustomState& state) const = 0;
  // Returns an array for each input; an empty one is zero.
  virtual NDArrays Backward(const Modes& modes, const Gradient& call, const CustomState& state) const = 0;

  bool IsAuxiliary(int input) const { return input >= std::ssize(input_names) - auxiliary_count; }
  void CheckInputCount(int64_t given) const;

  std::string name;
  std::vector<std::string> input_names;  // The auxiliary states come last.
  std::vector<std::string> output_names;
  int auxiliary_count = 0;
  bool reads_arrays = true;

 protected:
  CustomOp() = default;
};

// A call on the tape.
class CustomCallEntry : public TapeEntry {
 public:
  // How many there are in the process.
  static int64_t LiveCount();

  ~CustomCallEntry() override;

  const std::shared_ptr<const CustomOp> op;
  const CustomState state;

 protected:
  CustomCallEntry(std::shared_ptr<const CustomOp> called, CustomState left);
};

// Runs the operator, and records it if the modes say so. The results are new arrays on the storage of its own.
Variables InvokeCustom(const Modes& modes, const std::shared_ptr<const CustomOp>& op, const VariableList& inputs,
                       CustomState& state);

}  // namespace tn
