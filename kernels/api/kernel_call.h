#pragma once

#include "kernels/api/device.h"

namespace tn {

// Whether a kernel may be given the same memory for an output and for an input of the same size.
enum class InPlace : bool { kNo, kAllowed };

// What a kernel of any device knows of its launch, short of the arrays' memory.
class KernelCall {
 public:
  const Attrs& attrs() const { return launch_.attrs; }
  Element element() const { return launch_.element; }
  UpdateRule rule() const { return launch_.rule; }
  bool training() const { return launch_.training; }
  RandomStream random() const { return launch_.random; }

  int input_count() const { return static_cast<int>(launch_.inputs.size()); }
  int output_count() const { return static_cast<int>(launch_.outputs.size()); }
  const ArraySpec& input(int index) const { return *launch_.inputs[index].spec; }
  const ArraySpec& output(int index) const { return *launch_.outputs[index].spec; }

  // The inputs that the element function reads. A loss head has a label after them.
  int element_inputs() const { return std::min(input_count(), InfoOf(element()).operands); }
  // The attribute that is operand `operand` of the element function, for one after the inputs.
  const AttrValue& ElementScalar(int operand) const;

  template <class T>
  T* Scratch(int64_t count) {
    return reinterpret_cast<T*>(launch_.scratch.Allocate(CheckedMultiply(count, sizeof(T))));
  }

 protected:
  explicit KernelCall(const Launch& launch) : launch_(launch) {}

  bool OverlapsInput(const Operand& output, InPlace in_place) const;

  const Launch& launch_;
};

}  // namespace tn
