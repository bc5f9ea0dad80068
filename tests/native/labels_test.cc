// Through the C interface: labels, indices and lengths that cannot be right. The Python tests have many more cases.
#include <catch2/generators/catch_generators.hpp>
#include <cmath>
#include <limits>

#include "tests/native/support.h"

namespace tenure::test {
namespace {

constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

TnStatus StatusOfReading(const char* op, const Arrays& inputs, const Options& options = {}) {
  return StatusOf([&] { Invoke(op, inputs, options).ToVector(); });
}

// `data` is one of the inputs.
Floats GradientOf(const NDArray& data, const char* op, const Arrays& inputs, const Options& options = {}) {
  data.AttachGradient();
  Invoke(op, inputs, options, Call(TN_MODE_RECORDING)).Backward();
  return data.Gradient().ToVector();
}

}  // namespace

TEST_CASE("A label that is no class is an error, unless it is ignored") {
  const char* op = GENERATE("softmax_cross_entropy", "SoftmaxOutput", "SVMOutput");
  const NDArray scores = NDArray::From({1, 3}, Floats{0, 0, 0});
  const auto status = [&](float label) { return StatusOf([&] { GradientOf(scores, op, {scores, Vector({label})}); }); };
  CHECK(status(2) == TN_OK);
  CHECK_FAILS(status(3), TN_ERROR_OUT_OF_RANGE, "label 3 is out of range for 3 classes");
  CHECK_FAILS(status(-1), TN_ERROR_OUT_OF_RANGE, "label -1");
  CHECK_FAILS(status(kNan), TN_ERROR_OUT_OF_RANGE, "not a whole number");
  CHECK(GradientOf(scores, "SoftmaxOutput", {scores, Vector({-1})}, {{"use_ignore", "True"}}) == Floats{0, 0, 0});
}

TEST_CASE("An Embedding clips only if it is asked to") {
  const NDArray rows = NDArray::From({3, 1}, Floats{5, 6, 7});
  const Options sizes{{"input_dim", "3"}, {"output_dim", "1"}};
  CHECK_FAILS(StatusOfReading("Embedding", {Vector({1000}), rows}, sizes), TN_ERROR_OUT_OF_RANGE, "index 1000");
  CHECK_FAILS(StatusOfReading("Embedding", {Vector({-1}), rows}, sizes), TN_ERROR_OUT_OF_RANGE, "index -1");
  const Options clipping{{"input_dim", "3"}, {"output_dim", "1"}, {"mode", "clip"}};
  CHECK(Invoke("Embedding", {Vector({1000, -1}), rows}, clipping).ToVector() == Floats{7, 5});
}

TEST_CASE("A float that may have been rounded is no index") {
  const NDArray rows = Invoke("_zeros", {}, {{"shape", "16777218"}, {"dtype", "uint8"}});
  const TnStatus status = StatusOf([&] { Invoke("take", {rows, Vector({16777216})}).ToVector<uint8_t>(); });
  CHECK_FAILS(status, TN_ERROR_OUT_OF_RANGE, "integer type");
}

TEST_CASE("CTCLoss is infinite for labels that cannot fit, and does not read its padding") {
  const Options options{{"use_data_lengths", "True"}};
  const NDArray steps = NDArray::From({2, 1, 2}, Floats{0, 0, kNan, kNan});
  const auto labels = [](float second) { return NDArray::From({1, 2}, Floats{1, second}); };
  CHECK(std::isinf(Invoke("CTCLoss", {steps, labels(1), Vector({1})}, options).ToVector()[0]));
  const Floats gradient = GradientOf(steps, "CTCLoss", {steps, labels(0), Vector({1})}, options);
  CHECK(std::abs(gradient[0] - 0.5F) < 1e-6F);
  CHECK(Floats(gradient.begin() + 2, gradient.end()) == Floats{0, 0});
}

TEST_CASE("The norm of zeros has no slope") {
  const NDArray zeros = Vector({0, 0});
  CHECK(GradientOf(zeros, "norm", {zeros}) == Floats{0, 0});
}

}  // namespace tenure::test
