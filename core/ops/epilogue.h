// What the fused operators of compiled graphs have in common: attributes for the steps after the main one, and a last
// input, in the result's shape, if a step reads it.
#pragma once

#include "core/ops/op.h"
#include "kernels/api/epilogue.h"

namespace tn {

inline constexpr AttrDef kWithResidual{"with_residual", AttrType::kBool, "False", "Add the last input."};
inline constexpr AttrDef kWithGate{"with_gate", AttrType::kBool, "False",
                                   "Give 0 where the last input is not positive, as relu's gradient does."};
inline constexpr AttrDef kWithRelu{"with_relu", AttrType::kBool, "False", "Rectify the result."};

inline bool ReadsOther(const Attrs& attrs) {
  const Epilogue steps = Epilogue::Of(attrs);
  TN_REQUIRE(!steps.gate || !steps.residual, "with_gate and with_residual exclude each other");
  return steps.reads_other();
}

template <int kOther>
ReadSet UnlessOtherIsRead(const Attrs& attrs) {
  return ReadsOther(attrs) ? 0 : In(kOther);
}

template <Specs (*kInfer)(const InferContext&)>
Specs InferFused(const InferContext& c) {
  Specs results = kInfer(c);
  TN_REQUIRE(!ReadsOther(c.attrs()) || c.spec(c.input_count() - 1) == results[0], "the last input must be ",
             results[0]);
  return results;
}

}  // namespace tn
