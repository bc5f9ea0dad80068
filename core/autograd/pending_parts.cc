#include "core/autograd/pending_parts.h"

#include "core/autograd/eager_builder.h"

namespace tn {

void PendingParts::Add(PendingPart part, const Shape& whole) {
  whole_ = whole;
  elements_ += part.values.data.shape().elements();
  parts_.push_back(std::move(part));
}

std::vector<PendingPart> PendingParts::Take() {
  elements_ = 0;
  return std::exchange(parts_, {});
}

Variable PendingParts::TakeSum(Modes modes) {
  modes.device = parts_[0].values.data.device();
  EagerBuilder builder(modes);
  std::vector<GradientPart> parts;
  for (PendingPart& part : Take())
    parts.push_back({std::move(part.choice), builder.Keep(std::move(part.values)), builder.Keep({part.indices})});
  return EagerBuilder::VariableOf(SumOfParts(parts, whole_));
}

}  // namespace tn
