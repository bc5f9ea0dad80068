#include "core/training/state_file.h"

#include <limits>

#include "core/formats/arrays/array_list.h"
#include "core/io/input.h"
#include "core/training/optimizer.h"

namespace tn {
namespace {

constexpr int64_t kFormat = 1;

std::string StateName(int64_t key, int64_t index) {
  return "state:" + std::to_string(key) + ":" + std::to_string(index);
}

template <class Items>
NDArray ToArray(const Items& items, DType dtype) {
  return NDArray::FromHost({Shape{std::ssize(items)}, dtype}, {}, items.data(), "an optimizer's state");
}

// The arrays of a file, from which each is taken once.
class Contents {
 public:
  explicit Contents(Input& input) : input_(input) {
    const NamedArrays list = LoadArrays(input);
    for (size_t index = 0; index < list.names.size(); ++index) left_.emplace(list.names[index], list.arrays[index]);
  }

  NDArray TakeIfThere(const std::string& name) {
    auto node = left_.extract(name);
    return node ? std::move(node.mapped()) : NDArray();
  }

  template <class Items>
  Items Take(const std::string& name, DType dtype) {
    const NDArray array = TakeIfThere(name);
    if (!array || array.dtype() != dtype)
      input_.Reject({"TnOptimizerSaveState did not write it: it has no ", dtype, " array named '", name, "'"});
    Items items(array.shape().elements(), 0);
    if (!items.empty()) array.CopyToHost(items.data());
    return items;
  }

  void RequireAllTaken() const {
    if (!left_.empty()) input_.Reject({"array '", left_.begin()->first, "' belongs to no weight's state"});
  }

 private:
  const Input& input_;
  std::map<std::string, NDArray> left_;
};

}  // namespace

NamedArrays OptimizerStateArrays(Optimizer& optimizer) {
  NamedArrays list;
  const auto add = [&](std::string name, NDArray array) {
    list.names.push_back(std::move(name));
    list.arrays.push_back(std::move(array));
  };
  std::vector<int64_t> rows;
  for (const auto& [key, state] : optimizer.GetState()) {
    rows.insert(rows.end(), {key, state.steps, state.arrays.size()});
    for (int index = 0; index < state.arrays.size(); ++index) add(StateName(key, index), state.arrays[index]);
  }
  add("weights", ToArray(rows, DType::kInt64));
  add("optimizer", ToArray(optimizer.name(), DType::kUint8));
  add("version", ToArray(std::array{kFormat}, DType::kInt64));
  return list;
}

void LoadOptimizerState(Input& input, Optimizer& optimizer) {
  using Integers = std::vector<int64_t>;
  Contents contents(input);
  if (contents.Take<Integers>("version", DType::kInt64) != Integers{kFormat})
    input.Reject({"its format is that of a later version of Tenure"});
  if (const auto name = contents.Take<std::string>("optimizer", DType::kUint8); name != optimizer.name())
    input.Reject({"it has the state of ", name, ", not of ", optimizer.name()});
  const auto rows = contents.Take<Integers>("weights", DType::kInt64);
  if (rows.size() % 3 != 0) input.Reject({"array 'weights' does not have three numbers for each weight"});

  OptimizerState all;
  for (size_t row = 0; row < rows.size(); row += 3) {
    const int64_t key = rows[row], steps = rows[row + 1], array_count = rows[row + 2];
    if (all.contains(key)) input.Reject({"it has key ", key, " twice"});
    if (steps < 1 || steps > std::numeric_limits<int64_t>::max() / 2)
      input.Reject({"the weight with key ", key, " cannot have taken ", steps, " steps"});
    ParameterState& state = all[key] = {steps};
    while (state.arrays.size() < array_count) {
      const std::string name = StateName(key, state.arrays.size());
      state.arrays.push_back(contents.TakeIfThere(name));
      if (!state.arrays.back()) input.Reject({"it lacks array '", name, "'"});
    }
  }
  contents.RequireAllTaken();
  for (const auto& [key, state] : all) {
    if (!optimizer.CouldHave(state)) input.Reject({"the arrays of key ", key, " are no state of ", optimizer.name()});
  }
  optimizer.SetState(std::move(all));
}

}  // namespace tn
