#include "kernels/cpu/gemm/gemm.h"
#include "kernels/cpu/gemm/tiled_product.h"
#include "kernels/cpu/kernels.h"

namespace tn::cpu {
namespace {

void Multiply(Call& call, GemmShape shape, bool has_bias) {
  shape.epilogue = Epilogue::Of(call.attrs());
  if (NeedsTiles(call, shape)) return MultiplyInTiles(call, shape, has_bias);
  VisitFloating(call.output(0).dtype, [&]<class T>(T) {
    const T* other = shape.epilogue.reads_other() ? call.Read<T>(call.input_count() - 1) : nullptr;
    Gemm(call, shape, call.Read<T>(0), call.Read<T>(1), has_bias ? call.Read<T>(2) : nullptr, call.Write<T>(0), other);
  });
}

}  // namespace

void MatrixProduct(Call& call) {
  const Shape& result = call.output(0).shape;
  const int rows = result.rank() - 2;
  const bool transpose_a = call.attrs().Bool("transpose_a");
  Multiply(call,
           {.batch = result.elements(0, rows),
            .m = result[rows],
            .n = result[rows + 1],
            .k = call.input(0).shape[transpose_a ? rows : rows + 1],
            .transpose_a = transpose_a,
            .transpose_b = call.attrs().Bool("transpose_b")},
           false);
}

void FullyConnected(Call& call) {
  const Shape& weight = call.input(1).shape;
  const int64_t rows = call.output(0).shape.elements() / weight[0];
  Multiply(call, {.m = rows, .n = weight[0], .k = weight[1], .transpose_b = true}, call.input_count() > 2);
}

}  // namespace tn::cpu
