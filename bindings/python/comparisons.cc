#include "bindings/python/comparisons.h"

#include "bindings/python/operator_table.h"

namespace tn::python {
namespace {

// The names of the forms of some binary functions.
std::string FormsOf(std::initializer_list<std::string> functions, bool with_scalar = false) {
  std::ostringstream names;
  for (const std::string& name : functions) {
    names << " broadcast_" << name << " _" << name;
    if (with_scalar) names << " _" << name << "_scalar";
  }
  return names.str();
}

}  // namespace

MarkRule::MarkRule(TnOperatorId op) {
  static const OperatorTable<Kind> kinds{
      {Kind::kCompares, "logical_not" + FormsOf({"equal", "not_equal", "greater", "greater_equal", "lesser",
                                                 "lesser_equal", "logical_and", "logical_or", "logical_xor"},
                                                true)},
      {Kind::kFills, "zeros_like ones_like _zeros _ones"},
      {Kind::kKeepsFirst,
       "Reshape _reshape reshape_like Flatten squeeze expand_dims transpose SwapAxis reverse tile repeat "
       "broadcast_to broadcast_like broadcast_axis _broadcast slice slice_axis slice_like split _split_v2 take pick "
       "batch_take _take_along gather_nd diag Pad SequenceMask SequenceLast SequenceReverse sort shuffle "
       "_slice_assign _scatter_set _copy _copyto BlockGrad max min prod abs sign relu square sqrt clip round rint "
       "floor ceil trunc fix _rminus_scalar _minimum_scalar"},
      {Kind::kCasts, "Cast"},
      {Kind::kCombines, FormsOf({"sub", "mul", "maximum", "minimum"})},
      {Kind::kGathers, "Concat stack" + FormsOf({"add"})},
      {Kind::kSelects, "where _select"},
      {Kind::kMayChoose, "topk"},
      {Kind::kMayEncode, "one_hot"},
      {Kind::kMayFill, "_full"},
      {Kind::kMayKeepFirst, "_mul_scalar _div_scalar"}};
  kind_ = kinds.Find(op, Kind::kNever);
}

bool MarkRule::OptionsKeepMask(Options& options) const {
  const auto is_bit = [&](std::string_view key) {
    const std::string_view text = options.Find(key, "0");
    return text == "0" || text == "1";
  };
  if (kind_ == Kind::kMayChoose) return options.Find("ret_typ", "") == "mask";
  if (kind_ == Kind::kMayEncode) return is_bit("on_value") && is_bit("off_value");
  return kind_ == Kind::kMayFill ? is_bit("value") : options.Find("scalar", "") == "1";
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
