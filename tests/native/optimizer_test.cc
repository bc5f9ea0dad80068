#include <catch2/generators/catch_generators.hpp>

#include "tests/native/support.h"

namespace tenure::test {
namespace {

// Each step has another gradient, and its own seed for the optimizer that draws noise.
void Train(const Optimizer& optimizer, const NDArray& weight, int first, int last) {
  for (int step = first; step < last; ++step) {
    Check(TnRandomSeed(nullptr, step));
    const NDArray gradient = Vector({1.0F + static_cast<float>(step), -0.5F});
    const TnNDArrayHandle weights = weight.get(), gradients = gradient.get();
    const int64_t key = -7;
    Check(TnOptimizerUpdate(nullptr, optimizer.get(), &weights, &gradients, 1, &key, nullptr, nullptr));
  }
}

}  // namespace

TEST_CASE("An optimizer that loads its state goes on exactly as if it had not stopped") {
  const std::string name = GENERATE("sgd", "nag", "adam", "adamw", "adamax", "nadam", "rmsprop", "adagrad", "adadelta",
                                    "signum", "ftml", "ftrl", "dcasgd", "lamb", "lars", "sgld");
  CAPTURE(name);
  const Options options = name == "sgd" ? Options{{"momentum", "0.9"}} : Options{};
  const TemporaryFolder folder;
  const Optimizer first(name, options), second(name, options);
  const NDArray weight = Vector({1, 2});
  Train(first, weight, 0, 3);
  first.SaveState(folder.PathOf("state"));
  const NDArray copy = Vector(weight.ToVector());
  Train(first, weight, 3, 6);

  Train(second, Vector({5, 5}), 0, 1);
  second.LoadState(folder.PathOf("state"));
  Train(second, copy, 3, 6);
  CHECK(copy.ToVector() == weight.ToVector());
}

TEST_CASE("A step with an option that cannot be right changes nothing") {
  for (const Options& options :
       {Options{{"beta1", "1"}}, Options{{"learning_rate", "nan"}}, Options{{"learning_rate", "-1"}},
        Options{{"epsilon", "-1"}}, Options{{"rescale_grad", "inf"}}}) {
    const NDArray weight = Vector({4, 8});
    CHECK_THROWS_AS(Train(Optimizer("adam", options), weight, 0, 1), Error);
    CHECK(weight.ToVector() == std::vector<float>{4, 8});
  }
}

TEST_CASE("An option holds when a plainer rule serves") {
  const auto first_step = [](const char* name, const Options& options) {
    const NDArray weight = Vector({4, 8});
    Train(Optimizer(name, options), weight, 0, 1);
    return weight.ToVector();
  };
  CHECK(first_step("signum", {{"learning_rate", "1"}, {"momentum", "0"}, {"wd_lh", "0.5"}}) == Floats{1, 5});
  // With no memory and no epsilon, RMSProp's step is the sign of the gradient too.
  CHECK(first_step(
            "rmsprop",
            {{"learning_rate", "1"}, {"gamma1", "0"}, {"epsilon", "0"}, {"wd", "0.5"}, {"decoupled_wd", "True"}}) ==
        Floats{1, 5});
}

TEST_CASE("A state that does not fit is refused, and changes nothing") {
  const TemporaryFolder folder;
  const std::string good = folder.PathOf("good.safetensors"), bad = folder.PathOf("bad");
  const Optimizer adam("adam"), twin("adam");
  const NDArray weight = Vector({1, 2}), expected = Vector({1, 2});
  Train(adam, weight, 0, 2);
  adam.SaveState(good);

  const auto refuses = [&](const std::string& name, const std::vector<int64_t>& values, const char* cause) {
    auto arrays = Load(good);
    arrays[name] = NDArray::From({std::ssize(values)}, values);
    Save(bad, arrays);
    CHECK_FAILS(StatusOf([&] { adam.LoadState(bad); }), TN_ERROR_BAD_FILE, cause);
  };
  refuses("version", {2}, "a later version");
  refuses("optimizer", {1}, "no uint8 array named 'optimizer'");
  refuses("weights", {-7, 2}, "three numbers");
  refuses("weights", {-7, 0, 2}, "cannot have taken 0 steps");
  refuses("weights", {-7, 2, 3}, "lacks array 'state:-7:2'");
  refuses("weights", {-7, 2, 1}, "'state:-7:1' belongs to no weight");
  refuses("weights", {-7, 2, 2, -7, 2, 0}, "key -7 twice");
  refuses("weights", {-7, 2, 2, 5, 1000, 0}, "key 5 are no state of adam");
  refuses("state:-7:1", {1, 2}, "key -7 are no state of adam");
  CHECK_FAILS(StatusOf([&] { Optimizer("adamw").LoadState(good); }), TN_ERROR_BAD_FILE, "of adam, not of adamw");
  CHECK_FAILS(StatusOf([&] { adam.LoadState(folder.PathOf("absent")); }), TN_ERROR_FILE_NOT_FOUND, "absent");
  CHECK_FAILS(StatusOf([&] { Train(adam, Vector({1, 2, 3}), 0, 1); }), TN_ERROR_INVALID_ARGUMENT,
              "state for that key has shape (2,)");

  Train(adam, weight, 2, 4);
  Train(twin, expected, 0, 4);
  CHECK(weight.ToVector() == expected.ToVector());
}

}  // namespace tenure::test
