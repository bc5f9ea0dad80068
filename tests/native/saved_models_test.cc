#include <mxnet/c_predict_api.h>

#include <filesystem>

#include "tests/native/graph_support.h"

using namespace tenure;
using namespace tenure::test;

namespace {

constexpr TnStatus kBad = TN_ERROR_BAD_FILE;

class Files {
 public:
  // A dense layer of one weight, and then `activation`.
  TnStatus Save(const char* activation, float weight) const {
    const Symbol dense =
        Symbol::Compose("FullyConnected", "fc", {Symbol::Variable("data")}, {{"num_hidden", "1"}, {"no_bias", "True"}});
    const Symbol symbol = Symbol::Compose(activation, "out", {dense});
    const NDArray array = NDArray::From<float>({1, 1}, {weight});
    const TnNDArrayHandle handle = array.get();
    const char* name = "arg:fc_weight";
    return TnModelSave(nullptr, PathOf("symbol").c_str(), symbol.get(), PathOf("params").c_str(), &handle, &name, 1,
                       PathOf("states").c_str(), &handle, nullptr, 1);
  }

  TnStatus Load() const {
    const Scope scope;
    Call call;
    call.scope = scope.get();
    TnSymbolHandle symbol = 0;
    TnArrayListHandle parameters = 0;
    return TnModelLoad(&call, PathOf("symbol").c_str(), PathOf("params").c_str(), PathOf("states").c_str(), &symbol,
                       &parameters);
  }

  float Predict() const {
    return Predictor::Load(PathOf("symbol"), PathOf("params"))
        .Run({NDArray::From<float>({1, 1}, {1})})[0]
        .ToVector()[0];
  }

  std::string PathOf(const char* name) const { return folder.PathOf(name); }

  TemporaryFolder folder;
};

int CreateAsMXNetDoes(const std::string& symbol, const std::string& params, uint32_t columns) {
  const char* names[] = {"data"};
  const uint32_t offsets[] = {0, 2};
  const uint32_t shape[] = {1, columns};
  PredictorHandle handle = nullptr;
  const int status = MXPredCreate(symbol.c_str(), params.empty() ? nullptr : params.data(),
                                  static_cast<int>(params.size()), 1, 0, 1, names, offsets, shape, &handle);
  MXPredFree(handle);
  return status;
}

// Traces sum(x, axis=1) / 4 for (1, 4), after `read` has looked at x.
template <class Read>
Symbol TracedMean(const Read& read) {
  const Tracing tracing;
  const NDArray x = tracing.Input("data", NDArray::Zeros({1, 4}));
  read(x, tracing.call);
  const NDArray sum = Invoke("sum", {x}, {{"axis", "1"}}, tracing.call);
  const Symbol symbol = tracing.SymbolOf(Invoke("_div_scalar", {sum}, {{"scalar", "4"}}, tracing.call));
  TnSymbolHandle finished = 0;
  Check(TnTraceFinish(&tracing.call, symbol.get(), &finished));
  return Symbol(finished);
}

TnStatus Serve(const Symbol& symbol, const Shape& shape) {
  return StatusOf([&] { Predictor::FromBytes(symbol.ToJson(), nullptr, 0).Run({NDArray::Zeros(shape)}); });
}

}  // namespace

TEST_CASE("a model that cannot be written leaves all its old files") {
  const Files files;
  REQUIRE(files.Save("relu", 2) == TN_OK);
  for (const char* name : {"symbol", "params", "states"}) {
    const std::string contents = files.folder.Read(name);
    std::filesystem::remove(files.PathOf(name));
    std::filesystem::create_symlink("/dev/full", files.PathOf(name));
    CHECK_FAILS(files.Save("negative", 3), TN_ERROR_IO, name);
    std::filesystem::remove(files.PathOf(name));
    files.folder.Write(name, contents);
    CHECK(files.Load() == TN_OK);
    CHECK(files.Predict() == 2);
    CHECK(std::distance(std::filesystem::directory_iterator(files.PathOf("")), {}) == 3);
  }
}

TEST_CASE("every mixture of a model's old and new files is refused") {
  const Files old;
  const Files files;
  const char* names[] = {"symbol", "params", "states"};
  REQUIRE(old.Save("relu", 2) == TN_OK);
  for (int stale = 1; stale < 7; ++stale) {
    REQUIRE(files.Save("negative", 3) == TN_OK);
    for (int file = 0; file < 3; ++file) {
      if ((stale >> file & 1) != 0) files.folder.Write(names[file], old.folder.Read(names[file]));
    }
    CHECK_FAILS(files.Load(), kBad, "it was saved with");
    if ((stale & 1) == (stale >> 1 & 1)) {
      CHECK(files.Predict() == ((stale & 1) != 0 ? 2 : -3));
      continue;
    }
    CHECK_FAILS(StatusOf([&] { files.Predict(); }), kBad, "another graph");
    CHECK(CreateAsMXNetDoes(files.folder.Read("symbol"), files.folder.Read("params"), 1) == -1);
    CHECK(Mentions(MXGetLastError(), "another graph"));
  }
}

TEST_CASE("an optimizer's state is saved with its parameters, and fits no others") {
  const Files files;
  const std::string symbol_path = files.PathOf("symbol");
  const std::string params_path = files.PathOf("params");
  const std::string states_path = files.PathOf("states");
  const Symbol symbol = Symbol::Compose("elemwise_mul", "out", {Symbol::Variable("data"), Symbol::Variable("scale")});
  const NDArray scale = NDArray::From<float>({1, 1}, {2});
  const TnNDArrayHandle handle = scale.get();
  const char* name = "arg:scale";
  const auto save = [&](TnOptimizerHandle optimizer) {
    return TnModelSaveWithOptimizer(nullptr, symbol_path.c_str(), symbol.get(), params_path.c_str(), &handle, &name, 1,
                                    states_path.c_str(), optimizer);
  };
  CHECK(save(0) != TN_OK);
  CHECK(std::filesystem::is_empty(files.PathOf("")));
  REQUIRE(save(Optimizer("adam").get()) == TN_OK);
  CHECK(files.Load() == TN_OK);
  CHECK(TnOptimizerLoadState(nullptr, Optimizer("adam").get(), states_path.c_str()) == TN_OK);

  std::map<std::string, NDArray> later;
  later[name] = NDArray::From<float>({1, 1}, {3});
  SaveModel(symbol_path, symbol, params_path, later);
  CHECK(files.Predict() == 3);
  CHECK_FAILS(files.Load(), kBad, "other parameters");
}

TEST_CASE("a predictor refuses another model's parameters at loading") {
  const TemporaryFolder folder;
  const std::string symbol = folder.Write(
      "symbol", Symbol::Compose("FullyConnected", "fc", {Symbol::Variable("data")}, {{"num_hidden", "3"}}).ToJson());
  const auto load = [&](const std::map<std::string, Shape>& shapes) {
    std::map<std::string, NDArray> arrays;
    for (const auto& [name, shape] : shapes) arrays[name] = NDArray::Zeros(shape);
    Save(folder.PathOf("params"), arrays);
    return StatusOf([&] { Predictor::Load(symbol, folder.PathOf("params")); });
  };
  CHECK(load({{"arg:fc_weight", {3, 9}}, {"arg:fc_bias", {3}}}) == TN_OK);
  CHECK_FAILS(load({{"arg:conv_weight", {3, 9}}}), kBad, "it lacks 'fc_weight', 'fc_bias'; it has 'conv_weight'");
  CHECK_FAILS(load({{"arg:fc_weight", {3, 9}}}), kBad, "it lacks 'fc_bias'");
  CHECK_FAILS(load({{"arg:fc_weight", {4, 9}}, {"arg:fc_bias", {3}}}), kBad, "'fc_weight' has shape (4, 9)");
}

TEST_CASE("a traced graph is guarded by what was read of its arrays") {
  constexpr TnStatus kWrong = TN_ERROR_INVALID_ARGUMENT;
  TnNDArrayInfo info{.size = sizeof info};
  const Symbol by_axis = TracedMean([&](const NDArray& x, const Call& call) {
    CHECK(TnNDArrayInspect(&call, x.get(), TN_GUARD_SIZE, 2, &info) == TN_ERROR_OUT_OF_RANGE);
    CHECK(TnNDArrayInspect(&call, x.get(), 99, 0, &info) == kWrong);
    Check(TnNDArrayInspect(&call, x.get(), TN_GUARD_SIZE, 1, &info));
  });
  CHECK(info.shape[1] == 4);
  CHECK(Serve(by_axis, {7, 4}) == TN_OK);
  CHECK_FAILS(Serve(by_axis, {1, 8}), kWrong, "'data' has size 8 on axis 1, but the model needs size 4");
  CHECK(CreateAsMXNetDoes(by_axis.ToJson(), "", 4) == 0);
  CHECK(CreateAsMXNetDoes(by_axis.ToJson(), "", 8) == -1);
  CHECK(Mentions(MXGetLastError(), "axis 1"));

  const Symbol by_dropped = TracedMean([&](const NDArray& x, const Call& call) {
    Check(TnNDArrayInspect(&call, Invoke("transpose", {x}, {}, call).get(), TN_GUARD_SIZE, 0, &info));
  });
  CHECK(Serve(by_dropped, {7, 4}) == TN_OK);
  CHECK_FAILS(Serve(by_dropped, {1, 8}), kWrong, "size 8 on axis 1");

  const Symbol by_all = TracedMean([](const NDArray& x, const Call&) { x.shape(); });
  CHECK(Serve(by_all, {1, 4}) == TN_OK);
  CHECK_FAILS(Serve(by_all, {7, 4}), kWrong, "size 7 on axis 0");
}

TEST_CASE("arrays that are saved with TN_MODE_SCALARS are V3 records") {
  const TemporaryFolder folder;
  const NDArray array = Vector({1});
  const TnNDArrayHandle handle = array.get();
  const Call call(TN_MODE_SCALARS);
  Check(TnArraysSave(&call, folder.PathOf("a").c_str(), &handle, nullptr, 1));
  CHECK(folder.Read("a").substr(24, 4) == "\xCA\xFA\x93\xF9");
}

TEST_CASE("files that could not be loaded do not replace a model") {
  const Files files;
  REQUIRE(files.Save("relu", 2) == TN_OK);
  const Symbol symbol = Symbol::Load(files.PathOf("symbol"));
  const auto save = [&](const char* params, const Shape& shape) {
    std::map<std::string, NDArray> parameters;
    parameters.emplace("arg:fc_weight", NDArray::Zeros(shape));
    return StatusOf([&] { SaveModel(files.PathOf("symbol"), symbol, files.PathOf(params), parameters); });
  };
  CHECK_FAILS(save("params", {3, 1}), TN_ERROR_INVALID_ARGUMENT, "'fc_weight' has shape (3, 1)");
  CHECK_FAILS(save("./symbol", {1, 1}), TN_ERROR_INVALID_ARGUMENT, "a path of its own");
  CHECK(files.Predict() == 2);
}
