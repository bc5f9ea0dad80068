// Custom operators: the C interface's callbacks, as methods of a tenure._custom.Definition.
#include <unistd.h>

#include <cstdio>
#include <memory>

#include "bindings/python/handle.h"
#include "bindings/python/options.h"
#include "bindings/python/tape_mirror.h"

namespace tn::python {
namespace {

struct Definition {
  explicit Definition(nb::handle definition)
      : object(nb::borrow(definition)),
        name(ToText(object.attr("name"))),
        inputs(object.attr("input_names")),
        outputs(object.attr("output_names")) {}

  nb::object object;
  std::string name;
  Texts inputs;
  Texts outputs;
};

// A daemon thread that Python ends during its exit stays here, for the reason given at ReacquireGil.
template <class Body>
void WithGil(const Body& body) noexcept {
  try {
    const PyGILState_STATE state = PyGILState_Ensure();
    body();
    PyGILState_Release(state);
  } catch (...) {
    while (true) pause();
  }
}

// Runs `body`. What it raises is kept for the Python code whose call led here.
template <class Body>
TnStatus Guarded(const TnCallContext* call, const Body& body) noexcept {
  TnStatus status = TN_ERROR_CALLBACK;
  WithGil([&] {
    const auto report = [&](const char* message) {
      static_cast<void>(std::snprintf(call->error_buffer, static_cast<size_t>(call->error_capacity), "%s", message));
    };
    try {
      body();
      status = TN_OK;
    } catch (const nb::python_error& error) {
      report(Py_TYPE(error.value().ptr())->tp_name);
      KeepForCheck(nb::borrow(error.value()));
    } catch (const std::exception& error) {
      report(error.what());
      KeepForCheck({});
    }
  });
  return status;
}

void Release(void* object) {
  if (InterpreterIsGone()) return;
  WithGil([object] {
    DistrustTapeMirror();
    Py_DECREF(static_cast<PyObject*>(object));
  });
}

void Destroy(void* user) {
  if (InterpreterIsGone()) return;
  WithGil([user] {
    DistrustTapeMirror();
    delete static_cast<Definition*>(user);
  });
}

// The arrays leave the callback's scope, so that Python code may keep them.
nb::list Take(const TnHandle* handles, int64_t count) {
  nb::list arrays;
  for (int64_t index = 0; handles != nullptr && index < count; ++index) {
    CallQuick(TnHandleMove, handles[index], 0);
    arrays.append(array_class.Wrap(handles[index]));
  }
  return arrays;
}

// The handles are new ones in the callback's scope, because Python's own go when it returns.
void Give(const TnCallContext* call, nb::handle arrays, TnHandle* handles, int64_t count) {
  for (int64_t index = 0; index < count; ++index) {
    const nb::object array = arrays[nb::int_(index)];
    if (!array.is_none()) Check(TnNDArrayDetach(call, array_class.Unwrap(array), &handles[index]));
  }
}

nb::object StateOf(const TnCustomCall& arguments) {
  return arguments.state != nullptr ? nb::borrow(static_cast<PyObject*>(arguments.state)) : nb::none();
}

const Definition& DefinitionOf(void* user) { return *static_cast<const Definition*>(user); }

TnNDArrayInfo& InfoAt(TnNDArrayInfo* infos, int64_t index) {
  return *reinterpret_cast<TnNDArrayInfo*>(reinterpret_cast<char*>(infos) + index * infos->size);
}

void SetInfo(TnNDArrayInfo& info, nb::handle spec) {
  const nb::object shape = spec[0];
  info.rank = shape.is_none() ? -1 : static_cast<int64_t>(nb::len(shape));
  for (int64_t axis = 0; axis < std::min<int64_t>(info.rank, TN_MAX_RANK); ++axis)
    info.shape[axis] = nb::cast<int64_t>(shape[nb::int_(axis)]);
  info.dtype = nb::cast<TnDType>(spec[1]);
}

TnStatus Infer(const TnCallContext* call, void* user, TnNDArrayInfo* inputs, TnNDArrayInfo* outputs) {
  return Guarded(call, [&] {
    const Definition& definition = DefinitionOf(user);
    nb::list known;
    for (int64_t index = 0; index < definition.inputs.size(); ++index)
      known.append(nb::make_tuple(ShapeOf(InfoAt(inputs, index)), InfoAt(inputs, index).dtype));
    const nb::object specs = definition.object.attr("infer")(known);
    for (int64_t index = 0; index < definition.inputs.size(); ++index)
      SetInfo(InfoAt(inputs, index), specs[nb::int_(index)]);
    for (int64_t index = 0; index < definition.outputs.size(); ++index)
      SetInfo(InfoAt(outputs, index), specs[nb::int_(definition.inputs.size() + index)]);
  });
}

TnStatus Forward(const TnCallContext* call, TnCustomCall* arguments) {
  return Guarded(call, [&] {
    const nb::object result = DefinitionOf(arguments->user)
                                  .object.attr("forward")((call->modes & TN_MODE_TRAINING) != 0, StateOf(*arguments),
                                                          Take(arguments->inputs, arguments->input_count));
    Give(call, result[0], arguments->outputs, arguments->output_count);
    nb::object state = result[1];
    if (state.ptr() != arguments->state) arguments->state = state.release().ptr();
  });
}

TnStatus Backward(const TnCallContext* call, TnCustomCall* arguments) {
  return Guarded(call, [&] {
    nb::list wanted;
    for (int64_t index = 0; index < arguments->input_count; ++index)
      wanted.append(arguments->requests[index] != TN_GRADIENT_NULL);
    const nb::object gradients =
        DefinitionOf(arguments->user)
            .object.attr("backward")((call->modes & TN_MODE_TRAINING) != 0, StateOf(*arguments),
                                     Take(arguments->output_gradients, arguments->output_count),
                                     Take(arguments->inputs, arguments->input_count),
                                     Take(arguments->outputs, arguments->output_count), wanted);
    Give(call, gradients, arguments->input_gradients, arguments->input_count);
  });
}

// The caller must hand the result to the library, which destroys its `user`.
TnCustomOperator Describe(nb::handle object) {
  MirrorTapeInCollections(Destroy, [](void* user) { return DefinitionOf(user).object.ptr(); });
  auto definition = std::make_unique<Definition>(object);
  return {.size = sizeof(TnCustomOperator),
          .name = definition->name.c_str(),
          .input_names = definition->inputs.data(),
          .input_count = definition->inputs.size(),
          .auxiliary_count = nb::cast<int64_t>(object.attr("auxiliary_count")),
          .output_names = definition->outputs.data(),
          .output_count = definition->outputs.size(),
          .flags = nb::cast<bool>(object.attr("state_only")) ? TN_CUSTOM_STATE_ONLY : 0,
          .user = definition.release(),
          .infer = Infer,
          .forward = Forward,
          .backward = Backward,
          .release_state = Release,
          .destroy = Destroy};
}

TnStatus CreateOperator(const TnCallContext* call, void* factory, const TnOption* attributes, int64_t count,
                        TnCustomOperator* op) {
  return Guarded(call, [&] {
    nb::dict arguments;
    for (const TnOption& option : std::span(attributes, static_cast<size_t>(count)))
      arguments[option.key] = nb::str(option.value);
    *op = Describe(nb::handle(static_cast<PyObject*>(factory))(arguments));
  });
}

nb::list Invoke(nb::handle definition, const nb::tuple& inputs, const nb::dict& attributes) {
  const TnCallContext call = CurrentCall();
  std::vector<TnHandle> sources;
  for (const nb::handle input : inputs) sources.push_back(UnwrapOperand(call, array_class, input));
  Options options(attributes);
  std::vector<TnHandle> outputs(nb::len(nb::object(definition.attr("output_names"))));
  const TnCustomOperator op = Describe(definition);
  Check(TryCall(call, TnInvokeCustom, &op, sources.data(), std::ssize(sources), options.data(), options.size(),
                outputs.data(), std::ssize(outputs)));
  return ClassOf(inputs).WrapAll(outputs);
}

}  // namespace

void BindCustom(nb::module_& module) {
  module.def("invoke_custom", Invoke);
  module.def("register_custom", [](nb::handle type, nb::handle factory) {
    const std::string name = ToText(type);
    CallQuick(TnCustomRegister, name.c_str(), CreateOperator, factory.inc_ref().ptr(), Release);
  });
}

}  // namespace tn::python
