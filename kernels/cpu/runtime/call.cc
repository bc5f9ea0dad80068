#include "kernels/cpu/runtime/call.h"

#include "kernels/cpu/runtime/convert.h"
#include "kernels/cpu/runtime/layout.h"

namespace tn::cpu {
namespace {

bool CanHold(const Operand& array, Layout layout) {
  return layout.plain() || (IsWholeBlock(array) && !array.block->stays_plain);
}

}  // namespace

Call::Call(const Launch& launch) : KernelCall(launch) {
  // What is only partly replaced must be plain, and must become so before any pointer into it is handed out.
  for (const Operand& input : launch.inputs) {
    if (input.updated) MakeBlockPlain(input, launch.scratch);
  }
  for (const Operand& output : launch.outputs) {
    if (!IsWholeBlock(output)) MakeBlockPlain(output, launch.scratch);
  }
}

Layout Call::StoredLayout(int index) const {
  const Operand& input = launch_.inputs[index];
  return IsStoredAs(input, input.block->layout) ? input.block->layout : Layout{};
}

const std::byte* Call::Read(int index, DType dtype, Layout layout) {
  const Operand& input = launch_.inputs[index];
  const ArraySpec& spec = *input.spec;
  const std::byte* data = AddressOf(input);
  if (!IsStoredAs(input, layout)) {
    data = ReadPlain(input, launch_.scratch);
    if (!layout.plain()) {
      auto* arranged = Scratch<std::byte>(spec.bytes());
      ToChannelsLast(data, arranged, SizeOf(spec.dtype), spec.shape.elements(), layout);
      data = arranged;
    }
  }
  if (dtype == spec.dtype) return data;
  auto* converted = Scratch<std::byte>(spec.shape.elements() * SizeOf(dtype));
  Convert(data, spec.dtype, converted, dtype, spec.shape.elements());
  return converted;
}

void Call::CopyInput(int index, void* to) { CopyPlain(launch_.inputs[index], to, launch_.scratch); }

std::byte* Call::Write(int index, DType dtype, Layout layout, InPlace in_place) {
  const Operand& output = launch_.outputs[index];
  const bool direct = dtype == output.spec->dtype && CanHold(output, layout) && !OverlapsInput(output, in_place);
  std::byte* data = direct ? AddressOf(output) : Scratch<std::byte>(output.spec->shape.elements() * SizeOf(dtype));
  results_.push_back({&output, data, dtype, layout});
  return data;
}

std::byte* Call::Update(int index, DType dtype) {
  auto* data = const_cast<std::byte*>(Read(index, dtype));
  results_.push_back({&launch_.inputs[index], data, dtype, Layout{}});
  return data;
}

void Call::Finish() {
  for (Result& result : results_) {
    const Operand& array = *result.array;
    const int64_t elements = array.spec->shape.elements();
    if (!CanHold(array, result.layout)) {
      auto* plain = Scratch<std::byte>(elements * SizeOf(result.dtype));
      FromChannelsLast(result.data, plain, SizeOf(result.dtype), elements, result.layout);
      result = {&array, plain, result.dtype, Layout{}};
    }
    if (result.data != AddressOf(array)) {
      Convert(result.data, result.dtype, AddressOf(array), array.spec->dtype, elements);
    }
    array.block->layout = result.layout;
  }
}

}  // namespace tn::cpu
