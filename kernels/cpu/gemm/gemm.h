#pragma once

#include <cstdint>

#include "kernels/api/epilogue.h"
#include "kernels/cpu/gemm/panels.h"
#include "kernels/cpu/runtime/call.h"
#include "kernels/cpu/runtime/grid.h"

namespace tn::cpu {

// A batch of products of dense row-major matrices: (m, k) by (k, n). A transposed operand is stored the other way
// round.
struct GemmShape {
  int64_t batch = 1;
  int64_t m;
  int64_t n;
  int64_t k;
  bool transpose_a = false;
  bool transpose_b = false;
  Epilogue epilogue;
};

// c = a b + bias, on all threads. `bias` has n elements, or is null, and `other` is the epilogue's.
void Gemm(Call& call, const GemmShape& shape, const float* a, const float* b, const float* bias, float* c,
          const float* other = nullptr);
void Gemm(Call& call, const GemmShape& shape, const double* a, const double* b, const double* bias, double* c,
          const double* other = nullptr);

// Multiplies many single matrices by the same b, which it prepares once.
template <class T>
class RepeatedGemm {
 public:
  RepeatedGemm(Call& call, const GemmShape& shape, const T* b);
  // Computes some columns of c, which begin at a multiple of kCacheLineFloats, on the calling thread.
  void operator()(const T* a, Rows<T> c, Span columns) const;

 private:
  GemmShape shape_;
  const T* b_;
};

template <>
RepeatedGemm<float>::RepeatedGemm(Call& call, const GemmShape& shape, const float* b);
template <>
RepeatedGemm<double>::RepeatedGemm(Call& call, const GemmShape& shape, const double* b);
template <>
void RepeatedGemm<float>::operator()(const float* a, Rows<float> c, Span columns) const;
template <>
void RepeatedGemm<double>::operator()(const double* a, Rows<double> c, Span columns) const;

}  // namespace tn::cpu
