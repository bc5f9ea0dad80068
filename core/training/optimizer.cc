#include "core/training/optimizer.h"

#include <unordered_set>
#include <vector>

#include "core/autograd/invoke.h"
#include "core/ops/registry.h"
#include "core/training/freshness.h"

namespace tn {

// An optimizer's options are the common ones and the numbers among its operator's attributes.
struct Optimizer::Kind {
  struct Rule {
    const char* op;
    int state_count;
  };

  std::string_view name;
  const char* rate;
  Rule rule;
  std::array<AttrDef, 2> own;  // Further options, and other defaults than the operator's.
  // While option `switch_name` is 0, the plainer rule serves.
  const char* switch_name;
  Rule plain;
};

namespace {

using enum AttrType;
using Kind = Optimizer::Kind;

constexpr Kind kKinds[] = {
    {"sgd", "0.01", {"_multi_sgd_mom_update", 1}, {}, "momentum", {"_multi_sgd_update", 0}},
    {"nag", "0.01", {"_multi_nag_update", 1}},
    {"adam", "0.001", {"_multi_adam_update", 2}},
    {"adamw", "0.001", {"_multi_adamw_update", 2}},
    {"adamax", "0.002", {"_multi_adamax_update", 2}},
    {"nadam", "0.001", {"_multi_nadam_update", 2}},
    {"rmsprop",
     "0.001",
     {"_multi_rmspropalex_update", 3},
     {{{"gamma1", kFloat, "0.9", ""}, {"centered", kBool, "False", ""}}},
     "centered",
     {"_multi_rmsprop_update", 1}},
    {"adagrad", "0.01", {"_multi_adagrad_update", 1}, {{{"epsilon", kFloat, "1e-7", ""}}}},
    {"adadelta", "1", {"_multi_adadelta_update", 2}, {{{"epsilon", kFloat, "1e-5", ""}}}},
    {"signum",
     "0.01",
     {"_multi_signum_update", 1},
     {{{"momentum", kFloat, "0.9", ""}}},
     "momentum",
     {"_multi_signsgd_update", 0}},
    {"ftml", "0.01", {"_multi_ftml_update", 3}},
    {"ftrl", "0.1", {"_multi_ftrl_update", 2}},
    {"dcasgd", "0.01", {"_multi_dcasgd_update", 2}},
    {"lamb", "0.001", {"_multi_lamb_update", 2}},
    {"lars", "0.01", {"_multi_lars_update", 1}},
    {"sgld", "0.01", {"_multi_sgld_update", 0}},
};

const Kind& FindKind(std::string_view name) {
  std::string known;
  for (const Kind& kind : kKinds) {
    if (kind.name == name) return kind;
    AppendItem(known, {kind.name});
  }
  Fail(ErrorCode::kNotSupported, {"unknown optimizer '", name, "'; the optimizers are ", known});
}

AttrSchema OptionsOf(const Kind& kind) {
  AttrSchema options{{"learning_rate", kFloat, kind.rate, ""}, {"wd", kFloat, "0", ""}};
  const auto add = [&](const AttrDef& def) {
    const bool is_number = def.type == kFloat || def.type == kBool;
    if (is_number && !def.name.empty() && options.Find(def.name) < 0) options = options.With({def});
  };
  for (const AttrDef& def : kind.own) add(def);
  for (const AttrDef& def : FindOp(kind.rule.op).attrs.defs()) add(def);
  return options;
}

}  // namespace

Optimizer::Optimizer(std::string_view name, Options options)
    : kind_(FindKind(name)), schema_(OptionsOf(kind_)), options_(schema_) {
  Set(options);
}

void Optimizer::Set(Options options) {
  const std::scoped_lock lock(mutex_);
  Attrs changed = options_;
  for (const auto& [name, text] : options) changed.Parse(name, text);
  options_ = std::move(changed);
}

std::string_view Optimizer::name() const { return kind_.name; }

bool Optimizer::CouldHave(const ParameterState& state) const {
  const int count = state.arrays.size();
  const auto fits = [&](const NDArray& array) {
    return IsFloating(array.dtype()) && array.spec() == state.arrays[0].spec();
  };
  return (count == kind_.rule.state_count || (kind_.switch_name != nullptr && count == kind_.plain.state_count)) &&
         std::all_of(state.arrays.begin(), state.arrays.end(), fits);
}

OptimizerState Optimizer::GetState() {
  const std::scoped_lock lock(mutex_);
  OptimizerState all;
  for (const auto& [key, state] : states_) {
    if (state.steps > 0) all.emplace(key, state);
  }
  return all;
}

void Optimizer::SetState(OptimizerState state) {
  std::unordered_map<int64_t, State> replacement;
  for (auto& [key, given] : state) {
    State& own = replacement[key] = {std::move(given)};
    for (const NDArray& array : own.arrays) own.claims.push_back(array.ClaimFor(Holder::kObject));
  }
  const std::scoped_lock lock(mutex_);
  states_.swap(replacement);
}

void Optimizer::Update(int64_t submitter, std::span<const ParameterUpdate> updates) {
  if (updates.empty()) return;
  const Modes modes{.submitter = submitter};
  const std::scoped_lock lock(mutex_);
  const Kind::Rule rule =
      kind_.switch_name != nullptr && options_.Float(kind_.switch_name) == 0 ? kind_.plain : kind_.rule;

  SmallVector<WeightAndGradient, 16> pairs;
  for (const ParameterUpdate& update : updates) pairs.emplace_back(update.weight, update.gradient);
  RequireUnusedGradients(pairs);

  std::vector<Variable> arrays;
  std::vector<double> rates;
  std::vector<double> decays;
  Ints steps;
  std::unordered_set<int64_t> keys;
  for (const ParameterUpdate& update : updates) {
    TN_REQUIRE(keys.insert(update.key).second, "key ", update.key, " appears twice in one update");
    State& state = states_[update.key];
    if (state.steps == 0) {  // Made for a call that failed, perhaps over this very weight.
      state.claims.clear();
      state.arrays.clear();
    }
    while (state.arrays.size() < rule.state_count) {
      state.arrays.push_back(
          Filled(modes, {update.weight.shape(), ComputeType(update.weight.dtype())}, update.weight.device(), 0));
      state.claims.push_back(state.arrays.back().ClaimFor(Holder::kObject));
    }
    arrays.push_back({update.weight});
    arrays.push_back({update.gradient});
    for (int index = 0; index < rule.state_count; ++index) {
      NDArray& array = state.arrays[index];
      TN_REQUIRE(array.shape() == update.weight.shape(), "the weight with key ", update.key, " has shape ",
                 update.weight.shape(), ", but the optimizer's state for that key has shape ", array.shape());
      if (array.device() != update.weight.device()) {
        array = CopiedTo(modes, {array}, update.weight.device()).data;
        state.claims[index] = array.ClaimFor(Holder::kObject);
      }
      arrays.push_back({array});
    }
    rates.push_back(options_.Float("learning_rate") * update.rate_multiplier);
    decays.push_back(options_.Float("wd") * update.decay_multiplier);
    steps.push_back(state.steps + 1);
  }

  TN_REQUIRE(options_.Float("learning_rate") >= 0, "the learning rate cannot be ", options_.Float("learning_rate"));
  const Op& op = FindOp(rule.op);
  Attrs attrs(op.attrs);
  attrs.Inherit(options_);
  attrs.Set("lrs", std::move(rates));
  attrs.Set("wds", std::move(decays));
  attrs.Set("steps", std::move(steps));
  VariableList inputs;
  for (const Variable& array : arrays) inputs.push_back(&array);
  Invoke(modes, op, std::move(attrs), inputs);
  for (const ParameterUpdate& update : updates) ++states_[update.key].steps;
  MarkGradientsUsed(pairs);
}

}  // namespace tn
