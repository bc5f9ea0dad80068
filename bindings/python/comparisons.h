// In MXNet's style a comparison gives the numbers 0 and 1, so as an index its result could be a mask or positions. The
// wrappers of such results, and of what is made of nothing else, carry a mark by which indexing refuses them.
#pragma once

#include <algorithm>
#include <utility>

#include "bindings/python/handle.h"
#include "bindings/python/options.h"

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
  ComparisonMark For(const Inputs& inputs, Options& options) const {
    return kind_ >= Kind::kMayChoose && !OptionsKeepMask(options) ? ComparisonMark::kNone : ForInputs(inputs);
  }

  // For an operator that has no options.
  template <class Inputs>
  ComparisonMark ForInputs(const Inputs& inputs) const {
    using enum ComparisonMark;
    if (kind_ == Kind::kNever) return kNone;
    if (kind_ == Kind::kCompares || kind_ == Kind::kMayChoose || kind_ == Kind::kMayEncode) return kCompared;
    if (kind_ == Kind::kFills || kind_ == Kind::kMayFill) return kConstant;
    ComparisonMark result = kind_ == Kind::kSelects ? kCompared : kNone;
    bool is_condition = kind_ == Kind::kSelects;
    for (const nb::handle input : inputs) {
      if (std::exchange(is_condition, false)) continue;
      const ComparisonMark mark = MarkOf(input);
      if (mark == kConstant && (kind_ == Kind::kCombines || kind_ == Kind::kSelects)) continue;
      if (mark == kNone || mark == kConstant) return kNone;
      result = kind_ == Kind::kCasts ? kCast : std::max(result, mark);
      if (kind_ != Kind::kCombines && kind_ != Kind::kGathers && kind_ != Kind::kSelects) break;
    }
    return result;
  }

 private:
  enum class Kind : uint8_t {
    kNever,
    kCompares,
    kFills,
    kKeepsFirst,
    kCasts,
    kCombines,  // Masks, and constants beside them.
    kGathers,   // Only masks: zeros that masks are added to may count bins.
    kSelects,   // Masks or constants, by any condition.
    // These depend on their options.
    kMayChoose,
    kMayEncode,
    kMayFill,
    kMayKeepFirst,
  };

  bool OptionsKeepMask(Options& options) const;

  Kind kind_ = Kind::kNever;
};

// For new wrappers, which have no mark yet.
inline nb::object Marked(nb::object results, ComparisonMark mark) {
  if (mark != ComparisonMark::kNone) SetMark(results, mark);
  return results;
}

void BindComparisons(nb::module_& module);

}  // namespace tn::python
