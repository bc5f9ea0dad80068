// DLPack's Python protocol: capsules in the versioned form and in the older one.
#include <dlpack/dlpack.h>

#include <memory>

#include "bindings/python/handle.h"

namespace tn::python {
namespace {

template <class Tensor>
constexpr const char* kCapsuleName = "dltensor_versioned";
template <>
constexpr const char* kCapsuleName<DLManagedTensor> = "dltensor";
template <class Tensor>
constexpr const char* kUsedCapsuleName = "used_dltensor_versioned";
template <>
constexpr const char* kUsedCapsuleName<DLManagedTensor> = "used_dltensor";

template <class Tensor>
struct CallDeleter {
  void operator()(Tensor* tensor) const {
    if (tensor->deleter != nullptr) tensor->deleter(tensor);
  }
};
template <class Tensor>
using OwnedTensor = std::unique_ptr<Tensor, CallDeleter<Tensor>>;

// A consumer renames the capsule; one that still has its name was never consumed.
template <class Tensor>
nb::object ToCapsule(OwnedTensor<Tensor> tensor) {
  nb::object capsule = Own(PyCapsule_New(tensor.get(), kCapsuleName<Tensor>, [](PyObject* self) {
    if (PyCapsule_IsValid(self, kCapsuleName<Tensor>) == 0) return;
    CallDeleter<Tensor>()(static_cast<Tensor*>(PyCapsule_GetPointer(self, kCapsuleName<Tensor>)));
  }));
  tensor.release();  // NOLINT(bugprone-unused-return-value): the capsule owns it now.
  return capsule;
}

nb::object Export(nb::handle array, bool versioned) {
  DLManagedTensorVersioned* exported = nullptr;
  Call(TnNDArrayToDLPack, array_class.Unwrap(array), &exported);
  OwnedTensor<DLManagedTensorVersioned> tensor(exported);
  if (versioned) return ToCapsule(std::move(tensor));
  if ((tensor->flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0)
    throw nb::buffer_error("a read-only array needs DLPack 1 to be shared");
  const auto release = [](DLManagedTensor* self) {
    CallDeleter<DLManagedTensorVersioned>()(static_cast<DLManagedTensorVersioned*>(self->manager_ctx));
    delete self;
  };
  return ToCapsule(OwnedTensor<DLManagedTensor>(new DLManagedTensor{exported->dl_tensor, tensor.release(), release}));
}

// The producer's tensor is wrapped in one whose deleter does not call into an interpreter that has gone.
template <class Tensor>
nb::object Import(nb::handle capsule) {
  auto* theirs = static_cast<Tensor*>(PyCapsule_GetPointer(capsule.ptr(), kCapsuleName<Tensor>));
  auto ours = std::make_unique<DLManagedTensorVersioned>();
  if constexpr (std::is_same_v<Tensor, DLManagedTensor>) {
    *ours = {.version = {DLPACK_MAJOR_VERSION, 0}, .dl_tensor = theirs->dl_tensor};
  } else if (theirs->version.major == DLPACK_MAJOR_VERSION) {
    *ours = *theirs;
  } else {
    ours->version = theirs->version;  // Nothing else may be read, and the import will say so.
  }
  ours->manager_ctx = theirs;
  ours->deleter = [](DLManagedTensorVersioned* self) {
    if (!InterpreterIsGone()) CallDeleter<Tensor>()(static_cast<Tensor*>(self->manager_ctx));
    delete self;
  };
  // The GIL is kept, so that no other thread can consume the capsule meanwhile.
  const TnCallContext call = CurrentCall();
  TnNDArrayHandle handle = 0;
  Check(TnNDArrayFromDLPack(&call, ours.get(), &handle));
  ours.release();  // NOLINT(bugprone-unused-return-value): the array owns it now.
  PyCapsule_SetName(capsule.ptr(), kUsedCapsuleName<Tensor>);
  return array_class.Wrap(handle);
}

}  // namespace

void BindDLPack(nb::module_& module) {
  module.def("to_dlpack", Export);
  module.def("from_dlpack", [](nb::handle capsule) {
    if (PyCapsule_IsValid(capsule.ptr(), kCapsuleName<DLManagedTensor>) != 0) return Import<DLManagedTensor>(capsule);
    if (PyCapsule_IsValid(capsule.ptr(), kCapsuleName<DLManagedTensorVersioned>) != 0)
      return Import<DLManagedTensorVersioned>(capsule);
    throw nb::value_error("expected an object with __dlpack__, or a DLPack capsule that has not been consumed yet");
  });
}

}  // namespace tn::python
