#include "core/autograd/backward.h"

#include <unordered_map>
#include <vector>

#include "core/autograd/invoke.h"
#include "core/ndarray/storage.h"

namespace tn {
namespace {

// Lets two threads differentiate, and free, graphs that share nodes.
ForkSafeMutex& RecordsMutex() {
  static ForkSafeMutex& mutex = *new ForkSafeMutex;
  return mutex;
}

struct Visit {
  std::shared_ptr<Node> node;
  std::shared_ptr<const Record> record;  // Null for a leaf.
  Variables gradients;                   // The sum so far for each output; empty is zero.
  int readers = 0;                       // The heads and the inputs of records that it is.
  bool is_target = false;
  bool leads_to_target = false;
  bool is_reached = false;  // A head was computed from it. A compiled graph has inputs that only some outputs read.

  bool wanted() const { return is_target || leads_to_target; }
};

class BackwardPass {
 public:
  // With no `targets`, the leaves are.
  BackwardPass(const Modes& modes, const BackwardRequest& request, const VariableList& targets)
      : modes_(modes), writes_leaves_(targets.empty()) {
    TN_REQUIRE(!request.heads.empty(), "backward needs at least one array to start from");
    for (int index = 0; index < request.heads.size(); ++index)
      CheckHead(*request.heads[index], request.head_gradients[index]);
    {
      const std::scoped_lock lock(RecordsMutex());
      for (const Variable* head : request.heads) Explore(head->edge.node);
      MarkTargets(targets);
      for (const Visit* visit : order_) {
        if (visit->leads_to_target) CheckSaved(*visit->record, request.allows_changes);
      }
      if (!request.retain_graph) FreeGraph();
    }
    for (int index = 0; index < request.heads.size(); ++index)
      Seed(*request.heads[index], request.head_gradients[index]);
  }

  // Calls `finished` for each target once its gradients are complete.
  template <class Callback>
  void Run(const Callback& finished) {
    std::vector<Visit*> postponed;
    for (auto step = order_.rbegin(); step != order_.rend(); ++step) {
      Visit& visit = **step;
      if (visit.leads_to_target && visit.is_reached) Propagate(visit);
      visit.record.reset();  // Saved arrays go as soon as they have been used.
      if (!visit.is_target || !visit.is_reached) {
        visit.gradients.clear();
      } else if (reads_a_gradient_) {
        postponed.push_back(&visit);
      } else {
        finished(visit);
      }
    }
    for (Visit* visit : postponed) finished(*visit);
  }

  Variable GradientAt(const Edge& edge) const {
    const Visit& visit = visits_.at(edge.node.get());
    return visit.is_reached ? visit.gradients[edge.output] : Variable();
  }

 private:
  static void CheckHead(const Variable& head, const Variable* gradient) {
    if (!head.edge.node) {
      Fail(ErrorCode::kInvalidState, {"cannot differentiate an array that was not computed, while recording, from an "
                                      "array with a gradient attached"});
    }
    TN_REQUIRE(gradient == nullptr || gradient->data.spec() == head.data.spec(), "the head gradient is ",
               gradient->data.spec(), ", but its array is ", head.data.spec());
    TN_REQUIRE(gradient == nullptr || ShareMemory(gradient->data.device(), head.data.device()),
               "the head gradient is on ", gradient->data.device().name(), ", but its array is on ",
               head.data.device().name());
  }

  // Depth first and without recursion. Afterwards every node stands in `order_` after its inputs.
  void Explore(const std::shared_ptr<Node>& root) {
    std::vector<std::pair<Visit*, int>> path;
    const auto enter = [&](const std::shared_ptr<Node>& node) {
      if (!node) return;
      const auto [entry, is_new] = visits_.try_emplace(node.get());
      ++entry->second.readers;
      if (!is_new) return;
      if (node->freed) {
        Fail(ErrorCode::kInvalidState, {"an earlier backward pass freed this graph; give that pass retain_graph"});
      }
      Visit& visit = entry->second;
      visit.node = node;
      visit.record = node->record;
      for (int i = visit.record ? visit.record->output_count : 1; i > 0; --i) visit.gradients.emplace_back();
      path.emplace_back(&visit, 0);
    };
    for (enter(root); !path.empty();) {
      auto& [visit, next_input] = path.back();
      if (visit->record && next_input < visit->record->inputs.size()) {
        enter(visit->record->inputs[next_input++].node);
      } else {
        order_.push_back(visit);
        path.pop_back();
      }
    }
  }

  void MarkTargets(const VariableList& targets) {
    for (int index = 0; index < targets.size(); ++index) {
      const auto found = visits_.find(targets[index]->edge.node.get());
      TN_REQUIRE(found != visits_.end(), "the heads were not computed from variable ", index, " while recording");
      found->second.is_target = true;
    }
    for (Visit* visit : order_) {
      if (targets.empty()) visit->is_target = visit->node->is_leaf();
      if (!visit->record) continue;
      const auto& inputs = visit->record->inputs;
      visit->leads_to_target = std::any_of(inputs.begin(), inputs.end(), [this](const Edge& e) { return IsWanted(e); });
    }
  }

  bool IsWanted(const Edge& edge) const { return edge.node && visits_.at(edge.node.get()).wanted(); }

  void CheckSaved(const Record& record, bool allows_changes) {
    for (const auto& [array, version, claim] : record.saved) {
      reads_a_gradient_ = reads_a_gradient_ || array.storage().is_gradient();
      if (allows_changes || array.storage().version == version) continue;
      Fail(ErrorCode::kInvalidState,
           {"the gradient of ", record.name(), " needs an array of ", array.spec(),
            " that was changed in place after it was recorded, itself or through a view of the same storage"});
    }
  }

  void FreeGraph() {
    for (const Visit* visit : order_) {
      if (!visit->leads_to_target) continue;
      visit->node->freed = true;
      visit->node->record.reset();
    }
  }

  void Seed(const Variable& head, const Variable* gradient) {
    visits_.at(head.edge.node.get()).is_reached = true;
    if (gradient == nullptr) return Accumulate(head.edge, {Filled(modes_, head.data.spec(), head.data.device(), 1)});
    // This pass may overwrite an attached gradient, so it works from a copy of one.
    Accumulate(head.edge,
               gradient->data.storage().is_gradient() ? InvokeExactly(modes_, "_copy", {gradient}) : *gradient);
  }

  void Accumulate(const Edge& edge, Variable gradient) {
    Variable& sum = visits_.at(edge.node.get()).gradients[edge.output];
    if (!sum.data) {
      sum = std::move(gradient);
    } else if (!modes_.recording && sum.data.IsSoleOwner() && sum.data.shape() == gradient.data.shape()) {
      InvokeExactly(modes_, "broadcast_add", {&sum, &gradient}, {}, {&sum});
    } else {
      sum = InvokeExactly(modes_, "broadcast_add", {&sum, &gradient});
    }
  }

  // The array attached to a leaf, if its one gradient may be computed right there.
  const NDArray* FinalPlaceOf(const Node& node) const {
    if (!writes_leaves_ || reads_a_gradient_ || !node.is_leaf() || node.request != GradientRequest::kWrite)
      return nullptr;
    const Storage& storage = node.gradient.storage();
    const bool is_own = node.gradient.IsWholeStorage() && !storage.is_shared && storage.attachments == 1;
    return is_own && visits_.at(&node).readers == 1 ? &node.gradient : nullptr;
  }

  void Propagate(const Visit& visit) {
    const Record& record = *visit.record;
    SmallVector<bool, 8> wanted;
    ArrayList places;
    const auto is_attached = [](const Variable& gradient) {
      return gradient.data && gradient.data.storage().is_gradient();
    };
    const bool reads_one = std::any_of(visit.gradients.begin(), visit.gradients.end(), is_attached);
    for (const Edge& edge : record.inputs) {
      wanted.push_back(IsWanted(edge));
      places.push_back(wanted.back() && !reads_one ? FinalPlaceOf(*edge.node) : nullptr);
    }
    Variables gradients = record.Differentiate(modes_, visit.node, visit.gradients, wanted, places);
    for (int index = 0; index < wanted.size(); ++index) {
      if (!wanted[index]) continue;
      visits_.at(record.inputs[index].node.get()).is_reached = true;
      if (index < gradients.size() && gradients[index].data)
        Accumulate(record.inputs[index], std::move(gradients[index]));
    }
  }

  Modes modes_;
  bool writes_leaves_;
  std::unordered_map<const Node*, Visit> visits_;
  std::vector<Visit*> order_;
  bool reads_a_gradient_ = false;  // Then no leaf may be written until the end.
};

void StoreInLeaf(const Modes& modes, Node& leaf, Variable gradient) {
  const Variable target{leaf.gradient};
  if (leaf.request == GradientRequest::kAdd) {
    if (gradient.data) InvokeExactly(modes, "broadcast_add", {&target, &gradient}, {}, {&target});
  } else if (!gradient.data) {
    InvokeExactly(modes, "_full", {}, {{"shape", target.data.shape()}, {"dtype", target.data.dtype()}, {"value", 0}},
                  {&target});
  } else if (gradient.data.IsSoleOwner()) {
    MoveContents(std::move(gradient.data), target.data, modes.submitter);
  } else if (!gradient.data.SharesStorageWith(target.data) || !target.data.IsWholeStorage()) {
    InvokeExactly(modes, "_copy", {&gradient}, {}, {&target});
  }
  ++leaf.gradient_writes;
}

}  // namespace

void Backward(const Modes& modes, const BackwardRequest& request) {
  const Modes paused{.training = modes.training, .submitter = modes.submitter};
  BackwardPass(paused, request, {}).Run([&](Visit& leaf) {
    StoreInLeaf(paused, *leaf.node, std::move(leaf.gradients[0]));
  });
}

Variables Gradients(Modes modes, const BackwardRequest& request, const VariableList& variables) {
  modes.views = false;
  TN_REQUIRE(!variables.empty(), "there are no variables to differentiate with respect to");
  BackwardPass pass(modes, request, variables);
  pass.Run([](Visit&) {});
  Variables results;
  for (const Variable* variable : variables) {
    const NDArray& data = variable->data;
    const Variable gradient = pass.GradientAt(variable->edge);
    // A copy, because gradients may share storage with each other or with a head gradient.
    results.push_back(gradient.data ? InvokeExactly(modes, "_reshape", {&gradient}, {{"shape", data.shape()}})
                                    : Variable{Filled(modes, data.spec(), data.device(), 0)});
  }
  return results;
}

}  // namespace tn
