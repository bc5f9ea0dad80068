// Convolutions on oneDNN, where it has a fast kernel for the shape and the processor.
#include "kernels/cpu/onednn/onednn.h"

#include "kernels/cpu/conv/convolution.h"
#include "kernels/cpu/gemm/bfloat16.h"

namespace tn::cpu {
namespace {

// A convolution in oneDNN's terms.
struct Description {
  // `target` is the role of the array that the pass computes, which stays float32.
  Description(const ConvolutionShape& shape, bool has_bias, int target, dnnl_data_type_t factors)
      : weight_shape(shape.groups == 1
                         ? shape.weight
                         : shape.weight.With(0, shape.weight[0] / shape.groups).Inserting(0, shape.groups)),
        data(MemoryDesc::ChannelsLast(shape.data, target == DNNL_ARG_DIFF_SRC ? dnnl_f32 : factors)),
        weight(MemoryDesc::Any(weight_shape, target == DNNL_ARG_DIFF_WEIGHTS ? dnnl_f32 : factors)),
        bias_desc(MemoryDesc::Plain({shape.weight[0]})),
        bias(has_bias ? bias_desc.get() : nullptr),
        result(MemoryDesc::ChannelsLast(shape.result, target == DNNL_ARG_DST ? dnnl_f32 : factors)),
        stride(ToDims(shape.window.stride)),
        gaps(ToDims(shape.window.dilation)),
        before(ToDims(shape.window.pad_before)),
        after(ToDims(shape.window.pad_after)),
        epilogue(shape.epilogue) {
    for (int axis = 0; axis < shape.window.rank(); ++axis) --gaps[axis];  // oneDNN counts a dense kernel as 0.
  }

  Primitive Forward() const {
    return WithPlain(
        DNNL_ARG_WEIGHTS,
        Primitive::CreateFused(epilogue, result.get(), dnnl_convolution_forward_primitive_desc_create,
                               dnnl_forward_training, dnnl_convolution_direct, data.get(), weight.get(), bias,
                               result.get(), stride.data(), gaps.data(), before.data(), after.data()));
  }

  Primitive DataGradient(const Primitive& forward) const {
    return WithPlain(DNNL_ARG_WEIGHTS,
                     Primitive::Create(dnnl_convolution_backward_data_primitive_desc_create, dnnl_convolution_direct,
                                       data.get(), weight.get(), result.get(), stride.data(), gaps.data(),
                                       before.data(), after.data(), forward.desc()));
  }

  Primitive WeightGradient(const Primitive& forward) const {
    return WithPlain(DNNL_ARG_DIFF_WEIGHTS,
                     Primitive::Create(dnnl_convolution_backward_weights_primitive_desc_create, dnnl_convolution_direct,
                                       data.get(), weight.get(), bias, result.get(), stride.data(), gaps.data(),
                                       before.data(), after.data(), forward.desc()));
  }

  Primitive WithPlain(int role, Primitive primitive) const {
    primitive.AcceptPlain(role, weight_shape);
    return primitive;
  }

  Shape weight_shape;
  MemoryDesc data;
  MemoryDesc weight;
  MemoryDesc bias_desc;
  const_dnnl_memory_desc_t bias;
  MemoryDesc result;
  std::array<dnnl_dim_t, DNNL_MAX_NDIMS> stride;
  std::array<dnnl_dim_t, DNNL_MAX_NDIMS> gaps;
  std::array<dnnl_dim_t, DNNL_MAX_NDIMS> before;
  std::array<dnnl_dim_t, DNNL_MAX_NDIMS> after;
  Epilogue epilogue;
};

// oneDNN 3.13 crashes on some windows that lie wholly in the padding (github.com/uxlfoundation/oneDNN/issues/5942).
bool IsSafe(const Window& window) {
  for (int axis = 0; axis < window.rank(); ++axis) {
    if (window.pad_before[axis] >= window.Span(axis) || window.pad_after[axis] >= window.Span(axis)) return false;
  }
  return true;
}

// Its weight gradients also go outside their buffers in these cases.
bool IsWeightGradientSafe(const ConvolutionShape& shape) {
  const Window& window = shape.window;
  // The pixels of a strided 1x1 kernel are gathered into scratch that is sized by the channels, but filled by whole
  // vectors of channels (github.com/uxlfoundation/oneDNN/issues/6035).
  if (window.kernel.elements() == 1 && shape.is_strided()) return false;
  if (window.rank() < 3) return IsSafe(window);
  // The 3-D kernels lose their place in the padding when they stride through the depth, or outgrow the input.
  for (int axis = 0; axis < window.rank(); ++axis) {
    if (window.Span(axis) > window.input[axis]) return false;
  }
  return window.stride[0] == 1 && IsSafe(window);
}

// With few channels in a group, a convolution is limited by memory and not by its multiplications.
bool IsRounded(const ConvolutionShape& shape, const float* data, const float* result_gradient) {
  return shape.weight[1] >= kCacheLineFloats && MultipliesInBfloat16() &&
         (data == nullptr || AllFinite(data, shape.data.elements())) &&
         (result_gradient == nullptr || AllFinite(result_gradient, shape.result.elements()));
}

std::shared_ptr<const Primitive> Find(int target, const ConvolutionShape& shape, bool has_bias, bool rounded) {
  const Epilogue epilogue = target == DNNL_ARG_DST ? shape.epilogue : Epilogue{};
  const Ints options{target, shape.groups, int{has_bias}, int{rounded}, int{epilogue.residual}, int{epilogue.relu}};
  return CachedPrimitive(PrimitiveKey("convolution", {shape.data, shape.weight, options}, shape.window), [&] {
    ConvolutionShape own = shape;
    own.epilogue = epilogue;
    const dnnl_data_type_t factors = rounded ? dnnl_bf16 : dnnl_f32;
    Primitive forward = Description(own, has_bias, DNNL_ARG_DST, factors).Forward();
    if (target == DNNL_ARG_DST) return forward;
    const Description pass(own, has_bias, target, factors);
    return target == DNNL_ARG_DIFF_SRC ? pass.DataGradient(forward) : pass.WeightGradient(forward);
  });
}

const void* Factor(Call& call, const float* images, const Shape& shape, bool rounded) {
  return rounded ? InBfloat16(call, images, shape.elements()) : static_cast<const void*>(images);
}

}  // namespace

bool TryConvolveOneDnn(Call& call, const ConvolutionShape& shape, const ConvolutionArrays& arrays) {
  if (!IsSafe(shape.window)) return false;
  const bool rounded = IsRounded(shape, arrays.from, nullptr);
  const auto primitive = Find(DNNL_ARG_DST, shape, arrays.bias != nullptr, rounded);
  if (primitive->is_reference()) return false;
  const bool is_sound = primitive->Execute(call, {{DNNL_ARG_SRC, Factor(call, arrays.from, shape.data, rounded)},
                                                  {DNNL_ARG_WEIGHTS, arrays.weight},
                                                  {DNNL_ARG_BIAS, arrays.bias},
                                                  {Primitive::kResidual, arrays.other},
                                                  {DNNL_ARG_DST, arrays.to}});
  if (is_sound) return true;
  ConvolutionShape unrectified = shape;
  unrectified.epilogue.relu = false;
  if (!TryConvolveOneDnn(call, unrectified, arrays)) return false;
  FinishAll({.relu = true}, shape.result.elements(), arrays.to, nullptr);
  return true;
}

bool TryDataGradientOneDnn(Call& call, const ConvolutionShape& shape, const ConvolutionArrays& arrays) {
  if (!IsSafe(shape.window)) return false;
  const bool rounded = IsRounded(shape, nullptr, arrays.from);
  const auto primitive = Find(DNNL_ARG_DIFF_SRC, shape, false, rounded);
  if (primitive->is_reference()) return false;
  primitive->Execute(call, {{DNNL_ARG_DIFF_DST, Factor(call, arrays.from, shape.result, rounded)},
                            {DNNL_ARG_WEIGHTS, arrays.weight},
                            {DNNL_ARG_DIFF_SRC, arrays.to}});
  FinishAll(shape.epilogue, shape.data.elements(), arrays.to, arrays.other);
  return true;
}

bool TryWeightGradientOneDnn(Call& call, const ConvolutionShape& shape, const WeightGradientArrays& arrays) {
  if (!IsWeightGradientSafe(shape)) return false;
  // The bfloat16 kernel reads scratch that it has not written, or that is not its own, if a window skips pixels.
  const bool skips_pixels = shape.is_strided() || shape.window.dilation.elements() > 1;
  const bool rounded = !skips_pixels && IsRounded(shape, arrays.data, arrays.gradient);
  const auto primitive = Find(DNNL_ARG_DIFF_WEIGHTS, shape, false, rounded);
  if (primitive->is_reference()) return false;
  primitive->Execute(call, {{DNNL_ARG_DIFF_DST, Factor(call, arrays.gradient, shape.result, rounded)},
                            {DNNL_ARG_SRC, Factor(call, arrays.data, shape.data, rounded)},
                            {DNNL_ARG_DIFF_WEIGHTS, arrays.result}});
  return true;
}

}  // namespace tn::cpu
