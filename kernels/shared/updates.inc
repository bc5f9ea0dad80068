// The optimizers' kernel, RunUpdate. A device includes this in its namespace, after update_rules.inc and its own
//   ApplyToAll<Rule>(call, groups), NormsOf(call, groups), ConvertArray(call, from, type, to, type, count), and
//   DrawNoise(call, group, to), which gives a standard normal number for each of the group's elements.

// Calls `update` with the call's groups. A further input after a single group is a float32 master weight, which is
// updated in the weight's place and then copied to the output.
void WithGroups(Call& call, int state_count, FunctionRef<void(std::span<UpdateGroup>)> update) {
  const Attrs& attrs = call.attrs();
  const int size = 2 + state_count;
  const bool single = call.output_count() == 1;
  const bool has_master = single && call.input_count() > size;
  std::vector<UpdateGroup> groups(call.input_count() / size);
  int64_t first = 0;
  for (int index = 0; index < std::ssize(groups); ++index) {
    const int input = index * size;
    const DType dtype = ComputeType(call.input(input).dtype);
    UpdateGroup& group = groups[index];
    group = {&attrs, index, dtype == DType::kFloat64, first, call.input(input).shape.elements()};
    const bool in_place = has_master || !single;
    group.new_weight = in_place ? call.Update(has_master ? size : input, dtype) : call.WriteInPlace(0, dtype);
    group.weight = in_place ? group.new_weight : call.Read(input, dtype);
    group.gradient = call.Read(input + 1, dtype);
    for (int state = 0; state < state_count; ++state) group.states[state] = call.Update(input + 2 + state, dtype);
    group.rate = single ? group.Option("lr", 0) : attrs["lrs"].reals[index];
    group.decay = single ? attrs.Float("wd") : attrs["wds"].reals[index];
    group.step = single ? group.Option("t", 0) : static_cast<double>(attrs.IntList("steps")[index]);
    if (group.Option("decoupled_wd", 0) != 0) group.shrink = group.rate * std::exchange(group.decay, 0);
    first += group.count;
  }
  std::byte* copy = has_master ? call.WriteInPlace(0, call.output(0).dtype) : nullptr;
  update(groups);
  if (has_master)
    ConvertArray(call, groups[0].new_weight, ComputeType(call.input(0).dtype), copy, call.output(0).dtype, first);
}

template <class Own>
void UpdateBy(Call& call) {
  WithGroups(call, Own::kStates, [&](std::span<UpdateGroup> groups) { ApplyToAll<Own>(call, groups); });
}

// Room for one more array of each group.
std::vector<UpdateGroup> WritingToScratch(Call& call, std::span<const UpdateGroup> groups) {
  std::vector<UpdateGroup> copies(groups.begin(), groups.end());
  for (UpdateGroup& copy : copies) copy.new_weight = call.Scratch<std::byte>(copy.count * (copy.is_double ? 8 : 4));
  return copies;
}

void Lamb(Call& call) {
  WithGroups(call, LambDirection::kStates, [&](std::span<UpdateGroup> groups) {
    const std::vector<UpdateGroup> directions = WritingToScratch(call, groups);
    ApplyToAll<LambDirection>(call, directions);
    for (UpdateGroup& group : groups) group.gradient = directions[group.index].new_weight;
    const std::vector<GroupNorms> norms = NormsOf(call, groups);
    for (UpdateGroup& group : groups) {
      double size = std::max(norms[group.index].weight, group.Option("lower_bound"));
      if (group.Option("upper_bound") >= 0) size = std::min(size, group.Option("upper_bound"));
      const double length = norms[group.index].gradient;
      if (size != 0 && length != 0) group.rate *= size / length;
    }
    ApplyToAll<Move>(call, groups);
  });
}

void Lars(Call& call) {
  WithGroups(call, 1, [&](std::span<UpdateGroup> groups) {
    const std::vector<GroupNorms> norms = NormsOf(call, groups);
    for (UpdateGroup& group : groups) {
      const double size = norms[group.index].weight;
      const double length = norms[group.index].gradient * std::abs(group.Option("rescale_grad"));
      if (size > 0 && length > 0 && !call.attrs().IntList("exempt").Contains(group.index))
        group.rate *= group.Option("eta") * size / (length + group.decay * size + group.Option("eps"));
    }
    ApplyToAll<Sgd<1>>(call, groups);
  });
}

void Langevin(Call& call) {
  WithGroups(call, 0, [&](std::span<UpdateGroup> groups) {
    const std::vector<UpdateGroup> noise = WritingToScratch(call, groups);
    for (UpdateGroup& group : groups) group.rate /= 2;
    ApplyToAll<Sgd<0>>(call, groups);
    for (UpdateGroup& group : groups) {
      std::byte* numbers = noise[group.index].new_weight;
      DrawNoise(call, group, numbers);
      group.gradient = numbers;
      group.rate = std::sqrt(2 * group.rate);
    }
    ApplyToAll<Move>(call, groups);
  });
}

void RunUpdate(Call& call) {
  switch (call.rule()) {
    case UpdateRule::kSgd:
      return UpdateBy<Sgd<0>>(call);
    case UpdateRule::kSgdWithMomentum:
      return UpdateBy<Sgd<1>>(call);
    case UpdateRule::kNesterov:
      return UpdateBy<Nesterov>(call);
    case UpdateRule::kAdam:
      return UpdateBy<Adam>(call);
    case UpdateRule::kAdamW:
      return UpdateBy<AdamW>(call);
    case UpdateRule::kAdamax:
      return UpdateBy<Adamax>(call);
    case UpdateRule::kNadam:
      return UpdateBy<Nadam>(call);
    case UpdateRule::kRmsProp:
      return UpdateBy<RmsProp<1>>(call);
    case UpdateRule::kCenteredRmsProp:
      return UpdateBy<RmsProp<3>>(call);
    case UpdateRule::kAdaGrad:
      return UpdateBy<AdaGrad>(call);
    case UpdateRule::kAdaDelta:
      return UpdateBy<AdaDelta>(call);
    case UpdateRule::kSign:
      return UpdateBy<Signum<0>>(call);
    case UpdateRule::kSignum:
      return UpdateBy<Signum<1>>(call);
    case UpdateRule::kFtml:
      return UpdateBy<Ftml>(call);
    case UpdateRule::kFtrl:
      return UpdateBy<Ftrl>(call);
    case UpdateRule::kDelayCompensated:
      return UpdateBy<DelayCompensated>(call);
    case UpdateRule::kLambDirection:
      return UpdateBy<LambDirection>(call);
    case UpdateRule::kLamb:
      return Lamb(call);
    case UpdateRule::kLars:
      return Lars(call);
    case UpdateRule::kLangevin:
      return Langevin(call);
  }
}
