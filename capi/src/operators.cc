#include "capi/src/call.h"
#include "capi/src/custom.h"
#include "capi/src/tracing.h"
#include "core/autograd/invoke.h"
#include "core/ops/describe.h"
#include "core/ops/random_streams.h"
#include "core/ops/registry.h"

using namespace tn;

namespace {

struct ParsedCall {
  Attrs attrs;
  int output_count;
};

ParsedCall Parse(const Op& op, const TnOption* options, int64_t count) {
  try {
    Attrs attrs(op.attrs);
    for (const auto& [name, text] : OptionsArgument(options, count)) attrs.Parse(name, text);
    attrs.RequireComplete();
    const int output_count = op.OutputCount(attrs);
    return {std::move(attrs), output_count};
  } catch (const Error& error) {
    RethrowFor(op.name, {}, error);
  }
}

struct ParsedTracedCall {
  TextAttrs text;
  int output_count;
};

// In a trace, attributes may have expressions of sizes. None that is left has a bearing on the number of outputs.
ParsedTracedCall ParseTraced(const TracedCall& traced, const Op& op, const TnOption* options, int64_t count) {
  try {
    TextAttrs text = traced->FixSizesFor(op.name, TextArgument(options, count));
    const int output_count = Operation(op.name, text).output_count();
    return {std::move(text), output_count};
  } catch (const Error& error) {
    RethrowFor(op.name, {}, error);
  }
}

// The part of `outputs` that `count` results fill.
std::span<TnNDArrayHandle> RoomFor(std::string_view op, int64_t count, std::span<TnNDArrayHandle> outputs,
                                   int64_t* output_count) {
  if (output_count != nullptr) *output_count = count;
  if (count > std::ssize(outputs) || (output_count == nullptr && count != std::ssize(outputs))) {
    Fail(count > std::ssize(outputs) ? ErrorCode::kBufferTooSmall : ErrorCode::kInvalidArgument,
         {op, ": there are ", count, " outputs, but 'output_capacity' is ", outputs.size()});
  }
  return outputs.first(count);
}

TnStatus InvokeRegistered(const TnCallContext* call, const TnNDArrayHandle* inputs, int64_t input_count,
                          const TnOption* attributes, int64_t attribute_count, TnNDArrayHandle* outputs,
                          int64_t output_capacity, int64_t* output_count) {
  const TnStatus status = Guard(call, [&](const Call& c) {
    CallOrigin::Rename("Custom");
    const TextAttrs text = TextArgument(attributes, attribute_count);
    const Operation operation(kCustomOpName, text);
    InvokeCustomByHandles(c, operation.custom, text, Items(inputs, input_count, "inputs"),
                          RoomFor(operation.custom->name, operation.output_count(),
                                  Items(outputs, output_capacity, "outputs"), output_count));
  });
  return ClearOnFailure(status, outputs, output_capacity);
}

}  // namespace

TnStatus TnOperatorGetCount(const TnCallContext* call, int64_t* count) {
  return Guard(call, [&](const Call&) { Required(count, "count") = OpCount(); });
}

TnStatus TnOperatorFind(const TnCallContext* call, const char* name, TnOperatorId* id) {
  if (id != nullptr) *id = -1;
  return Guard(call, [&](const Call&) { Required(id, "id") = FindOpId(RequiredText(name, "name")); });
}

TnStatus TnOperatorDescribe(const TnCallContext* call, TnOperatorId id, char* buffer, int64_t capacity,
                            int64_t* length) {
  return Guard(call, [&](const Call&) { ReturnText(Describe(OpWithId(id)), buffer, capacity, length); });
}

TnStatus TnInvoke(const TnCallContext* call, TnOperatorId id, const TnNDArrayHandle* inputs, int64_t input_count,
                  const TnOption* attributes, int64_t attribute_count, TnNDArrayHandle* outputs,
                  int64_t output_capacity, int64_t* output_count) {
  const TnStatus status = Guard(call, [&](const Call& c) {
    const Op& op = OpWithId(id);
    CallOrigin::Rename(op.name);
    const auto sources = Items(inputs, input_count, "inputs");
    const auto room = Items(outputs, output_capacity, "outputs");
    if (c.trace() != 0) {
      const TracedCall traced(c);
      auto [text, count] = ParseTraced(traced, op, attributes, attribute_count);
      return traced.Invoke(c.modes(), op.name, nullptr, std::move(text), sources,
                           RoomFor(op.name, count, room, output_count));
    }
    auto [attrs, count] = Parse(op, attributes, attribute_count);
    const auto out = RoomFor(op.name, count, room, output_count);
    c.Publish(Invoke(c.modes(), op, std::move(attrs), ResolvedArrays(sources).list()), out);
  });
  return ClearOnFailure(status, outputs, output_capacity);
}

TnStatus TnInvokeByName(const TnCallContext* call, const char* name, const TnNDArrayHandle* inputs, int64_t input_count,
                        const TnOption* attributes, int64_t attribute_count, TnNDArrayHandle* outputs,
                        int64_t output_capacity, int64_t* output_count) {
  if (name != nullptr && name == kCustomOpName) {
    return InvokeRegistered(call, inputs, input_count, attributes, attribute_count, outputs, output_capacity,
                            output_count);
  }
  TnOperatorId id = 0;
  const TnStatus status = TnOperatorFind(call, name, &id);
  if (status != TN_OK) return ClearOnFailure(status, outputs, output_capacity);
  return TnInvoke(call, id, inputs, input_count, attributes, attribute_count, outputs, output_capacity, output_count);
}

TnStatus TnInvokeInto(const TnCallContext* call, TnOperatorId id, const TnNDArrayHandle* inputs, int64_t input_count,
                      const TnOption* attributes, int64_t attribute_count, const TnNDArrayHandle* outputs,
                      int64_t output_count) {
  return Guard(call, [&](const Call& c) {
    const Op& op = OpWithId(id);
    CallOrigin::Rename(op.name);
    const auto require_outputs = [&](int count) {
      TN_REQUIRE(output_count == count, op.name, ": there are ", count, " outputs, not ", output_count);
    };
    if (c.trace() != 0) {
      const TracedCall traced(c);
      auto [text, count] = ParseTraced(traced, op, attributes, attribute_count);
      require_outputs(count);
      return traced.InvokeInto(op.name, std::move(text), Items(inputs, input_count, "inputs"),
                               Items(outputs, output_count, "outputs"));
    }
    auto [attrs, count] = Parse(op, attributes, attribute_count);
    require_outputs(count);
    const ResolvedArrays sources(Items(inputs, input_count, "inputs"));
    const ResolvedArrays targets(Items(outputs, output_count, "outputs"));
    Variables results = Invoke(c.modes(), op, std::move(attrs), sources.list(), targets.list());
    for (int index = 0; index < results.size(); ++index) {
      if (results[index].edge.node != targets.list()[index]->edge.node)
        Rebind(outputs[index], std::move(results[index]));
    }
  });
}

TnStatus TnRandomSeed(const TnCallContext* call, int64_t seed) {
  return Guard(call, [&](const Call&) { SeedRandom(static_cast<uint64_t>(seed)); });
}
