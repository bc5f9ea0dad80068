#pragma once

#include <span>

#include "core/ndarray/ndarray.h"
#include "core/ops/op.h"

namespace tn {

// How a call is to run. It is always passed, never kept per thread.
struct Modes {
  bool recording = false;
  bool training = false;
  bool views = false;    // A result may share its input's storage.
  bool scalars = false;  // A result of rank 0 stays so, and does not become MXNet's vector of one element.
  int64_t submitter = 0;
  DeviceId device;  // Where an operator with no inputs and no `ctx` runs.
};

using ArrayList = SmallVector<const NDArray*, 6>;

// Submits an operator that has a kernel, and returns all its outputs. Those given in `into` are written in place.
// The call must have passed CheckCall. Bad shapes and lack of memory throw here; a kernel's failure never does.
NDArrays Execute(const Modes& modes, const Op& op, Attrs attrs, const ArrayList& inputs, const ArrayList& into = {});

// Throws unless a result of `spec` can be written into `target`.
void RequireFits(const ArraySpec& spec, const NDArray& target);

// To and from the value of an attribute of type kDevice.
inline AttrValue DeviceAttr(DeviceId device) { return Ints{static_cast<int64_t>(device.type), device.index}; }
inline DeviceId DeviceIn(const AttrValue& value) {
  return {static_cast<DeviceType>(value.ints[0]), static_cast<int32_t>(value.ints[1])};
}

// Attribute `ctx`, if there is one.
std::optional<DeviceId> NamedDevice(const Attrs& attrs);

// Where a call runs: at its `ctx`, or else where its first input is, or the array that it writes into.
DeviceId DeviceFor(const Modes& modes, const Attrs& attrs, const ArrayList& inputs, const ArrayList& into);

// Throws unless a kernel on `device` can use all the arrays.
void RequireOn(DeviceId device, const ArrayList& arrays);

}  // namespace tn
