// In MXNet's style a comparison gives the numbers 0 and 1, so as an index its result could be a mask or positions. The
// wrappers of such results, and of what is made of nothing else, carry a mark by which indexing refuses them.
#pragma once

#include <algorithm>

#include "bindings/python/handle.h"

namespace tn::python {

// How one operator's results come by their mark.
class MarkRule {
 public:
  MarkRule() = default;
  explicit MarkRule(TnOperatorId op);
  // A name that no built-in operator has never marks.
  static MarkRule Named(const std::string& op);

  // The mark for the results of a call. `inputs` is a range of Python objects.
  template <class Inputs>
  ComparisonMark For(const Inputs& inputs) const {
    if (kind_ <= Kind::kCompares) return kind_ == Kind::kCompares ? ComparisonMark::kCompared : ComparisonMark::kNone;
    auto result = ComparisonMark::kNone;
    for (const nb::handle input : inputs) {
      const ComparisonMark mark = MarkOf(input);
      if (mark == ComparisonMark::kNone) return mark;
      result = kind_ == Kind::kCasts ? ComparisonMark::kCast : std::max(result, mark);
      if (kind_ != Kind::kCombines) break;
    }
    return result;
  }

 private:
  enum class Kind : uint8_t { kNever, kCompares, kKeepsFirst, kCasts, kCombines };

  Kind kind_ = Kind::kNever;
};

// For new wrappers, which have no mark yet.
inline nb::object Marked(nb::object results, ComparisonMark mark) {
  if (mark != ComparisonMark::kNone) SetMark(results, mark);
  return results;
}

void BindComparisons(nb::module_& module);

}  // namespace tn::python
