// NumPy arrays are made through NumPy's table of C functions, whose slots are the same in its versions 1 and 2. So the
// module needs no headers of NumPy's, and works with both.
#include "bindings/python/host_arrays.h"

#include <array>

namespace tn::python {
namespace {

constexpr int kArrayTypeSlot = 2;
constexpr int kNewFromDescrSlot = 94;
using NewFromDescr = PyObject* (*)(void* type, PyObject* dtype, int rank, const Py_ssize_t* shape,
                                   const Py_ssize_t* strides, void* data, int flags, PyObject* model);

// The start of NumPy's PyArrayObject.
struct HostArray {
  PyObject base;
  void* data;
};

// Both live as long as the process.
void** numpy_functions = nullptr;
std::array<PyObject*, TN_BFLOAT16 + 1> host_types{};

}  // namespace

nb::object ToHost(TnNDArrayHandle array, const TnNDArrayInfo& info) {
  static_assert(std::is_same_v<Py_ssize_t, int64_t>);
  const auto create = reinterpret_cast<NewFromDescr>(numpy_functions[kNewFromDescrSlot]);
  PyObject* dtype = Py_NewRef(host_types.at(info.dtype));  // The call takes the reference.
  nb::object host = Own(create(numpy_functions[kArrayTypeSlot], dtype, static_cast<int>(info.rank), info.shape, nullptr,
                               nullptr, 0, nullptr));
  Call(TnNDArrayCopyToHost, array, reinterpret_cast<HostArray*>(host.ptr())->data, info.bytes);
  return host;
}

void BindHostArrays(nb::module_& module) {
  module.def("use_numpy", [](nb::handle functions, const nb::dict& types) {
    numpy_functions = static_cast<void**>(PyCapsule_GetPointer(functions.ptr(), nullptr));
    if (numpy_functions == nullptr) throw nb::python_error();
    for (const auto [code, dtype] : types) host_types.at(nb::cast<size_t>(code)) = dtype.inc_ref().ptr();
  });
}

}  // namespace tn::python
