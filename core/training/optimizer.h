#pragma once

#include <map>
#include <mutex>
#include <span>
#include <unordered_map>

#include "core/ops/execute.h"

namespace tn {

struct ParameterUpdate {
  int64_t key;
  NDArray weight;
  NDArray gradient;
  double rate_multiplier;
  double decay_multiplier;
};

struct ParameterState {
  int64_t steps = 0;
  NDArrays arrays;
};

// By key.
using OptimizerState = std::map<int64_t, ParameterState>;

// Owns the state and step counts of its parameters, and updates them all with one fused operator. Thread-safe.
class Optimizer {
 public:
  using Options = std::span<const std::pair<std::string_view, std::string_view>>;

  Optimizer(std::string_view name, Options options);

  // Changes all of the options or none.
  void Set(Options options);
  // Throws, and changes nothing, unless RequireUnusedGradients passes.
  void Update(int64_t submitter, std::span<const ParameterUpdate> updates);

  std::string_view name() const;
  // Whether this kind of optimizer, with any options, could have made the state.
  bool CouldHave(const ParameterState& state) const;
  // The arrays are the optimizer's own, which the next update changes.
  OptimizerState GetState();
  // Replaces all of it. Each array moves to its weight's device at the next update.
  void SetState(OptimizerState state);

  struct Kind;

 private:
  struct State : ParameterState {
    SmallVector<Claim, 3> claims;
  };

  const Kind& kind_;
  const AttrSchema schema_;
  std::mutex mutex_;
  Attrs options_;
  std::unordered_map<int64_t, State> states_;
};

}  // namespace tn
