#pragma once

#include "capi/src/graph_arguments.h"

namespace tn {

// Runs the operator or, if the call has a trace, traces it. There are as many `outputs` as it has.
void InvokeCustomByHandles(const Call& call, const std::shared_ptr<const CustomOp>& op, const TextAttrs& text,
                           std::span<const TnNDArrayHandle> inputs, std::span<TnNDArrayHandle> outputs);

struct ForeignPointers {
  void* user = nullptr;
  void* state = nullptr;
};

// If the entry is a call of an operator with this `destroy`: the pointers of which it is the only owner.
std::optional<ForeignPointers> PointersKeptBy(const TapeEntry& entry, void (*destroy)(void*));

}  // namespace tn
