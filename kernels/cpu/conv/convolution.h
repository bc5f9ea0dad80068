#pragma once

#include "kernels/api/epilogue.h"
#include "kernels/cpu/runtime/call.h"
#include "kernels/shared/window.h"

namespace tn::cpu {

// The shapes of a convolution, whichever of its three passes is wanted. The passes take their arrays from the call:
//   forward:         data, weight, [bias], [the epilogue's other array] -> result
//   data gradient:   result gradient, weight, [the epilogue's other array] -> data gradient
//   weight gradient: result gradient, data -> weight gradient, bias gradient
struct ConvolutionShape {
  ConvolutionShape(const Attrs& attrs, const Shape& data_shape, const Shape& weight_shape, const Shape& result_shape)
      : window(Window::ForConvolution(attrs, data_shape)),
        groups(attrs.Int("num_group")),
        data(data_shape),
        weight(weight_shape),
        result(result_shape),
        epilogue(Epilogue::Of(attrs)) {}

  // Only the float64 path takes empty arrays, so it does that for all types.
  bool NeedsFloat64(DType dtype) const {
    return dtype == DType::kFloat64 || data.elements() == 0 || result.elements() == 0;
  }
  bool is_strided() const { return window.stride != Ints::Filled(window.rank(), 1); }

  Window window;
  int64_t groups;
  Shape data;
  Shape weight;
  Shape result;
  Epilogue epilogue;
};

// The arrays of the forward pass or the data's gradient. Images are channels-last, and `bias` and `other` may be null.
struct ConvolutionArrays {
  const float* from;
  const float* weight;
  const float* bias;
  const float* other;
  float* to;
};

struct WeightGradientArrays {
  const float* gradient;
  const float* data;
  float* result;
};

// These take any shape.
void ConvolveByTaps(Call& call, const ConvolutionShape& shape, const ConvolutionArrays& arrays);
void DataGradientByTaps(Call& call, const ConvolutionShape& shape, const ConvolutionArrays& arrays);
void WeightGradientByTaps(Call& call, const ConvolutionShape& shape, const WeightGradientArrays& arrays);

// These return false where oneDNN has no kernel that is both fast and right.
bool TryConvolveOneDnn(Call& call, const ConvolutionShape& shape, const ConvolutionArrays& arrays);
bool TryDataGradientOneDnn(Call& call, const ConvolutionShape& shape, const ConvolutionArrays& arrays);
bool TryWeightGradientOneDnn(Call& call, const ConvolutionShape& shape, const WeightGradientArrays& arrays);

// Whether Winograd's algorithm is allowed, possible and faster.
bool PrefersWinograd(const ConvolutionShape& shape);
// Its transforms spread one NaN or infinity over a whole tile, and can overflow where direct sums do not. So these
// return false if any sum is not finite, and the result must then be computed directly.
bool TryConvolveWinograd(Call& call, const ConvolutionShape& shape, const ConvolutionArrays& arrays);
bool TryDataGradientWinograd(Call& call, const ConvolutionShape& shape, const ConvolutionArrays& arrays);
bool TryWeightGradientWinograd(Call& call, const ConvolutionShape& shape, const WeightGradientArrays& arrays);

// float32, without groups.
void ConvolveThin(Call& call, const ConvolutionShape& shape);
void WeightGradientThin(Call& call, const ConvolutionShape& shape);

// Each unfolds one image at a time into a matrix of patches, and multiplies that.
void ConvolveFloat64(Call& call, const ConvolutionShape& shape);
void DataGradientFloat64(Call& call, const ConvolutionShape& shape);
void WeightGradientFloat64(Call& call, const ConvolutionShape& shape);

}  // namespace tn::cpu
