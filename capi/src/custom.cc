// Custom operators, as C callbacks.
#include "capi/src/custom.h"

#include "capi/src/tracing.h"
#include "core/memory/foreign.h"

namespace tn {
namespace {

// The context of one callback, with a scope that closes after it.
class Callback {
 public:
  explicit Callback(const Modes& modes)
      : context_{.size = sizeof(TnCallContext),
                 .scope = HandleTable::Get().Insert(HandleKind::kScope, nullptr, 0),
                 .modes = modes.training ? TN_MODE_TRAINING : 0,
                 .submitter = modes.submitter,
                 .error_buffer = message_.data(),
                 .error_capacity = std::ssize(message_)} {}
  Callback(const Callback&) = delete;
  Callback& operator=(const Callback&) = delete;
  ~Callback() { TnScopeClose(context_.scope); }

  const TnCallContext* context() const { return &context_; }

  std::vector<TnHandle> Lend(const NDArrays& arrays) const {
    std::vector<TnHandle> handles;
    for (const NDArray& array : arrays) handles.push_back(Call(&context_).Publish(Variable{array}));
    return handles;
  }

  void Check(TnStatus status, const std::string& op, const char* step) {
    if (status == TN_OK) return;
    message_.back() = '\0';
    const bool known = status > TN_OK && status <= TN_ERROR_CALLBACK;
    // BUFFER_TOO_SMALL would make the caller try again.
    const ErrorCode code =
        known && status != TN_ERROR_BUFFER_TOO_SMALL ? static_cast<ErrorCode>(status) : ErrorCode::kCallback;
    Fail(code, {op, ": ", step, " failed", message_[0] != '\0' ? ": " : "", message_.data()});
  }

 private:
  std::array<char, 1024> message_{};
  TnCallContext context_;
};

struct ForeignState {
  ForeignOwner owner{0};
  void* pointer = nullptr;
};

void* PointerOf(const CustomState& state) {
  return state ? static_cast<const ForeignState*>(state.get())->pointer : nullptr;
}

class CallbackOp final : public CustomOp {
 public:
  // Cannot fail, so that `user` has an owner before anything is checked.
  void Adopt(const TnCustomOperator& op) noexcept {
    op_ = op;
    owner_.Adopt(op.destroy, op.user);
  }

  const TnCustomOperator& description() const { return op_; }

  void ReadDescription() {
    name = RequiredText(op_.name, "op->name");
    input_names = NamesArgument(op_.input_names, op_.input_count, "op->input_names");
    output_names = NamesArgument(op_.output_names, op_.output_count, "op->output_names");
    TN_REQUIRE(!output_names.empty(), name, ": a custom operator needs at least one output");
    TN_REQUIRE(op_.auxiliary_count >= 0 && op_.auxiliary_count <= op_.input_count, name, ": ", op_.input_count,
               " inputs cannot have ", op_.auxiliary_count, " auxiliary states");
    TN_REQUIRE(op_.forward != nullptr, name, ": 'op->forward' is null");
    TN_REQUIRE((op_.flags & ~int64_t{TN_CUSTOM_STATE_ONLY}) == 0, name, ": unknown flags: ", op_.flags);
    auxiliary_count = static_cast<int>(op_.auxiliary_count);
    reads_arrays = (op_.flags & TN_CUSTOM_STATE_ONLY) == 0;
  }

  void Infer(PartialSpecs& inputs, PartialSpecs& outputs) const override {
    if (op_.infer == nullptr) {
      if (!inputs.empty()) std::fill(outputs.begin(), outputs.end(), inputs[0]);
      return;
    }
    std::vector<TnNDArrayInfo> infos(inputs.size() + outputs.size(), {.size = sizeof(TnNDArrayInfo)});
    const auto spec_at = [&](int index) -> PartialSpec& {
      return index < inputs.size() ? inputs[index] : outputs[index - inputs.size()];
    };
    for (int index = 0; index < std::ssize(infos); ++index) ReturnPartialInfo(spec_at(index), infos[index]);
    Callback callback({});
    callback.Check(op_.infer(callback.context(), op_.user, infos.data(), infos.data() + inputs.size()), name,
                   "inference");
    for (int index = 0; index < std::ssize(infos); ++index) spec_at(index) = PartialArgument(infos[index]);
  }

  NDArrays Forward(const Modes& modes, const NDArrays& inputs, CustomState& state) const override {
    Callback callback(modes);
    const std::vector<TnHandle> sources = callback.Lend(inputs);
    std::vector<TnHandle> results(output_names.size());
    TnCustomCall call = CallWith(state);
    call.inputs = sources.data();
    call.outputs = results.data();
    auto fresh = std::make_shared<ForeignState>();
    const TnStatus status = op_.forward(callback.context(), &call);
    if (call.state != PointerOf(state)) {
      fresh->pointer = call.state;
      if (call.state != nullptr) fresh->owner.Adopt(op_.release_state, call.state);
      state = std::move(fresh);
    }
    callback.Check(status, name, "forward");
    NDArrays outputs;
    for (const TnHandle result : results) {
      TN_REQUIRE(result != 0, name, ": forward gave no array for output '", output_names[outputs.size()], "'");
      outputs.push_back(Resolve<Variable>(result)->data);
    }
    return outputs;
  }

  NDArrays Backward(const Modes& modes, const Gradient& gradient, const CustomState& state) const override {
    if (op_.backward == nullptr) Fail(ErrorCode::kNotSupported, {name, " has no gradient"});
    Callback callback(modes);
    const std::vector<TnHandle> inputs = callback.Lend(gradient.inputs);
    std::vector<TnHandle> outputs = callback.Lend(gradient.outputs);
    const std::vector<TnHandle> out_grads = callback.Lend(gradient.out_grads);
    std::vector<TnGradientRequest> requests;
    for (const bool wanted : gradient.wanted) requests.push_back(wanted ? TN_GRADIENT_WRITE : TN_GRADIENT_NULL);
    std::vector<TnHandle> results(input_names.size());
    TnCustomCall call = CallWith(state);
    call.inputs = reads_arrays ? inputs.data() : nullptr;
    call.outputs = reads_arrays ? outputs.data() : nullptr;
    call.output_gradients = out_grads.data();
    call.requests = requests.data();
    call.input_gradients = results.data();
    callback.Check(op_.backward(callback.context(), &call), name, "backward");
    NDArrays gradients;
    for (const TnHandle result : results)
      gradients.push_back(result != 0 ? Resolve<Variable>(result)->data : NDArray());
    return gradients;
  }

 private:
  TnCustomCall CallWith(const CustomState& state) const {
    return {.size = sizeof(TnCustomCall),
            .user = op_.user,
            .state = PointerOf(state),
            .input_count = op_.input_count,
            .output_count = op_.output_count};
  }

  ForeignOwner owner_{0};
  TnCustomOperator op_{};
};

class CallbackFactory final : public CustomFactory {
 public:
  void Adopt(TnCustomFactory create, void* user, void (*destroy)(void*)) noexcept {
    create_ = create;
    user_ = user;
    owner_.Adopt(destroy, user);
  }

  std::shared_ptr<const CustomOp> Create(const TextAttrs& attrs) const override {
    std::vector<TnOption> options;
    for (const auto& [key, value] : attrs) options.push_back({key.c_str(), value.c_str()});
    const auto result = std::make_shared<CallbackOp>();
    TnCustomOperator op{.size = sizeof(TnCustomOperator)};
    Callback callback({});
    callback.Check(create_(callback.context(), user_, options.data(), std::ssize(options), &op), type, "creation");
    result->Adopt(op);
    result->ReadDescription();
    return result;
  }

  std::string type;

 private:
  ForeignOwner owner_{0};
  TnCustomFactory create_ = nullptr;
  void* user_ = nullptr;
};

}  // namespace

std::optional<ForeignPointers> PointersKeptBy(const TapeEntry& entry, void (*destroy)(void*)) {
  const auto* call = dynamic_cast<const CustomCallEntry*>(&entry);
  const auto* op = call != nullptr ? dynamic_cast<const CallbackOp*>(call->op.get()) : nullptr;
  if (op == nullptr || op->description().destroy != destroy) return std::nullopt;
  return ForeignPointers{call->op.use_count() == 1 ? op->description().user : nullptr,
                         call->state.use_count() == 1 ? PointerOf(call->state) : nullptr};
}

void InvokeCustomByHandles(const Call& call, const std::shared_ptr<const CustomOp>& op, const TextAttrs& text,
                           std::span<const TnNDArrayHandle> inputs, std::span<TnNDArrayHandle> outputs) {
  if (call.trace() != 0) return TracedCall(call).Invoke(call.modes(), kCustomOpName, op, text, inputs, outputs);
  CustomState state;
  call.Publish(InvokeCustom(call.modes(), op, ResolvedArrays(inputs).list(), state), outputs);
}

}  // namespace tn

using namespace tn;

TnStatus TnInvokeCustom(const TnCallContext* call, const TnCustomOperator* op, const TnNDArrayHandle* inputs,
                        int64_t input_count, const TnOption* attributes, int64_t attribute_count,
                        TnNDArrayHandle* outputs, int64_t output_count) {
  bool adopted = false;
  const TnStatus status = Guard(call, [&](const Call& c) {
    RequireSize(Required(op, "op"), "TnCustomOperator");
    const auto custom = std::make_shared<CallbackOp>();
    custom->Adopt(*op);
    adopted = true;
    custom->ReadDescription();
    TN_REQUIRE(output_count == op->output_count, custom->name, ": there are ", op->output_count, " outputs, not ",
               output_count);
    InvokeCustomByHandles(c, custom, TextArgument(attributes, attribute_count), Items(inputs, input_count, "inputs"),
                          Items(outputs, output_count, "outputs"));
  });
  if (!adopted && op != nullptr && op->size >= kFirstSize<TnCustomOperator> && op->destroy != nullptr)
    op->destroy(op->user);
  return ClearOnFailure(status, outputs, output_count);
}

TnStatus TnCustomRegister(const TnCallContext* call, const char* type, TnCustomFactory create, void* user,
                          void (*destroy)(void*)) {
  bool adopted = false;
  const TnStatus status = Guard(call, [&](const Call&) {
    const auto factory = std::make_shared<CallbackFactory>();
    factory->Adopt(create, user, destroy);
    adopted = true;
    factory->type = RequiredText(type, "type");
    RegisterCustom(factory->type, create != nullptr ? factory : nullptr);
  });
  if (!adopted && destroy != nullptr) destroy(user);
  return status;
}
