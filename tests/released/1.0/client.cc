// A program for release 1.0, which every later <tenure/tenure.hpp> must compile unchanged. It uses each public name,
// and writes its files in the current folder.
#include <fstream>
#include <iostream>
#include <iterator>
#include <tenure/tenure.hpp>

namespace {

using namespace tenure;
using Floats = std::vector<float>;
using Names = std::vector<std::string>;

#define EXPECT(...) Expect((__VA_ARGS__), TN_SITE ": " #__VA_ARGS__)

void Expect(bool holds, const char* what) {
  if (!holds) throw Error(TN_ERROR_INTERNAL, what);
}

void UseArrays(const Call& call) {
  const NDArray x = NDArray::From<float>({2}, {1, 2}, call), zeros = NDArray::Zeros({2}, TN_FLOAT32, call);
  EXPECT(x.Reshape({2, 1}, call).Slice(1, 2, call).shape() == Shape{1, 1});
  EXPECT(NameOf(x.info().dtype) == std::string("float32"));
  EXPECT(InvokeAll("split", Arrays{x}, Options{{"num_outputs", "2"}, {"axis", "0"}}, call).size() == 2);
  InvokeInto("negative", {x}, {zeros}, {}, call);
  EXPECT(zeros.ToVector<float>() == Floats{-1, -2});

  x.AttachGradient(TN_GRADIENT_WRITE);
  Invoke("square", {x}, {}, Call(TN_MODE_RECORDING)).Backward(0, call);
  EXPECT(x.Gradient(call).ToVector() == Floats{2, 4});
  const Optimizer sgd("sgd", {}, call);
  sgd.Set({{"learning_rate", "1"}});
  sgd.SaveState("sgd.states");
  sgd.LoadState("sgd.states");
  sgd.Update({x}, call);
  EXPECT(x.Detach(call).ToVector() == Floats{-1, -2});
}

void UseGraphs(const Call& call) {
  const Symbol x = Symbol::Variable("x", {}), w = Symbol::Variable("w");
  Symbol::Compose("elemwise_mul", "product", Borrowed<Symbol>{x, w}, {}).Save("symbol.json");
  const Symbol product = Symbol::FromJson(Symbol::Load("symbol.json").ToJson());
  EXPECT(product.List(TN_LIST_ARGUMENTS) == Names{"x", "w"});
  Predictor::Inputs inputs, weights;
  const NDArray& input = inputs["x"] = NDArray::From<float>({1}, {2});
  const NDArray& weight = weights["w"] = NDArray::From<float>({1}, {3});
  EXPECT(Graph(product, {"x", "w"}, 1).Run({input, weight}, call)[0].ToVector() == Floats{6});

  const Executor executor(product, {{"x", nullptr, nullptr, input.get()}}, TN_GRADIENT_WRITE);
  executor.Forward(Call(TN_MODE_RECORDING));
  executor.Backward({}, call);
  EXPECT(executor.Output(0).ToVector() == executor.Array("w").ToVector());
  EXPECT(executor.Gradient("w").ToVector() == Floats{2});

  Save("weights.params", weights);
  std::ifstream file("weights.params", std::ios::binary);
  const std::string bytes(std::istreambuf_iterator<char>(file), {});
  const auto size = static_cast<int64_t>(bytes.size());
  EXPECT(Load("weights.params", call).count(LoadFromBytes(bytes.data(), size, call)[0].first) == 1);
  const Predictor model = Predictor::Load("symbol.json", "weights.params", {}, call).CopyTo({TN_DEVICE_CPU, 0}, call);
  EXPECT(model.InputNames() == Names{"x"} && model.OutputNames() == Names{"product_output"});
  EXPECT(model.InferOutputs(inputs)[0].elements == 1 && model.RunNamed(inputs, call)[0].ToVector() == Floats{6});
  EXPECT(Predictor::FromBytes(product.ToJson(), bytes.data(), size, {}, call).Run({input}, call).size() == 1);
}

}  // namespace

int main() try {
  SetSetting("plan_cache", "3");
  EXPECT(GetSetting("plan_cache") == "3");
  Scope scope{Call()};
  UseArrays(Call(0, scope.get()));
  UseGraphs(Call());
  EXPECT(Owner<TnScopeClose>(scope.release()) && !scope);
  WaitAll(Call());
  Check(TnShutdown(Call()));
  EXPECT(MemoryStats().live_handles == 0);
} catch (const Error& error) {
  std::cerr << error.what() << " (status " << error.status() << ")\n";
  return 1;
}
