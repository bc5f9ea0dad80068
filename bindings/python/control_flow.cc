// The nodes of control flow. A body crosses as (start, arguments, results).
#include "bindings/python/bindings.h"

namespace tn::python {
namespace {

TnBody BodyOf(const nb::tuple& body) {
  return {.size = sizeof(TnBody),
          .start = nb::cast<int64_t>(body[0]),
          .arguments = body[1].is_none() ? 0 : symbol_class.Unwrap(body[1]),
          .results = symbol_class.Unwrap(body[2])};
}

TnCallContext CallWith(bool scalars) {
  TnCallContext call = CurrentCall();
  call.modes |= scalars ? TN_MODE_SCALARS : 0;
  return call;
}

}  // namespace

void BindControlFlow(nb::module_& module) {
  // Returns the body's start and its arguments.
  module.def("begin_body", [](const nb::tuple& inputs, int64_t row_count, bool scalars) {
    TnBody body{.size = sizeof(TnBody)};
    Check(TryCall(CallWith(scalars), TnSymbolBeginBody, symbol_class.UnwrapAll(inputs).data(), inputs.size(), row_count,
                  &body));
    return nb::make_tuple(body.start, body.arguments == 0 ? nb::none() : symbol_class.Wrap(body.arguments));
  });
  module.def("foreach",
             [](nb::handle name, const nb::tuple& inputs, int64_t row_count, const nb::tuple& step, bool scalars) {
               const TnBody body = BodyOf(step);
               TnSymbolHandle node = 0;
               Check(TryCall(CallWith(scalars), TnSymbolForeach, ToText(name).c_str(),
                             symbol_class.UnwrapAll(inputs).data(), inputs.size(), row_count, &body, &node));
               return symbol_class.Wrap(node);
             });
  module.def("while_loop", [](nb::handle name, const nb::tuple& states, const nb::tuple& condition,
                              const nb::tuple& step, int64_t max_iterations) {
    const TnBody first = BodyOf(condition);
    const TnBody second = BodyOf(step);
    return Create(symbol_class, TnSymbolWhileLoop, ToText(name).c_str(), symbol_class.UnwrapAll(states).data(),
                  states.size(), &first, &second, max_iterations);
  });
  module.def("cond", [](nb::handle name, nb::handle predicate, const nb::tuple& then, const nb::tuple& otherwise) {
    const TnBody first = BodyOf(then);
    const TnBody second = BodyOf(otherwise);
    return Create(symbol_class, TnSymbolCond, ToText(name).c_str(), symbol_class.Unwrap(predicate), &first, &second);
  });
}

}  // namespace tn::python
