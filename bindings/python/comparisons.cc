#include "bindings/python/comparisons.h"

#include <sstream>
#include <unordered_map>

namespace tn::python {

MarkRule::MarkRule(TnOperatorId op) {
  static const auto kinds = [] {
    std::unordered_map<TnOperatorId, Kind> all;
    const auto add = [&](Kind kind, const std::string& names) {
      std::istringstream words(names);
      for (std::string name; words >> name;) {
        TnOperatorId id = 0;
        CallQuick(TnOperatorFind, name.c_str(), &id);
        all[id] = kind;
      }
    };
    const auto forms = [](const std::string& name) { return "broadcast_" + name + " _" + name; };
    for (const std::string name : {"equal", "not_equal", "greater", "greater_equal", "lesser", "lesser_equal",
                                   "logical_and", "logical_or", "logical_xor"})
      add(Kind::kCompares, forms(name) + " _" + name + "_scalar");
    add(Kind::kCompares, "logical_not");
    add(Kind::kKeepsFirst,
        "Reshape _reshape reshape_like Flatten squeeze expand_dims transpose SwapAxis reverse tile repeat "
        "broadcast_to broadcast_like broadcast_axis _broadcast slice slice_axis slice_like split _split_v2 take pick "
        "gather_nd _slice_assign _scatter_set _copy _copyto BlockGrad max min prod abs _rminus_scalar");
    add(Kind::kCasts, "Cast");
    for (const char* name : {"add", "sub", "mul", "maximum", "minimum"}) add(Kind::kCombines, forms(name));
    add(Kind::kCombines, "Concat stack");
    return all;
  }();
  if (const auto found = kinds.find(op); found != kinds.end()) kind_ = found->second;
}

MarkRule MarkRule::Named(const std::string& op) {
  TnOperatorId id = 0;
  return TnOperatorFind(nullptr, op.c_str(), &id) == TN_OK ? MarkRule(id) : MarkRule();
}

void BindComparisons(nb::module_& module) {
  module.def("comparison_mark", [](nb::handle array) { return static_cast<int>(MarkOf(array)); });
  module.def("set_comparison_mark",
             [](nb::handle array, uint8_t mark) { SetMark(array, static_cast<ComparisonMark>(mark)); });
}

}  // namespace tn::python
