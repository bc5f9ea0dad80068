#include "capi/src/tracing.h"
#include "core/autograd/invoke.h"
#include "core/graph/ir/closures.h"
#include "core/graph/shapes/control_inference.h"

using namespace tn;

namespace {

Entries InputsOf(const Call& call, const TnSymbolHandle* inputs, int64_t count) {
  Entries entries;
  for (const TnHandle input : Items(inputs, count, "inputs")) entries.push_back(InputOf(call, input));
  return entries;
}

GraphEntry ArgumentFor(const Call& call, const GraphEntry& input, bool is_row) {
  const std::string stem = is_row ? "row" : "state";
  if (call.trace() == 0) return {MakeVariable(AutomaticName(stem))};
  const TracedCall traced(call);
  const TracedArray array = traced->ArrayOf(input);
  PartialSpec spec = traced->KnownOf(array);
  if (is_row && spec.shape) spec.shape = RowOf(*spec.shape, call.modes().scalars);
  return traced->AddArgument(stem, spec, array.device).entry;
}

// Of two bodies, the one that began later must come here first.
Closure ClosureOf(const Call& call, const TnBody* body, const char* argument) {
  RequireSize(Required(body, argument), "TnBody");
  Closure closure{body->start, {}, *Resolve<Graph>(body->results)};
  if (body->arguments != 0) closure.arguments = Resolve<Graph>(body->arguments)->outputs;
  if (call.trace() != 0) closure.results = TracedCall(call)->FinishBody(closure.start, closure.results);
  return closure;
}

using MakeNodeNamed = FunctionRef<NodePtr(const Call&, std::string name, TextAttrs annotations)>;

TnStatus CreateControlFlow(const TnCallContext* call, const char* op, const char* name, TnSymbolHandle* out,
                           MakeNodeNamed make) {
  return CreateSymbol(call, out, [&](const Call& c) {
    TextAttrs annotations;  // With no mode, since each node of a body has noted how its own differs from the trace's.
    if (c.modes().scalars) annotations[kScalarsKey] = "True";
    Graph graph;
    try {
      graph = Graph::Of(make(c, name != nullptr ? name : AutomaticName(op), std::move(annotations)));
    } catch (const Error& error) {
      RethrowFor(op, {}, error);
    }
    return c.trace() != 0 ? TracedCall(c)->Add(c.modes(), graph) : graph;
  });
}

}  // namespace

TnStatus TnSymbolBeginBody(const TnCallContext* call, const TnSymbolHandle* inputs, int64_t input_count,
                           int64_t row_count, TnBody* body) {
  return Guard(call, [&](const Call& c) {
    RequireSize(Required(body, "body"), "TnBody");
    body->arguments = body->results = 0;
    TN_REQUIRE(row_count >= 0 && row_count <= input_count, "'row_count' is ", row_count, ", but there are ",
               input_count, " inputs");
    Graph arguments;
    for (const GraphEntry& input : InputsOf(c, inputs, input_count))
      arguments.outputs.push_back(ArgumentFor(c, input, std::ssize(arguments.outputs) < row_count));
    body->start = NextSerial();
    if (input_count > 0) body->arguments = PublishSymbol(c, std::move(arguments));
  });
}

TnStatus TnSymbolForeach(const TnCallContext* call, const char* name, const TnSymbolHandle* inputs, int64_t input_count,
                         int64_t row_count, const TnBody* step, TnSymbolHandle* out) {
  return CreateControlFlow(call, "foreach", name, out, [&](const Call& c, std::string own_name, TextAttrs annotations) {
    return MakeForeach(std::move(own_name), std::move(annotations), InputsOf(c, inputs, input_count), row_count,
                       ClosureOf(c, step, "step"));
  });
}

TnStatus TnSymbolWhileLoop(const TnCallContext* call, const char* name, const TnSymbolHandle* states,
                           int64_t state_count, const TnBody* condition, const TnBody* step, int64_t max_iterations,
                           TnSymbolHandle* out) {
  return CreateControlFlow(
      call, "while_loop", name, out, [&](const Call& c, std::string own_name, TextAttrs annotations) {
        const Closure second = ClosureOf(c, step, "step");
        return MakeWhileLoop(std::move(own_name), std::move(annotations), InputsOf(c, states, state_count),
                             ClosureOf(c, condition, "condition"), second, max_iterations);
      });
}

TnStatus TnSymbolCond(const TnCallContext* call, const char* name, TnSymbolHandle predicate, const TnBody* then,
                      const TnBody* otherwise, TnSymbolHandle* out) {
  return CreateControlFlow(call, "cond", name, out, [&](const Call& c, std::string own_name, TextAttrs annotations) {
    const Closure second = ClosureOf(c, otherwise, "otherwise");
    return MakeCond(std::move(own_name), std::move(annotations), InputOf(c, predicate), ClosureOf(c, then, "then"),
                    second);
  });
}
