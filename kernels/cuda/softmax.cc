#include "kernels/cuda/descriptors.h"
#include "kernels/cuda/kernels.h"
#include "kernels/cuda/steps.h"
#include "kernels/shared/axes.h"

namespace tn::cuda {
namespace {

// The accurate form subtracts each line's largest value first, as the logarithmic one does.
cudnnSoftmaxAlgorithm_t Algorithm(bool logarithm) { return logarithm ? CUDNN_SOFTMAX_LOG : CUDNN_SOFTMAX_ACCURATE; }

AxisSplit Classes(const Call& call) {
  const Shape& shape = call.input(0).shape;
  return {shape, ResolveAxis(call.attrs().Int("axis"), shape.rank())};
}

template <class T>
void ForwardAs(Call& call, AxisSplit axis, double temperature, bool logarithm) {
  const Tensor lines(kDTypeOf<T>, axis);
  const T* x = call.Read<T>(0);
  if (temperature != 1) {
    T* scaled = call.Scratch<T>(call.input(0).shape.elements());
    Scale(call, x, call.input(0).shape.elements(), static_cast<T>(1 / temperature), scaled);
    x = scaled;
  }
  TN_CUDA(cudnnSoftmaxForward, call.dnn(), Algorithm(logarithm), CUDNN_SOFTMAX_MODE_CHANNEL, &kOne<T>, lines, x,
          &kZero<T>, lines, call.Write<T>(0));
}

void Forward(Call& call, AxisSplit axis, double temperature, bool logarithm) {
  const DType dtype = call.input(0).dtype == DType::kFloat64 ? DType::kFloat64 : call.output(0).dtype;
  TN_FOR_FLOATING(dtype, ForwardAs)(call, axis, temperature, logarithm);
}

double Temperature(const Call& call) { return call.attrs().Has("temperature") ? call.attrs().Float("temperature") : 1; }

template <class T>
void BackwardAs(Call& call) {
  const Tensor lines(kDTypeOf<T>, Classes(call));
  TN_CUDA(cudnnSoftmaxBackward, call.dnn(), Algorithm(call.attrs().Bool("logarithm")), CUDNN_SOFTMAX_MODE_CHANNEL,
          &kOne<T>, lines, call.Read<T>(1), lines, call.Read<T>(0), &kZero<T>, lines, call.Write<T>(0));
}

}  // namespace

void Softmax(Call& call) { Forward(call, Classes(call), Temperature(call), false); }
void LogSoftmax(Call& call) { Forward(call, Classes(call), Temperature(call), true); }
void SoftmaxOutput(Call& call) { Forward(call, SoftmaxHeadClasses(call.attrs(), call.input(0).shape), 1, false); }
void SoftmaxGradient(Call& call) { TN_FOR_FLOATING(call.output(0).dtype, BackwardAs)(call); }

}  // namespace tn::cuda
