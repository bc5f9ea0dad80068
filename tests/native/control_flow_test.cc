#include "tests/native/graph_support.h"

using namespace tenure;
using namespace tenure::test;

namespace {

class Body {
 public:
  explicit Body(const std::vector<TnSymbolHandle>& inputs = {}, int64_t row_count = 0) {
    Check(TnSymbolBeginBody(nullptr, inputs.data(), std::ssize(inputs), row_count, &body_));
    arguments_ = Symbol(body_.arguments);
  }

  Symbol operator[](int64_t index) const {
    return Symbol(detail::Create(TnSymbolGetOutput, nullptr, arguments_.get(), index));
  }

  const TnBody* Returning(const std::vector<TnSymbolHandle>& results) {
    results_ = Symbol(detail::Create(TnSymbolGroup, nullptr, results.data(), std::ssize(results)));
    body_.results = results_.get();
    return &body_;
  }

 private:
  TnBody body_{.size = sizeof(TnBody)};
  Symbol arguments_;
  Symbol results_;
};

Symbol Scaled(const Symbol& x, const char* factor) {
  return Symbol::Compose("_mul_scalar", "scaled", {x}, {{"scalar", factor}});
}

// The first output for the one input, which is named "data".
std::vector<float> Result(const Symbol& symbol, const NDArray& data) {
  const Symbol first(detail::Create(TnSymbolGetOutput, nullptr, symbol.get(), 0));
  const char* name = "data";
  const Owner<TnGraphFree> graph(detail::Create(TnGraphCompile, nullptr, first.get(), &name, 1, 0));
  const TnNDArrayHandle input = data.get();
  Check(TnGraphCheck(nullptr, graph.get(), &input, 1));
  TnNDArrayHandle output = 0;
  Check(TnGraphRun(nullptr, graph.get(), &input, 1, &output, 1));
  return NDArray(output).ToVector();
}

}  // namespace

TEST_CASE("C builds loops and branches") {
  const Symbol data = Symbol::Variable("data");
  const TnSymbolHandle input = data.get();

  Body step({input}, 1);
  Body then;
  const TnBody* positive = then.Returning({Scaled(step[0], "2").get()});
  Body otherwise;
  const Symbol chosen(detail::Create(TnSymbolCond, nullptr, "choice", Symbol::Compose("relu", "test", {step[0]}).get(),
                                     positive, otherwise.Returning({step[0].get()})));
  const Symbol each(detail::Create(TnSymbolForeach, nullptr, nullptr, &input, 1, 1, step.Returning({chosen.get()})));
  CHECK(Result(each, NDArray::From<float>({3}, {1, -2, 3})) == std::vector<float>{2, -2, 6});

  Body condition({input});
  const TnBody* is_small =
      condition.Returning({Symbol::Compose("_lesser_scalar", "small", {condition[0]}, {{"scalar", "5"}}).get()});
  Body doubling({input});
  const Symbol loop(detail::Create(TnSymbolWhileLoop, nullptr, "loop", &input, 1, is_small,
                                   doubling.Returning({doubling[0].get(), Scaled(doubling[0], "2").get()}), 4));
  CHECK(Result(loop, NDArray::From<float>({1}, {2})) == std::vector<float>{2, 4, 0, 0});
}

TEST_CASE("a body that does not fit its node is refused") {
  const Symbol data = Symbol::Variable("data");
  const std::vector<TnSymbolHandle> two{data.get(), data.get()};
  TnBody unsized{};
  CHECK(TnSymbolBeginBody(nullptr, two.data(), 2, 0, &unsized) == TN_ERROR_INVALID_ARGUMENT);
  Body step({data.get()}, 1);
  const TnBody* body = step.Returning({step[0].get()});
  TnSymbolHandle out = 0;
  CHECK(TnSymbolForeach(nullptr, "loop", two.data(), 2, 1, body, &out) == TN_ERROR_INVALID_ARGUMENT);
  CHECK(TnSymbolForeach(nullptr, "loop", two.data(), 1, 0, body, &out) == TN_ERROR_INVALID_ARGUMENT);
  CHECK(TnSymbolForeach(nullptr, "loop", two.data(), 1, 1, nullptr, &out) == TN_ERROR_INVALID_ARGUMENT);
  CHECK(TnSymbolCond(nullptr, "choice", data.get(), body, body, &out) == TN_ERROR_INVALID_ARGUMENT);
  CHECK(TnSymbolWhileLoop(nullptr, "loop", two.data(), 1, body, body, -1, &out) == TN_ERROR_INVALID_ARGUMENT);
  CHECK(out == 0);
}

TEST_CASE("a trace in C uses a size without fixing it, and guards a comparison by its outcome") {
  const Tracing tracing;
  const NDArray x = tracing.Input("data", NDArray::Zeros({4}));
  int64_t number = 0;
  Check(TnTraceNumberArray(nullptr, NDArray::Zeros({4}).get(), &number));
  CHECK(number == -1);
  Check(TnTraceNumberArray(nullptr, x.get(), &number));
  const std::string size = "a" + std::to_string(number) + ".shape[-1]";
  double value = 0;
  Check(TnTraceFixSize(nullptr, tracing.trace.get(), ("-" + size + " // 3 > -1").c_str(), &value));
  CHECK(value == 0);
  Check(TnTraceFixSize(nullptr, tracing.trace.get(), (size + " <= 2 ** 2").c_str(), &value));
  CHECK(value == 1);
  for (const char* wrong : {"", "a7.size", "a0.shape[1]", "1 +", "1 < 2 < 3", "1.5 // 1", "9 ** 99", "1 % 0", "nan"})
    CHECK(TnTraceFixSize(nullptr, tracing.trace.get(), wrong, &value) == TN_ERROR_INVALID_ARGUMENT);

  const NDArray y = Invoke("_div_scalar", {x}, {{"scalar", "${" + size + " * 2}"}}, tracing.call);
  const Symbol symbol(detail::Create(TnTraceFinish, &tracing.call, tracing.SymbolOf(y).get()));
  CHECK(Result(symbol, NDArray::From<float>({2}, {4, 8})) == std::vector<float>{1, 2});
  CHECK_FAILS(StatusOf([&] { Result(symbol, NDArray::Zeros({5})); }), TN_ERROR_INVALID_ARGUMENT,
              "5 <= 2 ** 2 is false");
}
