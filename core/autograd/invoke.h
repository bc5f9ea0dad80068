#pragma once

#include "core/autograd/tape.h"

namespace tn {

// Runs any operator as a user calls it, and records it if the modes say so. Returns the visible outputs; with `into`,
// those arrays, each with the edge that it should have from now on.
// This is the edge at which MXNet's convention applies: a result of rank 0 becomes a vector of one element.
Variables Invoke(const Modes& modes, const Op& op, Attrs attrs, const VariableList& inputs,
                 const VariableList& into = {});

// The first output, in its exact rank, for the runtime's own use.
Variable InvokeExactly(const Modes& modes, std::string_view op, const VariableList& inputs, AttrArgs args = {},
                       const VariableList& into = {});

NDArray Filled(const Modes& modes, const ArraySpec& spec, DeviceId device, double value);

// Throws if writing into these arrays would corrupt the graph that is being recorded.
void RequireWritable(const Modes& modes, const VariableList& targets);

// Throws `error` again with the operator's name and inputs in its message.
[[noreturn]] void RethrowFor(std::string_view name, const SpecList& inputs, const Error& error);

Variable CopiedTo(const Modes& modes, const Variable& array, DeviceId device);

}  // namespace tn
