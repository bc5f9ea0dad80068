// The arrays of a fused update. The single-parameter operators take (weight, gradient, states...) and write the new
// weight to their output. The others take any number of such groups, have no output, and update the weights in place.
#pragma once

#include <array>
#include <cstddef>

#include "kernels/api/attrs.h"

namespace tn {

// One parameter's arrays, in its compute type, and its own rates.
struct UpdateGroup {
  double Option(std::string_view name) const { return attrs->Float(name); }
  double Option(std::string_view name, double if_absent) const {
    const int position = attrs->schema().Find(name);
    if (position < 0) return if_absent;
    const AttrValue& value = attrs->at(position);
    return value.is_none ? if_absent : value.real;
  }

  const Attrs* attrs;
  int index;
  bool is_double;
  int64_t first;  // Its position among all the elements of the call.
  int64_t count;
  const std::byte* weight;
  const std::byte* gradient;
  std::byte* new_weight;
  std::array<std::byte*, 3> states;
  double rate;
  double decay;
  double shrink;  // The share of the weight that a step removes, where decay is not part of the gradient.
  double step;    // From 1; or 0 for an operator that is not told.
};

// L2 norms.
struct GroupNorms {
  double weight;
  double gradient;
};

}  // namespace tn
