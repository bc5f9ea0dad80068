// A step uses this batch's gradient, once, or fails.
#include <array>
#include <catch2/generators/catch_generators.hpp>
#include <thread>

#include "tests/native/support.h"

namespace tenure::test {
namespace {

constexpr float kBadRow = 9;

// One weight that starts at 0. Adam's step along a gradient of 1 is its rate, but only while its count is right.
struct Job {
  explicit Job(const char* name, TnGradientRequest request = TN_GRADIENT_WRITE)
      : optimizer(name, {{"learning_rate", "1"}}) {
    Check(TnNDArrayAttachGradient(nullptr, weight.get(), request, 0));
  }

  // The gradient is row + 1.
  NDArray Differentiate(float row) const {
    const Call recording(TN_MODE_RECORDING);
    const NDArray factor = Invoke("take", {Vector({1, 2, 3}), Vector({row})}, {{"mode", "raise"}});
    NDArray loss = Invoke("elemwise_mul", {weight, factor}, {}, recording);
    const TnNDArrayHandle head = loss.get();
    Check(TnBackward(nullptr, &head, nullptr, 1, 0));
    return loss;
  }

  TnStatus Step() const {
    const TnNDArrayHandle handle = weight.get();
    return TnOptimizerUpdate(nullptr, optimizer.get(), &handle, nullptr, 1, nullptr, nullptr, nullptr);
  }

  float Value() const { return weight.ToVector()[0]; }

  NDArray weight = Vector({0});
  Optimizer optimizer;
};

}  // namespace

TEST_CASE("A step that has no sound gradient of its own fails, and is not counted", "[threads]") {
  const Setting engine("engine", GENERATE("auto", "async", "inline"));
  const Job job("adam");
  CHECK_FAILS(job.Step(), TN_ERROR_INVALID_STATE, "no backward pass");
  job.Differentiate(0);
  CHECK(job.Step() == TN_OK);
  CHECK_FAILS(job.Step(), TN_ERROR_INVALID_STATE, "applied already");

  const NDArray loss = job.Differentiate(kBadRow);
  TnStatus seen = TN_OK;
  std::thread([&] { seen = TnNDArrayWait(nullptr, loss.get()); }).join();
  CHECK(seen == TN_ERROR_OUT_OF_RANGE);
  CHECK_FAILS(job.Step(), TN_ERROR_INVALID_STATE, "skip this update");

  job.Differentiate(kBadRow);
  CHECK_FAILS(job.Step(), TN_ERROR_OUT_OF_RANGE, "changed nothing");
  for (int step = 0; step < 3; ++step) {
    job.Differentiate(0);
    CHECK(job.Step() == TN_OK);
  }
  CHECK(std::abs(job.Value() + 4) < 1e-4);
}

TEST_CASE("A sum of gradients leaves out only the pass that failed") {
  const Setting engine("engine", GENERATE("auto", "async", "inline"));
  const Job job("sgd", TN_GRADIENT_ADD);
  for (const float row : {0.0F, kBadRow, 2.0F}) job.Differentiate(row);
  CHECK(job.Step() == TN_ERROR_OUT_OF_RANGE);
  CHECK(job.Step() == TN_OK);
  CHECK(job.Value() == -4);
}

TEST_CASE("A gradient that the program assigns is applied once") {
  const Job job("sgd");
  const NDArray gradient = Vector({1});
  Check(TnNDArrayAttachGradient(nullptr, job.weight.get(), TN_GRADIENT_WRITE, gradient.get()));
  CHECK(job.Step() == TN_OK);
  for (const float value : {2.0F, 3.0F}) {
    Check(TnNDArrayCopyFromHost(nullptr, gradient.get(), &value, sizeof value));
    CHECK(job.Step() == TN_OK);
    InvokeInto("abs", {gradient}, {gradient});
    CHECK(job.Step() == TN_ERROR_INVALID_STATE);
  }
  CHECK(job.Value() == -6);
}

TEST_CASE("An optimizer of the program's own shares the rule") {
  const Job reached("sgd"), other("sgd");
  const NDArray constant = Vector({1});
  const std::array weights{reached.weight.get(), other.weight.get(), constant.get()};
  const auto new_ones = [&] {
    std::array<int32_t, 3> flags{};
    Check(TnGradientsCheck(nullptr, weights.data(), nullptr, 3, flags.data()));
    return flags;
  };
  reached.Differentiate(0);
  CHECK(new_ones() == std::array{1, 0, 0});
  Check(TnGradientsMarkUsed(nullptr, weights.data(), nullptr, 3));
  CHECK(new_ones() == std::array{0, 0, 0});
  CHECK(reached.Step() == TN_ERROR_INVALID_STATE);
  CHECK_FAILS(TnGradientsCheck(nullptr, weights.data(), nullptr, 3, nullptr), TN_ERROR_INVALID_ARGUMENT,
              "weight 2 has no gradient");
}

}  // namespace tenure::test
