#pragma once

#include <forward_list>

#include "core/autograd/tape.h"
#include "core/ops/row_blocks.h"

namespace tn {

// A builder whose values are arrays: each operator is submitted, and recorded if the modes say so, as it is applied.
class EagerBuilder final : public BlockBuilder {
 public:
  explicit EagerBuilder(const Modes& modes) : modes_(modes) { modes_.views = true; }

  Values Apply(const Op& op, Attrs attrs, std::span<const Value> inputs) override;
  DeviceType device_type() const override { return modes_.device.type; }
  int64_t ReadCount(Value count) override;

  bool works_in_blocks() const override { return !modes_.recording && device_type() == DeviceType::kCpu; }
  Value View(Value whole, int64_t first, Shape shape) override;
  void Overwrite(Value target, Value source) override;
  void WithTemporaries(FunctionRef<void()> action) override;

  // `variable` must outlive the builder. An empty one gives no value.
  Value Borrow(const Variable& variable) {
    return variable.data ? Value(*this, variable.data.spec(), &variable) : Value();
  }
  Value Keep(Variable variable) { return Borrow(results_.emplace_front(std::move(variable))); }
  static const Variable& VariableOf(Value value) { return *static_cast<const Variable*>(value.item()); }

 private:
  Modes modes_;
  std::forward_list<Variable> results_;
};

}  // namespace tn
