#pragma once

#include <map>

#include "core/graph/run/compiled_graph.h"

namespace tn {

// How a graph's batches are shared between devices.
struct Split {
  struct Part {
    DeviceId device;
    double share;
  };

  // Runs each part on its share of the batch and on copies of the other inputs. The outputs, which have `specs`, are
  // joined along the axis on which the parts are smaller, or averaged if there is none, as auxiliary states are.
  // All of it is made of recorded operators, so gradients need nothing more.
  Variables Run(const Modes& modes, const CompiledGraph& graph, const VariableList& inputs, const SpecList& specs,
                std::vector<CustomStates>& states) const;

  std::vector<Part> parts;
  std::map<int, int> batch_axes;  // By input.
  std::vector<int> auxiliary;
};

}  // namespace tn
