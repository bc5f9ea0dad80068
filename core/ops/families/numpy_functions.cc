// Element-wise functions of NumPy that take many steps, which narrow arrays go through in blocks.
#include <limits>

#include "core/ops/registry.h"
#include "core/ops/row_blocks.h"

namespace tn {
namespace {

using C = const ComposeContext&;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Value Abs(Value x) { return Apply("abs", {x}); }
Value IsNan(Value x) { return Apply("_not_equal", {x, x}); }

// The rounded quotient may be a whole number that the exact one falls short of, so the remainder is taken off first.
Value FloorDivide(Value dividend, Value divisor) {
  const DType dtype = dividend.dtype();
  const Value x = CastTo(dividend, ComputeType(dtype));
  const Value y = CastTo(divisor, ComputeType(dtype));
  const Value rest = Apply("broadcast_mod", {x, y});
  // The remainder is infinite where a finite value meets an infinite divisor of the other sign.
  const Value is_finite = WithScalar("_not_equal_scalar", Abs(rest), kInfinity);
  const Value whole = Where(is_finite, Apply("round", {(x - rest) / y}), -1);
  return CastTo(Where(y, whole, Apply("floor", {x / y})), dtype);
}

// A floating type in which the difference of two integers is exact, as far as there is one.
DType TypeOfDifference(DType dtype) {
  if (IsFloating(dtype)) return dtype;
  return SizeOf(dtype) == 1 ? DType::kFloat32 : DType::kFloat64;
}

Value IsClose(const Values& inputs, bool equal_nan) {
  const DType dtype = TypeOfDifference(inputs[0].dtype());
  const auto wide = [&](Value x) { return CastTo(x, ComputeType(dtype)); };
  const Value a = CastTo(inputs[0], dtype);
  const Value b = CastTo(inputs[1], dtype);
  const Value size = Abs(b);
  const Value bound = CastTo(wide(inputs[3]) + wide(inputs[2]) * wide(size), dtype);
  const Value is_near =
      Apply("broadcast_lesser_equal", {Abs(a - b), bound}) * WithScalar("_lesser_scalar", size, kInfinity);
  const Value is_close = is_near + Apply("broadcast_equal", {a, b});
  return CastTo(equal_nan ? is_close + IsNan(a) * IsNan(b) : is_close, DType::kBool);
}

void Define(AddOp add) {
  add({.name = "_floor_divide",
       .doc = "The quotient of floats, rounded down. The two broadcast.",
       .inputs = "lhs rhs",
       .compose = [](C c) -> Values {
         c.CommonFloatType();
         return {
             InElementBlocks({c.input(0), c.input(1)}, [](const Values& own) { return FloorDivide(own[0], own[1]); })};
       },
       .samples = "(3,7) (7,):0.5..2"});
  add({.name = "_is_close",
       .doc = "Whether |a - b| <= atol + rtol * |b|, as booleans. An infinity is close only to itself. All four "
              "broadcast.",
       .inputs = "a b rtol atol",
       .attrs = {{"equal_nan", AttrType::kBool, "False", "NaN is close to NaN."}},
       .compose = [](C c) -> Values {
         TN_REQUIRE(c.dtype(0) == c.dtype(1), "a and b must have one type, but have ", c.dtype(0), " and ", c.dtype(1));
         const auto compute = [&](const Values& inputs) { return IsClose(inputs, c.attrs().Bool("equal_nan")); };
         return {InElementBlocks({c.input(0), c.input(1), c.input(2), c.input(3)}, compute)};
       },
       .graph = {.indices = In(2) | In(3), .output_type = Always<DType::kBool>},
       .samples = "(3,7):<4 (7,):<4 (1,):0.1..0.2 (1,):1.1..1.2"});
}

const OpFamily kFamily(Define);

}  // namespace
}  // namespace tn
