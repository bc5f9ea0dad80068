// What MXNet's predict functions do with inputs that are missing, or that do not fit.
#include <mxnet/c_predict_api.h>

#include <map>
#include <memory>

#include "tests/native/support.h"

using namespace tenure;
using namespace tenure::test;

namespace {

// Its outputs are -x and x + y.
constexpr const char* kSymbol = R"({"nodes": [{"op": "null", "name": "x"}, {"op": "null", "name": "y"},
    {"op": "negative", "name": "minus", "inputs": [[0, 0]]},
    {"op": "elemwise_add", "name": "sum", "inputs": [[0, 0], [1, 0]]}], "heads": [[2, 0], [3, 0]]})";
constexpr uint32_t kOffsets[] = {0, 1, 2};
constexpr uint32_t kSizes[] = {1, 1};

using Handle = std::unique_ptr<void, decltype(&MXPredFree)>;

Handle Create(int dtype, const std::string& params = "") {
  const char* names[] = {"x", "y"};
  const int types[] = {dtype, dtype};
  PredictorHandle handle = nullptr;
  REQUIRE(MXPredCreateEx(kSymbol, params.empty() ? nullptr : params.data(), static_cast<int>(params.size()), 1, 0, 2,
                         names, kOffsets, kSizes, 2, names, types, &handle) == 0);
  return {handle, MXPredFree};
}

bool Set(const Handle& handle, const char* name, float value) {
  return MXPredSetInput(handle.get(), name, &value, 1) == 0;
}

// The value of an output after a pass, or the error in its place.
std::string Answer(const Handle& handle, uint32_t output) {
  float value = 0;
  REQUIRE(MXPredForward(handle.get()) == 0);
  return MXPredGetOutput(handle.get(), output, &value, 1) == 0 ? std::to_string(static_cast<int>(value))
                                                               : MXGetLastError();
}

}  // namespace

TEST_CASE("only an output that depends on an input which was not set is refused") {
  const Handle handle = Create(TN_FLOAT32);
  CHECK(Mentions(Answer(handle, 0), "depends on 'x'"));
  CHECK(Set(handle, "x", 2));
  CHECK(Answer(handle, 0) == "-2");
  CHECK(Mentions(Answer(handle, 1), "depends on 'y'"));

  const char* names[] = {"x", "y"};
  PredictorHandle made = nullptr;
  REQUIRE(MXPredReshape(1, names, kOffsets, kSizes, handle.get(), &made) == 0);
  const Handle reshaped(made, MXPredFree);
  CHECK((Set(handle, "y", 5) && Set(reshaped, "x", 3)));
  CHECK((Answer(handle, 1) == "7" && Answer(reshaped, 1) == "8"));

  const char* outputs[] = {"sum", "minus"};
  REQUIRE(MXPredCreatePartialOut(kSymbol, nullptr, 0, 1, 0, 2, names, kOffsets, kSizes, 2, outputs, &made) == 0);
  const Handle inner(made, MXPredFree);
  CHECK(Set(inner, "x", 4));
  CHECK((Mentions(Answer(inner, 0), "depends on 'y'") && Answer(inner, 1) == "-4"));
}

TEST_CASE("an input that the parameter file has keeps that value until it is set") {
  const TemporaryFolder folder;
  std::map<std::string, NDArray> parameters;
  parameters.emplace("arg:y", Vector({10}));
  Save(folder.PathOf("params"), parameters);
  const Handle handle = Create(TN_FLOAT32, folder.Read("params"));
  CHECK((Set(handle, "x", 2) && Answer(handle, 1) == "12"));
  CHECK((Set(handle, "y", 1) && Answer(handle, 1) == "3"));
}

TEST_CASE("an input's type must hold its values, and a failed request does not get the previous answer") {
  for (const auto& [dtype, misfit] : std::map<int, float>{{TN_INT8, 257}, {TN_INT32, 1.5}, {TN_FLOAT16, 70000}}) {
    const Handle handle = Create(dtype);
    CHECK((Set(handle, "x", 2) && Answer(handle, 0) == "-2"));
    CHECK((!Set(handle, "x", misfit) && Mentions(MXGetLastError(), "cannot hold")));
    CHECK(Mentions(Answer(handle, 0), "depends on 'x'"));
    CHECK((Set(handle, "x", 3) && Answer(handle, 0) == "-3"));
  }
}

TEST_CASE("an input cannot have two shapes") {
  const char* names[] = {"x", "x"};
  PredictorHandle handle = nullptr;
  CHECK(MXPredCreate(kSymbol, nullptr, 0, 1, 0, 2, names, kOffsets, kSizes, &handle) == -1);
  CHECK(Mentions(MXGetLastError(), "'x' is given two shapes"));
}
