#include <mxnet/c_predict_api.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <memory>
#include <tenure/tenure.hpp>

namespace {

using tenure::NDArray;
using Dimensions = std::vector<uint32_t>;
using Names = std::vector<std::string>;
using Shapes = std::map<std::string, tenure::Shape>;

thread_local std::array<char, 4096> last_error{};

template <class Body>
int Guard(const Body& body) noexcept {
  try {
    body();
    return 0;
  } catch (const std::exception& error) {
    static_cast<void>(std::snprintf(last_error.data(), last_error.size(), "%s", error.what()));
    return -1;
  }
}

void Require(bool condition, const std::string& message) {
  if (!condition) throw std::invalid_argument(message);
}

template <class T>
T* NotNull(T* pointer, const char* name) {
  if (pointer == nullptr) throw std::invalid_argument(std::string("argument '") + name + "' is null");
  return pointer;
}

Dimensions DimensionsOf(const TnNDArrayInfo& info) {
  Require(info.elements <= UINT32_MAX, "an array is too large for this interface's 32-bit sizes");
  return {info.shape, info.shape + info.rank};
}

// A value that the type cannot hold is an error when the result is read.
NDArray Converted(const NDArray& array, TnDType dtype) {
  if (array.info().dtype == dtype) return array.Detach();
  return tenure::Invoke("_checked_cast", {array}, {{"dtype", tenure::NameOf(dtype)}});
}

void CopyAsFloats(const NDArray& array, float* data, int64_t size) {
  const TnNDArrayInfo info = array.info();
  Require(size == info.elements,
          "the output has " + std::to_string(info.elements) + " elements, not " + std::to_string(size));
  const NDArray floats = Converted(array, TN_FLOAT32);
  tenure::Check(TnNDArrayCopyToHost(nullptr, floats.get(), data, size * int64_t{sizeof(float)}));
}

Shapes ShapesArgument(uint32_t count, const char** names, const uint32_t* offsets, const uint32_t* dimensions) {
  Shapes shapes;
  for (uint32_t index = 0; index < count; ++index) {
    const uint32_t begin = NotNull(offsets, "offsets")[index];
    const uint32_t end = offsets[index + 1];
    Require(begin <= end && end - begin <= TN_MAX_RANK,
            "the offsets of input " + std::to_string(index) + " are not valid");
    const std::string name = NotNull(NotNull(names, "names")[index], "names[i]");
    Require(shapes.try_emplace(name, NotNull(dimensions, "dimensions") + begin, dimensions + end).second,
            "input '" + name + "' is given two shapes");
  }
  return shapes;
}

bool Contains(const Names& names, const std::string& name) { return std::ranges::find(names, name) != names.end(); }

// What all the handles of one model share.
struct Model {
  tenure::Predictor predictor;
  Names inputs;  // Those that have no value in the parameter file, and are no labels.
  std::string symbol;
  bool has_inner_outputs;
};

// The model's inputs that an output is computed from.
Names InputsBehind(const Model& model, uint32_t index) {
  tenure::Symbol outputs = tenure::Symbol::FromJson(model.symbol);
  int64_t position = index;
  TnSymbolHandle made = 0;
  if (model.has_inner_outputs) {
    tenure::Check(TnSymbolGetInternals(nullptr, outputs.get(), &made));
    outputs = tenure::Symbol(made);
    const Names names = outputs.List(TN_LIST_OUTPUTS);
    position = std::ranges::find(names, model.predictor.OutputNames()[index]) - names.begin();
  }
  tenure::Check(TnSymbolGetOutput(nullptr, outputs.get(), position, &made));
  Names variables = tenure::Symbol(made).List(TN_LIST_VARIABLES);
  std::erase_if(variables, [&](const std::string& name) { return !Contains(model.inputs, name); });
  return variables;
}

// A handle that MXPredReshape makes shares the inputs that it does not name.
struct Input {
  NDArray values;
  std::atomic<bool> is_set = false;
};
using Inputs = std::map<std::string, std::shared_ptr<Input>>;

std::shared_ptr<Input> NewInput(const tenure::Shape& shape, TnDType dtype) {
  return std::make_shared<Input>(NDArray::Zeros(shape, dtype));
}

// What a PredictorHandle points to: a shared model, and this caller's inputs and outputs.
struct Session {
  Session(std::shared_ptr<const Model> shared_model, Inputs own_inputs)
      : model(std::move(shared_model)), inputs(std::move(own_inputs)) {
    tenure::Predictor::Inputs arrays;
    for (const auto& [name, input] : inputs) arrays[name] = input->values.Detach();
    for (const TnNDArrayInfo& info : model->predictor.InferOutputs(arrays)) {
      output_shapes.push_back(DimensionsOf(info));
      output_types.push_back(info.dtype);
    }
  }

  static Session& Of(PredictorHandle handle) { return *static_cast<Session*>(NotNull(handle, "handle")); }

  uint32_t CheckIndex(uint32_t index) const {
    Require(index < output_shapes.size(), "there is no output " + std::to_string(index));
    return index;
  }

  // A pass may run before its inputs are set, to warm up. A name that the parameter file has keeps that value until
  // it is set.
  void Forward() {
    outputs.clear();
    unset_inputs.clear();
    tenure::Predictor::Inputs arrays;
    for (const auto& [name, input] : inputs) {
      if (!input->is_set) {
        if (!Contains(model->inputs, name)) continue;
        unset_inputs.push_back(name);
      }
      arrays[name] = input->values.Detach();
    }
    outputs = model->predictor.RunNamed(arrays);
  }

  const NDArray& Output(uint32_t index) {
    Require(!outputs.empty(), "there is no output yet: call MXPredForward first");
    CheckIndex(index);
    for (const std::string& name : unset_inputs) {
      if (!inputs_behind.contains(index)) inputs_behind.emplace(index, InputsBehind(*model, index));
      Require(!Contains(inputs_behind.at(index), name),
              "the output depends on '" + name + "', which had no value: call MXPredSetInput before MXPredForward");
    }
    return outputs[index];
  }

  std::shared_ptr<const Model> model;
  Inputs inputs;
  Names unset_inputs;                       // In the latest pass.
  std::map<uint32_t, Names> inputs_behind;  // For the outputs that were read after such a pass.
  std::vector<NDArray> outputs;
  std::vector<Dimensions> output_shapes;
  std::vector<int> output_types;
};

struct Request {
  const char* symbol;
  const void* params;
  int params_size;
  TnDevice device;
  Shapes shapes;
  std::map<std::string, TnDType> types;
  std::vector<std::string> outputs;
};

void Create(Request request, int count, PredictorHandle* out) {
  Require(count > 0, "the number of predictors must be positive");
  std::fill_n(NotNull(out, "out"), count, nullptr);
  auto loaded = tenure::Predictor::FromBytes(NotNull(request.symbol, "symbol"), request.params, request.params_size,
                                             request.outputs);
  if (request.device.type != TN_DEVICE_CPU) loaded = loaded.CopyTo(request.device);
  Names needed = loaded.InputNames();
  const auto model =
      std::make_shared<const Model>(std::move(loaded), std::move(needed), request.symbol, !request.outputs.empty());
  std::vector<std::unique_ptr<Session>> sessions(count);
  for (auto& session : sessions) {
    Inputs inputs;
    for (const auto& [name, shape] : request.shapes) {
      inputs[name] = NewInput(shape, request.types.try_emplace(name, TN_FLOAT32).first->second);
    }
    session = std::make_unique<Session>(model, std::move(inputs));
  }
  for (auto& session : sessions) *out++ = session.release();
}

struct ListEntry {
  std::string name;
  Dimensions shape;
  std::vector<float> data;
};
using List = std::vector<ListEntry>;

}  // namespace

const char* MXGetLastError() { return last_error.data(); }

int MXPredCreate(const char* symbol, const void* params, int params_size, int device_type, int device_id,
                 uint32_t input_count, const char** names, const uint32_t* offsets, const uint32_t* dimensions,
                 PredictorHandle* out) {
  return MXPredCreateMultiThread(symbol, params, params_size, device_type, device_id, input_count, names, offsets,
                                 dimensions, 1, out);
}

int MXPredCreateEx(const char* symbol, const void* params, int params_size, int device_type, int device_id,
                   uint32_t input_count, const char** names, const uint32_t* offsets, const uint32_t* dimensions,
                   uint32_t typed_count, const char** typed_names, const int* types, PredictorHandle* out) {
  return Guard([&] {
    Request request{
        symbol, params, params_size, {device_type, device_id}, ShapesArgument(input_count, names, offsets, dimensions)};
    for (uint32_t index = 0; index < typed_count; ++index) {
      request.types[NotNull(NotNull(typed_names, "typed_names")[index], "typed_names[i]")] =
          NotNull(types, "types")[index];
    }
    Create(std::move(request), 1, out);
  });
}

int MXPredCreatePartialOut(const char* symbol, const void* params, int params_size, int device_type, int device_id,
                           uint32_t input_count, const char** names, const uint32_t* offsets,
                           const uint32_t* dimensions, uint32_t output_count, const char** output_nodes,
                           PredictorHandle* out) {
  return Guard([&] {
    Request request{
        symbol, params, params_size, {device_type, device_id}, ShapesArgument(input_count, names, offsets, dimensions)};
    for (uint32_t index = 0; index < output_count; ++index) {
      request.outputs.emplace_back(NotNull(NotNull(output_nodes, "output_nodes")[index], "output_nodes[i]"));
    }
    Create(std::move(request), 1, out);
  });
}

int MXPredCreateMultiThread(const char* symbol, const void* params, int params_size, int device_type, int device_id,
                            uint32_t input_count, const char** names, const uint32_t* offsets,
                            const uint32_t* dimensions, int count, PredictorHandle* out) {
  return Guard([&] {
    Create({symbol,
            params,
            params_size,
            {device_type, device_id},
            ShapesArgument(input_count, names, offsets, dimensions)},
           count, out);
  });
}

int MXPredReshape(uint32_t input_count, const char** names, const uint32_t* offsets, const uint32_t* dimensions,
                  PredictorHandle handle, PredictorHandle* out) {
  return Guard([&] {
    *NotNull(out, "out") = nullptr;
    const Session& old = Session::Of(handle);
    Inputs inputs = old.inputs;
    for (const auto& [name, shape] : ShapesArgument(input_count, names, offsets, dimensions)) {
      std::shared_ptr<Input>& input = inputs[name];
      input = NewInput(shape, input ? input->values.info().dtype : TN_FLOAT32);
    }
    *out = new Session(old.model, std::move(inputs));
  });
}

int MXPredGetOutputShape(PredictorHandle handle, uint32_t index, uint32_t** shape, uint32_t* rank) {
  return Guard([&] {
    Session& session = Session::Of(handle);
    Dimensions& dimensions = session.output_shapes[session.CheckIndex(index)];
    *NotNull(shape, "shape") = dimensions.data();
    *NotNull(rank, "rank") = static_cast<uint32_t>(dimensions.size());
  });
}

int MXPredGetOutputType(PredictorHandle handle, uint32_t index, int* type) {
  return Guard(
      [&] { *NotNull(type, "type") = Session::Of(handle).output_types[Session::Of(handle).CheckIndex(index)]; });
}

int MXPredSetInput(PredictorHandle handle, const char* name, const float* data, uint32_t size) {
  return Guard([&] {
    const auto& inputs = Session::Of(handle).inputs;
    const auto found = inputs.find(NotNull(name, "name"));
    Require(found != inputs.end(), std::string("no input named '") + name + "' was given a shape");
    // If this call fails, the next pass must not answer for the previous request.
    found->second->is_set = false;
    const NDArray& input = found->second->values;
    const TnNDArrayInfo info = input.info();
    Require(size == info.elements, "input '" + found->first + "' has " + std::to_string(info.elements) +
                                       " elements, not " + std::to_string(size));
    const NDArray floats = info.dtype == TN_FLOAT32 ? input.Detach() : NDArray::Zeros(input.shape());
    tenure::Check(TnNDArrayCopyFromHost(nullptr, floats.get(), data, size * int64_t{sizeof(float)}));
    if (info.dtype != TN_FLOAT32) {
      tenure::InvokeInto("_checked_cast", {floats}, {input}, {{"dtype", tenure::NameOf(info.dtype)}});
      tenure::Check(TnNDArrayWait(nullptr, input.get()));
    }
    found->second->is_set = true;
  });
}

int MXPredForward(PredictorHandle handle) {
  return Guard([&] { Session::Of(handle).Forward(); });
}

int MXPredPartialForward(PredictorHandle handle, int step, int* steps_left) {
  const int status = Guard([&] { *NotNull(steps_left, "steps_left") = 0; });
  return status == 0 && step == 0 ? MXPredForward(handle) : status;
}

int MXPredGetOutput(PredictorHandle handle, uint32_t index, float* data, uint32_t size) {
  return Guard([&] { CopyAsFloats(Session::Of(handle).Output(index), data, size); });
}

int MXPredSetMonitorCallback(PredictorHandle /*handle*/, PredMonitorCallback /*callback*/, void* /*user_data*/,
                             bool /*monitor_all*/) {
  return Guard([] { Require(false, "MXPredSetMonitorCallback is not supported; use MXPredCreatePartialOut"); });
}

int MXPredFree(PredictorHandle handle) {
  delete static_cast<Session*>(handle);
  return 0;
}

int MXNDListCreate(const char* bytes, int size, NDListHandle* out, uint32_t* count) {
  return Guard([&] {
    *NotNull(out, "out") = nullptr;
    auto list = std::make_unique<List>();
    for (const auto& [name, array] : tenure::LoadFromBytes(bytes, size)) {
      const TnNDArrayInfo info = array.info();
      ListEntry& entry = list->emplace_back(ListEntry{name, DimensionsOf(info), std::vector<float>(info.elements)});
      CopyAsFloats(array, entry.data.data(), info.elements);
    }
    *NotNull(count, "count") = static_cast<uint32_t>(list->size());
    *out = list.release();
  });
}

int MXNDListGet(NDListHandle handle, uint32_t index, const char** name, const float** data, const uint32_t** shape,
                uint32_t* rank) {
  return Guard([&] {
    const List& list = *static_cast<const List*>(NotNull(handle, "handle"));
    Require(index < list.size(), "the list has no array " + std::to_string(index));
    *NotNull(name, "name") = list[index].name.c_str();
    *NotNull(data, "data") = list[index].data.data();
    *NotNull(shape, "shape") = list[index].shape.data();
    *NotNull(rank, "rank") = static_cast<uint32_t>(list[index].shape.size());
  });
}

int MXNDListFree(NDListHandle handle) {
  delete static_cast<List*>(handle);
  return 0;
}
