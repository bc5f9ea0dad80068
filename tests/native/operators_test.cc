// Takes every operator's samples through every type and instruction set, which is what the sanitizers need to see.
// The Python tests compare the values with independent references.
#include <hwy/targets.h>

#include <cmath>
#include <random>

#include "core/ops/registry.h"
#include "core/ops/samples.h"
#include "kernels/base/philox.h"
#include "tests/native/support.h"

using namespace tenure;
using namespace tenure::test;

namespace {

// Inputs are multiples of 1/64, which every floating type holds exactly.
NDArray MakeInput(const tn::SampleInput& input, const char* dtype, std::mt19937& random) {
  std::vector<double> values(input.shape.elements());
  for (double& value : values) {
    value = input.low + (input.high - input.low) * static_cast<double>(random()) / 0x1p32;
    value = input.whole ? std::floor(value) : std::ceil(value * 64) / 64;
  }
  const int rank = input.shape.rank();
  const int64_t side =
      input.definite && rank > 1 && input.shape[rank - 2] == input.shape.back() ? input.shape.back() : 0;
  for (int64_t at = 0; side > 0 && at < std::ssize(values); ++at) {
    const int64_t above = at % side - at / side % side;
    if (above == 0) values[at] += 2 * static_cast<double>(side);
    if (above > 0) values[at] = values[at + above * (side - 1)];
  }
  return Invoke("Cast", {NDArray::From<double>({input.shape.begin(), input.shape.end()}, values)}, {{"dtype", dtype}});
}

Options OptionsOf(const tn::Sample& sample) { return {sample.attrs.begin(), sample.attrs.end()}; }

std::vector<NDArray> MakeInputs(const tn::Sample& sample, const char* dtype) {
  std::mt19937 random(2);  // NOLINT(bugprone-random-generator-seed): the test must repeat.
  std::vector<NDArray> inputs;
  inputs.reserve(sample.inputs.size());
  for (const tn::SampleInput& input : sample.inputs) inputs.push_back(MakeInput(input, dtype, random));
  return inputs;
}

// The outputs, then the inputs as the operator left them, then their gradients.
std::vector<double> Evaluate(const tn::Op& op, const tn::Sample& sample, const char* dtype) {
  const std::vector<NDArray> inputs = MakeInputs(sample, dtype);
  if (std::string_view(op.name) == "_unrecorded") return {};  // Its whole job is to refuse a recording.
  for (const NDArray& input : inputs) input.AttachGradient();
  Check(TnRandomSeed(nullptr, 3));
  const std::vector<NDArray> outputs =
      InvokeAll(op.name, inputs, OptionsOf(sample), Call(TN_MODE_RECORDING | TN_MODE_TRAINING));
  std::vector<double> all;
  const auto append = [&](const NDArray& array) {
    for (const double value : Invoke("Cast", {array}, {{"dtype", "float64"}}).ToVector<double>()) all.push_back(value);
  };
  for (const NDArray& output : outputs) append(output);
  for (const NDArray& input : inputs) append(input);
  if (outputs.empty()) return all;
  const TnStatus status = StatusOf([&] { outputs[0].Backward(); });
  CHECK((status == TN_OK || Mentions(TnGetLastError(), "has no gradient") ||
         Mentions(TnGetLastError(), "was not computed")));
  for (const NDArray& input : inputs) append(input.Gradient());
  return all;
}

template <class Visitor>
void ForEachSample(const Visitor& visit) {
  for (int id = 0; id < tn::OpCount(); ++id) {
    const tn::Op& op = tn::OpWithId(id);
    const std::vector<tn::Sample> samples = tn::SamplesOf(op);
    INFO(op.name << ": " << op.samples);
    CHECK(samples.empty() == std::string_view(op.doc).ends_with("Only for a GPU."));
    for (const tn::Sample& sample : samples) visit(op, sample);
  }
}

}  // namespace

TEST_CASE("every instruction set of this processor gives the same results") {
  ForEachSample([](const tn::Op& op, const tn::Sample& sample) {
    const std::vector<double> expected = Evaluate(op, sample, "float32");
    for (const int64_t target : {HWY_AVX2, HWY_SSE2}) {
      if ((hwy::SupportedTargets() & target) == 0) continue;
      hwy::SetSupportedTargetsForTest(target);
      const std::vector<double> actual = Evaluate(op, sample, "float32");
      WaitAll();
      hwy::SetSupportedTargetsForTest(0);
      const auto close = [](double a, double b) {
        return std::isnan(b) ? std::isnan(a) : std::abs(a - b) <= 1e-5 * (1 + std::abs(b));
      };
      CHECK(std::equal(actual.begin(), actual.end(), expected.begin(), expected.end(), close));
    }
  });
}

TEST_CASE("every operator runs in every type, or refuses it at the call") {
  ForEachSample([](const tn::Op& op, const tn::Sample& sample) {
    for (const char* dtype : {"float64", "float16", "bfloat16"})
      CHECK(StatusOf([&] { Evaluate(op, sample, dtype); }) == TN_OK);
    for (const char* dtype : {"int8", "uint8", "int32", "int64", "bool"}) {
      const TnStatus status = StatusOf([&] { InvokeAll(op.name, MakeInputs(sample, dtype), OptionsOf(sample)); });
      CHECK((status == TN_OK || Mentions(TnGetLastError(), "floating-point") ||
             Mentions(TnGetLastError(), "cannot hold")));
      // As integers, divisors and probabilities may be 0, and sums may not fit.
      const TnStatus later = StatusOf([] { WaitAll(); });
      CHECK((later == TN_OK || later == TN_ERROR_INVALID_ARGUMENT || later == TN_ERROR_OUT_OF_RANGE));
    }
  });
}

TEST_CASE("hostile attributes and shapes give an error or a result, and never a crash") {
  const Setting limit("memory_limit", "8M");
  const std::vector<const char*> values = {"0",
                                           "1",
                                           "-1",
                                           "2",
                                           "7",
                                           "-9",
                                           "()",
                                           "(0,0)",
                                           "(1,1)",
                                           "(5,-3)",
                                           "(2,2,2)",
                                           "(None,)",
                                           "nan",
                                           "inf",
                                           "2147483647",
                                           "9223372036854775807",
                                           "-9223372036854775807",
                                           "(2147483647,2147483647)"};
  std::mt19937 random(4);  // NOLINT(bugprone-random-generator-seed): the test must repeat.
  ForEachSample([&](const tn::Op& op, const tn::Sample& original) {
    for (int round = 0; round < 40; ++round) {
      tn::Sample sample = original;
      if (!op.attrs.defs().empty() && random() % 4 != 0) {
        sample.attrs.emplace_back(op.attrs.defs()[random() % op.attrs.defs().size()].name,
                                  values[random() % values.size()]);
      } else if (!sample.inputs.empty()) {
        tn::Shape& shape = sample.inputs[random() % sample.inputs.size()].shape;
        const auto axis = static_cast<int>(random() % shape.rank());
        shape = random() % 3 == 0 && shape.rank() > 1 ? shape.Without(axis)
                                                      : shape.With(axis, static_cast<int64_t>(random() % 3));
      }
      const std::vector<NDArray> inputs = MakeInputs(sample, random() % 2 == 0 ? "float32" : "float64");
      for (const NDArray& input : inputs) input.AttachGradient();
      const TnStatus status = StatusOf([&] {
        for (const NDArray& out :
             InvokeAll(op.name, inputs, OptionsOf(sample), Call(TN_MODE_RECORDING | TN_MODE_TRAINING)))
          out.Backward();
      });
      const TnStatus late = TnWaitAll(nullptr);
      INFO(TnGetLastError());
      CHECK((status != TN_ERROR_INTERNAL && late != TN_ERROR_INTERNAL));
    }
  });
}

// The vectors are those published with Random123.
TEST_CASE("Philox gives its known answers") {
  using Words = std::array<uint32_t, 4>;
  CHECK(tn::Philox({0, 0}, 0) == Words{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8});
  CHECK(tn::Philox({~0ULL, ~0ULL}, ~0ULL) == Words{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd});
}
