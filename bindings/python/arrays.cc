// Arrays: their properties, copies to and from the host, gradients and files.
#include <nanobind/stl/vector.h>

#include <memory>

#include "bindings/python/comparisons.h"
#include "bindings/python/handle.h"
#include "bindings/python/host_arrays.h"
#include "bindings/python/host_buffer.h"

namespace tn::python {
namespace {

using namespace nb::literals;

TnNDArrayInfo InfoOf(nb::handle array) {
  TnNDArrayInfo info;  // NOLINT(*-member-init): the call fills it, and zeroing the shape shows in small operations.
  info.size = sizeof info;
  CallQuick(TnNDArrayGetInfo, array_class.Unwrap(array), &info);
  return info;
}

void BindProperties(nb::module_& module) {
  module.def("shape", [](nb::handle array) { return ShapeOf(InfoOf(array)); });
  module.def("size", [](nb::handle array) { return InfoOf(array).elements; });
  module.def("dtype", [](nb::handle array) { return InfoOf(array).dtype; });
  module.def("device", [](nb::handle array) {
    const TnDevice device = InfoOf(array).device;
    return nb::make_tuple(device.type, device.index);
  });
  module.def("storage_version", [](nb::handle array) { return InfoOf(array).version; });
  module.def("gradient_writes", [](nb::handle array) { return InfoOf(array).gradient_writes; });
}

void BindData(nb::module_& module) {
  module.def("from_host",
             [](nb::handle host, TnDType dtype, const std::vector<int64_t>& shape, TnDeviceType type, int32_t index) {
               const HostBuffer buffer(host, PyBUF_SIMPLE);
               const TnDevice device{type, index};
               return Create(array_class, TnNDArrayCreate, dtype, shape.data(), std::ssize(shape), &device,
                             buffer.data(), buffer.size());
             });
  module.def("to_host", [](nb::handle array) { return ToHost(array_class.Unwrap(array), InfoOf(array)); });
  // A method that does the same for the types that NumPy has, and otherwise calls `general`.
  module.def("to_host_method", [](const nb::object& general) {
    const auto method = [general](nb::handle array) {
      const TnNDArrayInfo info = InfoOf(array);
      return info.dtype == TN_BFLOAT16 ? general(array) : ToHost(array_class.Unwrap(array), info);
    };
    return nb::cpp_function(method, nb::is_method(), nb::name("asnumpy"), ToText(general.attr("__doc__")).c_str());
  });
  module.def("wait", [](nb::handle array) { CallRead(TnNDArrayWait, array_class.Unwrap(array)); });
  module.def("detach", [](nb::handle array) {
    return Marked(Create(ClassOf(array), TnNDArrayDetach, array_class.Unwrap(array)), MarkOf(array));
  });
  module.def("share", [](nb::handle array, bool as_numpy) {
    return Marked(Create(as_numpy ? numpy_class : array_class, TnNDArrayShare, array_class.Unwrap(array)),
                  MarkOf(array));
  });
}

void BindGradients(nb::module_& module) {
  module.def(
      "attach_gradient",
      [](nb::handle array, TnGradientRequest request, nb::handle gradient) {
        Call(TnNDArrayAttachGradient, array_class.Unwrap(array), request, array_class.UnwrapOptional(gradient));
      },
      "array"_a, "request"_a, "gradient"_a.none());
  module.def("gradient",
             [](nb::handle array) { return Create(ClassOf(array), TnNDArrayGetGradient, array_class.Unwrap(array)); });

  // There are as many head gradients as heads.
  module.def("backward", [](const nb::tuple& heads, const nb::tuple& head_gradients, bool retain) {
    Call(TnBackward, array_class.UnwrapAll(heads).data(), array_class.UnwrapAll(head_gradients, true).data(),
         std::min(heads.size(), head_gradients.size()), retain ? TN_BACKWARD_RETAIN_GRAPH : 0);
    SetReadFailed(false);
  });
  module.def("compute_gradients", [](const nb::tuple& heads, const nb::tuple& head_gradients, bool retain,
                                     const nb::tuple& variables) {
    SetReadFailed(false);
    std::vector<TnHandle> results(variables.size());
    Call(TnComputeGradients, array_class.UnwrapAll(heads).data(), array_class.UnwrapAll(head_gradients, true).data(),
         std::min(heads.size(), head_gradients.size()), retain ? TN_BACKWARD_RETAIN_GRAPH : 0,
         array_class.UnwrapAll(variables).data(), std::ssize(results), results.data());
    return ClassOf(variables).WrapAll(results);
  });
}

// Frees the list, and returns (arrays, names or None).
nb::tuple Unpack(TnArrayListHandle list) {
  const std::unique_ptr<const TnArrayListHandle, void (*)(const TnArrayListHandle*)> owner(
      &list, [](const TnArrayListHandle* handle) { TnArrayListFree(*handle); });
  int64_t count = 0;
  int32_t has_names = 0;
  CallQuick(TnArrayListGetCount, list, &count, &has_names);
  nb::list arrays;
  nb::list names;
  for (int64_t index = 0; index < count; ++index) {
    arrays.append(Create(array_class, TnArrayListGetArray, list, index));
    names.append(GetText(TnArrayListGetName, list, index));
  }
  return nb::make_tuple(arrays, has_names != 0 ? nb::object(names) : nb::none());
}

void BindFiles(nb::module_& module) {
  module.def("save", [](nb::handle path, const nb::tuple& arrays, const nb::tuple& names) {
    const Texts texts(names);
    Call(TnArraysSave, ToText(path).c_str(), array_class.UnwrapAll(arrays).data(),
         names.size() == arrays.size() ? texts.data() : nullptr, arrays.size());
  });
  module.def("load", [](nb::handle path) {
    TnArrayListHandle list = 0;
    Call(TnArraysLoad, ToText(path).c_str(), &list);
    return Unpack(list);
  });
  module.def("load_from_bytes", [](nb::handle bytes) {
    const HostBuffer buffer(bytes, PyBUF_SIMPLE);
    TnArrayListHandle list = 0;
    Call(TnArraysLoadFromBytes, buffer.data(), buffer.size(), &list);
    return Unpack(list);
  });
  module.def("load_idx", [](nb::handle path) { return Create(array_class, TnIdxLoad, ToText(path).c_str()); });
}

}  // namespace

void BindArrays(nb::module_& module) {
  BindProperties(module);
  BindData(module);
  BindGradients(module);
  BindFiles(module);
}

}  // namespace tn::python
