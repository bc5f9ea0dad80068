// Gradients and optimizers.
#include "capi/src/call.h"
#include "core/autograd/backward.h"
#include "core/autograd/invoke.h"
#include "core/io/input.h"
#include "core/ndarray/storage.h"
#include "core/training/freshness.h"
#include "core/training/optimizer.h"
#include "core/training/state_file.h"

using namespace tn;

namespace {

class BackwardArguments {
 public:
  BackwardArguments(const TnNDArrayHandle* heads, const TnNDArrayHandle* gradients, int64_t count, int64_t flags)
      : heads_(Items(heads, count, "heads")),
        gradients_(Items(gradients, gradients == nullptr ? 0 : count, "head_gradients"),
                   ResolvedArrays::Zeros::kAllowed),
        request_{heads_.list(), gradients_.list(), (flags & TN_BACKWARD_RETAIN_GRAPH) != 0} {
    TN_REQUIRE((flags & ~int64_t{TN_BACKWARD_RETAIN_GRAPH}) == 0, "unknown flags: ", flags);
    while (request_.head_gradients.size() < count) request_.head_gradients.push_back(nullptr);
  }

  const BackwardRequest& request() const { return request_; }

 private:
  ResolvedArrays heads_;
  ResolvedArrays gradients_;
  BackwardRequest request_;
};

NDArray AttachedGradient(const Variable& variable) {
  return variable.edge.node ? variable.edge.node->gradient : NDArray();
}

// Null `gradients` means the attached ones, of which a weight may have none.
SmallVector<WeightAndGradient, 16> StepArgument(const TnNDArrayHandle* weights, const TnNDArrayHandle* gradients,
                                                int64_t count) {
  const ResolvedArrays own(Items(weights, count, "weights"));
  const ResolvedArrays given(Items(gradients, gradients != nullptr ? count : 0, "gradients"));
  SmallVector<WeightAndGradient, 16> pairs;
  pairs.reserve(own.list().size());
  for (const Variable* weight : own.list()) {
    if (gradients != nullptr) {
      pairs.emplace_back(weight->data, given.list()[pairs.size()]->data);
    } else {
      pairs.emplace_back(weight->data, AttachedGradient(*weight));
    }
  }
  return pairs;
}

void RequireGradients(StepArrays pairs) {
  for (size_t index = 0; index < pairs.size(); ++index)
    TN_REQUIRE(pairs[index].gradient, "weight ", index, " has no gradient attached, and argument 'gradients' is null");
}

}  // namespace

TnStatus TnNDArrayAttachGradient(const TnCallContext* call, TnNDArrayHandle array, TnGradientRequest request,
                                 TnNDArrayHandle gradient) {
  return Guard(call, [&](const Call&) {
    const NDArray data = Resolve<Variable>(array)->data;
    NDArray buffer = gradient != 0 ? Resolve<Variable>(gradient)->data : NDArray();
    if (!buffer && request != TN_GRADIENT_NULL) buffer = NDArray::Untouched(data.spec(), data.device(), "a gradient");
    Rebind(array, AsLeaf(data, RequestArgument(request), buffer));
    if (gradient == 0) return;
    // What the program's own array holds may be a gradient already.
    auto unwritten = GradientLog::Event::kNone;
    buffer.storage().gradient_log.last_event.compare_exchange_strong(unwritten, GradientLog::Event::kAssigned);
  });
}

TnStatus TnNDArrayGetGradient(const TnCallContext* call, TnNDArrayHandle array, TnNDArrayHandle* out) {
  Clear(out);
  return Guard(call, [&](const Call& c) {
    Required(out, "out");
    if (NDArray gradient = AttachedGradient(*Resolve<Variable>(array))) *out = c.Publish(Variable{std::move(gradient)});
  });
}

TnStatus TnBackward(const TnCallContext* call, const TnNDArrayHandle* heads, const TnNDArrayHandle* head_gradients,
                    int64_t head_count, int64_t flags) {
  return Guard(call, [&](const Call& c) {
    Backward(c.modes(), BackwardArguments(heads, head_gradients, head_count, flags).request());
  });
}

TnStatus TnComputeGradients(const TnCallContext* call, const TnNDArrayHandle* heads,
                            const TnNDArrayHandle* head_gradients, int64_t head_count, int64_t flags,
                            const TnNDArrayHandle* variables, int64_t variable_count, TnNDArrayHandle* gradients) {
  Clear(gradients, variable_count);
  return Guard(call, [&](const Call& c) {
    const auto out = Items(gradients, variable_count, "gradients");
    const BackwardArguments arguments(heads, head_gradients, head_count, flags);
    c.Publish(
        Gradients(c.modes(), arguments.request(), ResolvedArrays(Items(variables, variable_count, "variables")).list()),
        out);
  });
}

TnStatus TnGradientsCheck(const TnCallContext* call, const TnNDArrayHandle* weights, const TnNDArrayHandle* gradients,
                          int64_t count, int32_t* is_new) {
  return Guard(call, [&](const Call& c) {
    c.RequireUntraced("update weights");
    const auto pairs = StepArgument(weights, gradients, count);
    if (is_new != nullptr) return FindNewGradients(pairs, Items(is_new, count, "is_new"));
    RequireGradients(pairs);
    RequireUnusedGradients(pairs);
  });
}

TnStatus TnGradientsMarkUsed(const TnCallContext* call, const TnNDArrayHandle* weights,
                             const TnNDArrayHandle* gradients, int64_t count) {
  return Guard(call, [&](const Call&) { MarkGradientsUsed(StepArgument(weights, gradients, count)); });
}

TnStatus TnOptimizerCreate(const TnCallContext* call, const char* name, const TnOption* options, int64_t option_count,
                           TnOptimizerHandle* out) {
  Clear(out);
  return Guard(call, [&](const Call& c) {
    Required(out, "out");
    *out = c.Publish(std::make_shared<Optimizer>(RequiredText(name, "name"), OptionsArgument(options, option_count)));
  });
}

TnStatus TnOptimizerSetOptions(const TnCallContext* call, TnOptimizerHandle optimizer, const TnOption* options,
                               int64_t option_count) {
  return Guard(call, [&](const Call&) { Resolve<Optimizer>(optimizer)->Set(OptionsArgument(options, option_count)); });
}

TnStatus TnOptimizerUpdate(const TnCallContext* call, TnOptimizerHandle optimizer, const TnNDArrayHandle* weights,
                           const TnNDArrayHandle* gradients, int64_t count, const int64_t* keys,
                           const double* rate_multipliers, const double* decay_multipliers) {
  return Guard(call, [&](const Call& c) {
    c.RequireUntraced("update weights");
    auto pairs = StepArgument(weights, gradients, count);
    RequireGradients(pairs);
    std::vector<ParameterUpdate> updates;
    updates.reserve(pairs.size());
    for (auto& [weight, gradient] : pairs) {
      const int64_t index = std::ssize(updates);
      updates.push_back({keys != nullptr ? keys[index] : index, std::move(weight), std::move(gradient),
                         rate_multipliers != nullptr ? rate_multipliers[index] : 1,
                         decay_multipliers != nullptr ? decay_multipliers[index] : 1});
    }
    Resolve<Optimizer>(optimizer)->Update(c.modes().submitter, updates);
  });
}

TnStatus TnOptimizerSaveState(const TnCallContext* call, TnOptimizerHandle optimizer, const char* path) {
  return Guard(call, [&](const Call& c) {
    c.RequireUntraced("save arrays");
    SaveArrays(std::string(RequiredText(path, "path")), OptimizerStateArrays(*Resolve<Optimizer>(optimizer)));
  });
}

TnStatus TnOptimizerLoadState(const TnCallContext* call, TnOptimizerHandle optimizer, const char* path) {
  return Guard(call, [&](const Call&) {
    Input input = Input::FromFile(std::string(RequiredText(path, "path")));
    LoadOptimizerState(input, *Resolve<Optimizer>(optimizer));
  });
}

TnStatus TnOptimizerFree(TnOptimizerHandle optimizer) { return FreeHandle(optimizer, HandleKind::kOptimizer); }
