#include "core/graph/passes/fusion.h"

#include "core/ops/registry.h"

namespace tn {
namespace {

bool Is(const Step& step, std::string_view op) { return step.op != nullptr && step.op->name == op; }

// How often each slot's memory is read, by a step or as an output.
std::vector<int> CountUses(const Program& program) {
  std::vector<int> uses(program.slots.size());
  for (const Step& step : program.steps) {
    for (const Slot* input : step.inputs) ++uses[input->root->id];
  }
  for (const Slot* output : program.outputs) ++uses[output->root->id];
  return uses;
}

void RemoveDeadCode(Program& program) {
  std::vector<bool> needed(program.slots.size());
  for (const Slot* output : program.outputs) needed[output->root->id] = true;
  for (auto step = program.steps.rbegin(); step != program.steps.rend(); ++step) {
    const bool has_effect = std::find(step->updated.begin(), step->updated.end(), true) != step->updated.end();
    if (!has_effect &&
        std::none_of(step->outputs.begin(), step->outputs.end(), [&](const Slot* s) { return needed[s->root->id]; }))
      step->op = nullptr;
    if (step->op == nullptr) continue;
    for (const Slot* input : step->inputs) needed[input->root->id] = true;
  }
  std::erase_if(program.steps, [](const Step& step) { return step.op == nullptr; });
}

struct FusedForm {
  std::string_view plain;
  std::string_view fused;
  bool needs_bias;
};

constexpr FusedForm kFusedForms[] = {{"Convolution", "_fused_convolution", true},
                                     {"FullyConnected", "_fused_dense", true},
                                     {"_batch_norm", "_fused_batch_norm", false},
                                     {"_convolution_data_gradient", "_fused_convolution_data_gradient", false},
                                     {"batch_dot", "_fused_product", false}};

// Each rule looks at one step, and may merge into it the layer that computes its input for it alone. The merged step
// takes the later position, where everything that it reads exists.
class Fusion {
 public:
  explicit Fusion(Program& program)
      : program_(program),
        uses_(CountUses(program)),
        producers_(program.slots.size()),
        last_readers_(program.slots.size()) {}

  void Run() {
    for (Step& step : program_.steps) {
      if (Is(step, "elemwise_add") || Is(step, "broadcast_add")) {
        if (!Fuse(step, 0, "with_residual")) Fuse(step, 1, "with_residual");
      } else if (Is(step, "relu")) {
        Fuse(step, 0, "with_relu");
      } else if (Is(step, "_relu_gradient") && !Fuse(step, 0, "with_gate")) {
        GatePooling(step);
      }
      producers_[step.outputs[0]->root->id] = &step;
      for (const Slot* input : step.inputs) last_readers_[input->root->id] = &step;
    }
    program_.steps.insert(program_.steps.begin(), zero_biases_.begin(), zero_biases_.end());
  }

 private:
  // The float32 step whose first result is all of `slot`, if nothing else reads that and the step can be put off.
  Step* SoleProducer(const Slot& slot) const {
    const Slot& root = *slot.root;
    Step* producer = producers_[root.id];
    if (producer == nullptr || uses_[root.id] != 1 || slot.spec.dtype != DType::kFloat32 ||
        slot.spec.bytes() != root.spec.bytes())
      return nullptr;
    // What changes in place must be the step's own, and its other results must not have been read yet.
    const auto is_shared = [&](const Slot* input) { return input->root->updated && uses_[input->root->id] > 1; };
    const auto was_read = [&](const Slot* output) { return last_readers_[output->root->id] != nullptr; };
    const bool can_wait = std::none_of(producer->inputs.begin(), producer->inputs.end(), is_shared) &&
                          std::none_of(producer->outputs.begin(), producer->outputs.end(), was_read);
    return can_wait ? producer : nullptr;
  }

  const Slot* Reshaped(const Slot& slot, const ArraySpec& spec) {
    if (slot.spec == spec) return &slot;
    Slot& view = program_.AddSlot(spec);
    view.root = slot.root;
    view.byte_offset = slot.byte_offset;
    return &view;
  }

  void Absorb(Step& step, Step& producer) {
    producer.outputs[0] = Reshaped(*step.outputs[0], producer.outputs[0]->spec);
    step = producer;
    producer.op = nullptr;
  }

  void MakeFused(Step& layer, const FusedForm& form) {
    if (form.needs_bias && layer.inputs.size() == 2) {
      const Op& full = FindOp("_full");
      const Slot& bias = program_.AddSlot({{layer.inputs[1]->spec.shape[0]}});
      zero_biases_.push_back({&full, Attrs(full.attrs), {}, {&bias}, layer.origin, false});
      zero_biases_.back().attrs.Set("value", 0);
      layer.inputs.push_back(&bias);
      uses_.resize(program_.slots.size());
      last_readers_.resize(program_.slots.size());
    }
    layer.op = &FindOp(form.fused);
    Attrs attrs(layer.op->attrs);
    attrs.Inherit(layer.attrs);
    layer.attrs = std::move(attrs);
  }

  // `option` is the attribute by which the layer behind input `side` would do the step's work.
  bool Fuse(Step& step, int side, std::string_view option) {
    Step* layer = SoleProducer(*step.inputs[side]);
    const Slot* other = step.inputs.size() > 1 ? step.inputs[1 - side] : nullptr;
    if (layer == nullptr || (other != nullptr && other->spec != step.inputs[side]->spec)) return false;
    const auto* form = std::find_if(std::begin(kFusedForms), std::end(kFusedForms), [&](const FusedForm& each) {
      return Is(*layer, each.plain) || (Is(*layer, each.fused) && other == nullptr);  // Only relu can follow another.
    });
    if (form == std::end(kFusedForms) || FindOp(form->fused).attrs.Find(option) < 0) return false;
    MakeFused(*layer, *form);
    layer->attrs.Set(option, true);
    if (other != nullptr) layer->inputs.push_back(Reshaped(*other, layer->outputs[0]->spec));
    Absorb(step, *layer);
    return true;
  }

  // A maximum's gradient reaches only an element that equals it, so the smaller array can be the gate.
  void GatePooling(Step& step) {
    Step* pooling = SoleProducer(*step.inputs[0]);
    if (pooling == nullptr || !Is(*pooling, "_pooling_gradient") || pooling->attrs.Choice("pool_type") != "max" ||
        pooling->inputs[1] != step.inputs[1])
      return;
    pooling->attrs.Set("with_gate", true);
    Absorb(step, *pooling);
  }

  Program& program_;
  std::vector<int> uses_;
  std::vector<Step*> producers_;
  std::vector<const Step*> last_readers_;
  std::vector<Step> zero_biases_;
};

}  // namespace

void Optimize(Program& program) {
  RemoveDeadCode(program);
  Fusion(program).Run();
  RemoveDeadCode(program);
}

}  // namespace tn
