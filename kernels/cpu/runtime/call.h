#pragma once

#include "kernels/api/kernel_call.h"

namespace tn::cpu {

// A CPU kernel's view of a launch. The kernel asks for each array in the type and layout that it wants, and gets the
// array's own memory where that fits and a staged copy otherwise. So kernels need no code for half-precision types,
// for other layouts, or for outputs that overlap inputs.
// A kernel asks for all that it needs before it writes anything, and only on the thread that called it.
class Call : public KernelCall {
 public:
  explicit Call(const Launch& launch);

  // The layout in which reading the input needs no copy, if there is one; otherwise plain.
  Layout StoredLayout(int index) const;

  const std::byte* Read(int index, DType dtype, Layout layout = {});
  std::byte* Write(int index, DType dtype, Layout layout = {}, InPlace in_place = InPlace::kNo);
  // For an input that the operator updates.
  std::byte* Update(int index, DType dtype);

  const std::byte* ReadBytes(int index) { return Read(index, input(index).dtype); }
  std::byte* WriteBytes(int index) { return Write(index, output(index).dtype); }
  std::byte* WriteInPlace(int index, DType dtype) { return Write(index, dtype, {}, InPlace::kAllowed); }
  // Copies an input in row-major order.
  void CopyInput(int index, void* to);

  template <class T>
  const T* Read(int index, Layout layout = {}) {
    return reinterpret_cast<const T*>(Read(index, kDTypeOf<T>, layout));
  }
  template <class T>
  T* Write(int index, Layout layout = {}, InPlace in_place = InPlace::kNo) {
    return reinterpret_cast<T*>(Write(index, kDTypeOf<T>, layout, in_place));
  }
  template <class T>
  T* Update(int index) {
    return reinterpret_cast<T*>(Update(index, kDTypeOf<T>));
  }

  // Moves staged results to their arrays.
  void Finish();

 private:
  struct Result {
    const Operand* array;
    std::byte* data;
    DType dtype;
    Layout layout;
  };

  SmallVector<Result, 4> results_;
};

}  // namespace tn::cpu
