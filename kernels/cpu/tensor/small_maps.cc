#include "kernels/cpu/tensor/small_maps.h"

#include "kernels/cpu/simd/element_rows.h"

namespace tn::cpu {
namespace {

// Too few to be shared between threads.
constexpr int64_t kMostElements = 4096;

bool IsPlainFloat32(const Operand& array) {
  return array.spec->dtype == DType::kFloat32 && array.block->layout.plain();
}

}  // namespace

bool RunSmallMap(const Launch& launch) {
  const Operand& output = launch.outputs[0];
  ElementRow row{.out = AddressOf(output), .length = output.spec->shape.elements()};
  const int operands = InfoOf(launch.element).operands;
  if (row.length > kMostElements || !IsPlainFloat32(output) || std::ssize(launch.inputs) != operands) return false;
  const auto target = reinterpret_cast<uintptr_t>(row.out);
  for (int index = 0; index < operands; ++index) {
    const Operand& input = launch.inputs[index];
    if (!IsPlainFloat32(input) || input.spec->shape.elements() != row.length) return false;
    const auto source = reinterpret_cast<uintptr_t>(AddressOf(input));
    const uintptr_t distance = source > target ? source - target : target - source;
    const bool overlaps_in_part = distance != 0 && distance < row.length * sizeof(float);
    if (overlaps_in_part) return false;
    row.operands[index] = AddressOf(input);
    row.steps[index] = 1;
  }
  FloatRowFunction(launch.element)(row);
  return true;
}

}  // namespace tn::cpu
