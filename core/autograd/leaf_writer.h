#pragma once

#include "core/autograd/tape.h"

namespace tn {

// Stores the results of one backward pass in the gradients of its leaves, and logs them as new.
class LeafWriter {
 public:
  // Make it before the pass submits any work.
  explicit LeafWriter(const Modes& modes);

  // An empty `gradient` is zero. The leaf must outlive Finish.
  void Store(Node& leaf, Variable gradient);
  // Gradients that are added to take their terms only here, and all or none of them do.
  void Finish();

  // For each leaf of a pass that threw, so that no step mixes what the pass wrote with what it did not.
  static void Abandon(const Node& leaf);

  struct Term {
    NDArray sum;
    NDArray term;  // Empty is zero.
  };

 private:
  Modes modes_;
  int64_t began_;
  SmallVector<Node*, 32> leaves_;
  std::vector<Term> terms_;
};

}  // namespace tn
