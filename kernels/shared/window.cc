#include "kernels/shared/window.h"

#include "kernels/base/error.h"

namespace tn {
namespace {

// Keeps every sum and product of window sizes far from overflow.
constexpr int64_t kLargestWindowSize = INT32_MAX;

Window Describe(const Attrs& attrs, const Shape& data) {
  const int rank = attrs.IntList("kernel").rank();
  TN_REQUIRE(rank >= 1 && rank <= 3, "kernel must have 1 to 3 sizes, not ", attrs.IntList("kernel"));
  TN_REQUIRE(data.rank() == rank + 2, "a ", rank, "-D kernel needs data of rank ", rank + 2,
             " (batch, channels, ...), not ", data);
  const Ints pad = PerAxis(attrs, "pad", rank, 0, 0);
  return {.input = data.From(2),
          .kernel = PerAxis(attrs, "kernel", rank, 1, 1),
          .stride = PerAxis(attrs, "stride", rank, 1, 1),
          .dilation = Ints::Filled(rank, 1),
          .pad_before = pad,
          .pad_after = pad};
}

// How far the window can move along `axis`.
int64_t Travel(const Window& window, int axis) {
  const int64_t padded = window.input[axis] + window.pad_before[axis] + window.pad_after[axis];
  TN_REQUIRE(window.input[axis] > 0 && padded >= window.Span(axis), "kernel ", window.kernel,
             " does not fit in an input of size ", window.input, " with padding ", window.pad_before);
  return padded - window.Span(axis);
}

}  // namespace

Ints PerAxis(const Attrs& attrs, const char* name, int rank, int64_t fallback, int64_t minimum) {
  const Ints& values = attrs.IntList(name);
  if (values.empty()) return Ints::Filled(rank, fallback);
  TN_REQUIRE(values.rank() == rank, name, " must have ", rank, " values, like kernel, not ", values);
  for (const int64_t value : values) {
    TN_REQUIRE(value >= minimum && value <= kLargestWindowSize, name, " must be between ", minimum, " and ",
               kLargestWindowSize, ", not ", values);
  }
  return values;
}

Window Window::ForConvolution(const Attrs& attrs, const Shape& data) {
  Window window = Describe(attrs, data);
  window.dilation = PerAxis(attrs, "dilate", window.rank(), 1, 1);
  for (int axis = 0; axis < window.rank(); ++axis) {
    // A step that is never taken must not reach oneDNN: a huge one breaks its compiler for the rest of the thread.
    window.stride[axis] = std::min(window.stride[axis], Travel(window, axis) + 1);
    if (window.kernel[axis] == 1) window.dilation[axis] = 1;
    window.output.push_back(Travel(window, axis) / window.stride[axis] + 1);
  }
  return window;
}

Window Window::ForPooling(const Attrs& attrs, const Shape& data) {
  if (attrs.Bool("global_pool")) {
    TN_REQUIRE(data.rank() >= 3 && data.rank() <= 5, "data must have rank 3 to 5, not ", data);
    TN_REQUIRE(data.From(2).elements() > 0, "cannot pool the empty images of shape ", data);
    const Ints ones = Ints::Filled(data.rank() - 2, 1);
    const Ints zeros = Ints::Filled(data.rank() - 2, 0);
    return {data.From(2), ones, data.From(2), ones, ones, zeros, zeros};
  }
  Window window = Describe(attrs, data);
  const std::string_view convention = attrs.Choice("pooling_convention");
  TN_REQUIRE(convention != "same" || (window.rank() == 1 && attrs.Choice("pool_type") == "max"),
             "pooling_convention 'same' is only for 1-D max pooling");
  for (int axis = 0; axis < window.rank(); ++axis) {
    const int64_t stride = window.stride[axis];
    if (convention == "same") {
      window.output.push_back(CeilDiv(window.input[axis] + 2 * window.pad_before[axis], stride));
    } else {
      const int64_t travel = Travel(window, axis);
      window.output.push_back((convention == "full" ? CeilDiv(travel, stride) : travel / stride) + 1);
    }
  }
  return window;
}

Window Window::As3d() const {
  const Ints ones = Ints::Filled(3 - rank(), 1);
  const Ints zeros = Ints::Filled(3 - rank(), 0);
  return {ones.Then(input),    ones.Then(output),      ones.Then(kernel),    ones.Then(stride),
          ones.Then(dilation), zeros.Then(pad_before), zeros.Then(pad_after)};
}

}  // namespace tn
