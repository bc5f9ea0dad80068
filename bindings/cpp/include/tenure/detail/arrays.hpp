// Part of <tenure/tenure.hpp>: handles, arrays, operators, optimizers and files.
#ifndef TENURE_DETAIL_ARRAYS_HPP
#define TENURE_DETAIL_ARRAYS_HPP

#include <tenure/c_api.h>

#include <cstdint>
#include <map>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace tenure {

class Error : public std::runtime_error {
 public:
  Error(TnStatus status, const char* message) : std::runtime_error(message), status_(status) {}
  TnStatus status() const noexcept { return status_; }

 private:
  TnStatus status_;
};

inline void Check(TnStatus status) {
  if (status != TN_OK) throw Error(status, TnGetLastError());
}

using Shape = std::vector<int64_t>;
using Options = std::vector<std::pair<std::string, std::string>>;

// The name that a `dtype` attribute takes.
inline const char* NameOf(TnDType dtype) {
  constexpr const char* kNames[] = {"float32", "float64", "float16", "uint8", "int32", "int8", "int64", "bool"};
  if (dtype == TN_BFLOAT16) return "bfloat16";
  return dtype >= 0 && dtype <= TN_BOOL ? kNames[dtype] : "unknown";
}

// A call context. Converts to the pointer that the C functions take.
struct Call : TnCallContext {
  explicit Call(int64_t mode_flags = 0, TnScopeHandle owner = 0) : TnCallContext{} {
    size = sizeof(TnCallContext);
    modes = mode_flags;
    scope = owner;
  }
  operator const TnCallContext*() const noexcept { return this; }
};

// Owns one handle. If a scope frees the handle first, the destructor's second free is harmless.
template <TnStatus (*kFree)(TnHandle)>
class Owner {
 public:
  Owner() = default;
  explicit Owner(TnHandle handle) noexcept : handle_(handle) {}
  Owner(Owner&& other) noexcept : handle_(other.release()) {}
  Owner& operator=(Owner&& other) noexcept {
    kFree(std::exchange(handle_, other.release()));
    return *this;
  }
  ~Owner() { kFree(handle_); }

  TnHandle get() const noexcept { return handle_; }
  TnHandle release() noexcept { return std::exchange(handle_, 0); }
  explicit operator bool() const noexcept { return handle_ != 0; }

 private:
  TnHandle handle_ = 0;
};

namespace detail {

// Calls a C function whose last argument receives a new handle.
template <class Function, class... Arguments>
TnHandle Create(Function function, Arguments... arguments) {
  TnHandle handle = 0;
  Check(function(arguments..., &handle));
  return handle;
}

// Calls a C function whose last three arguments return text.
template <class Function, class... Arguments>
std::string GetText(Function function, Arguments... arguments) {
  int64_t length = 0;
  Check(function(arguments..., nullptr, 0, &length));
  std::string text(static_cast<size_t>(length), '\0');
  Check(function(arguments..., text.data(), length + 1, nullptr));
  return text;
}

template <class Container>
int64_t Count(const Container& items) {
  return static_cast<int64_t>(items.size());
}

inline std::vector<TnOption> Borrow(const Options& options) {
  std::vector<TnOption> borrowed;
  borrowed.reserve(options.size());
  for (const auto& [key, value] : options) borrowed.push_back({key.c_str(), value.c_str()});
  return borrowed;
}

template <class T>
constexpr TnDType DTypeOf() {
  if constexpr (std::is_same_v<T, float>)
    return TN_FLOAT32;
  else if constexpr (std::is_same_v<T, double>)
    return TN_FLOAT64;
  else if constexpr (std::is_same_v<T, uint8_t>)
    return TN_UINT8;
  else if constexpr (std::is_same_v<T, int8_t>)
    return TN_INT8;
  else if constexpr (std::is_same_v<T, int32_t>)
    return TN_INT32;
  else {
    static_assert(std::is_same_v<T, int64_t>, "no array type matches this C++ type");
    return TN_INT64;
  }
}

}  // namespace detail

class Scope : public Owner<TnScopeClose> {
 public:
  explicit Scope(const Call& call = Call()) : Owner(detail::Create(TnScopeCreate, &call)) {}
};

class NDArray : public Owner<TnNDArrayFree> {
 public:
  using Owner::Owner;

  static NDArray Zeros(const Shape& shape, TnDType dtype = TN_FLOAT32, const Call& call = Call()) {
    return NDArray(
        detail::Create(TnNDArrayCreate, &call, dtype, shape.data(), detail::Count(shape), nullptr, nullptr, 0));
  }

  template <class T = float>
  static NDArray From(const Shape& shape, const std::vector<T>& values, const Call& call = Call()) {
    const T none{};  // A null pointer would ask for zeros.
    return NDArray(detail::Create(TnNDArrayCreate, &call, detail::DTypeOf<T>(), shape.data(), detail::Count(shape),
                                  nullptr, values.empty() ? &none : values.data(),
                                  detail::Count(values) * int64_t{sizeof(T)}));
  }

  TnNDArrayInfo info() const {
    TnNDArrayInfo info{};
    info.size = sizeof info;
    Check(TnNDArrayGetInfo(nullptr, get(), &info));
    return info;
  }

  Shape shape() const {
    const TnNDArrayInfo all = info();
    return {all.shape, all.shape + all.rank};
  }

  // Waits for the values. `T` must be the array's type.
  template <class T = float>
  std::vector<T> ToVector() const {
    const TnNDArrayInfo all = info();
    if (all.dtype != detail::DTypeOf<T>()) throw Error(TN_ERROR_INVALID_ARGUMENT, "the array has another element type");
    std::vector<T> values(static_cast<size_t>(all.elements));
    Check(TnNDArrayCopyToHost(nullptr, get(), values.data(), all.bytes));
    return values;
  }

  NDArray Reshape(const Shape& shape, const Call& call = Call()) const {
    return NDArray(detail::Create(TnNDArrayReshape, &call, get(), shape.data(), detail::Count(shape)));
  }
  NDArray Slice(int64_t begin, int64_t end, const Call& call = Call()) const {
    return NDArray(detail::Create(TnNDArraySlice, &call, get(), begin, end));
  }
  NDArray Detach(const Call& call = Call()) const { return NDArray(detail::Create(TnNDArrayDetach, &call, get())); }

  void AttachGradient(TnGradientRequest request = TN_GRADIENT_WRITE) const {
    Check(TnNDArrayAttachGradient(nullptr, get(), request, 0));
  }
  NDArray Gradient(const Call& call = Call()) const {
    return NDArray(detail::Create(TnNDArrayGetGradient, &call, get()));
  }
  void Backward(int64_t flags = 0, const Call& call = Call()) const {
    const TnNDArrayHandle head = get();
    Check(TnBackward(call, &head, nullptr, 1, flags));
  }
};

// Borrowed arrays or symbols, written as {a, b}.
template <class T>
class Borrowed {
 public:
  struct Item {
    Item(const T& owner) noexcept : handle(owner.get()) {}
    TnHandle handle;
  };

  Borrowed(std::initializer_list<Item> items) {
    for (const Item item : items) handles_.push_back(item.handle);
  }
  Borrowed(const std::vector<T>& owners) {
    for (const T& owner : owners) handles_.push_back(owner.get());
  }

  const TnHandle* data() const noexcept { return handles_.data(); }
  int64_t size() const noexcept { return detail::Count(handles_); }

 private:
  std::vector<TnHandle> handles_;
};

using Arrays = Borrowed<NDArray>;

// Runs an operator that has any number of outputs.
inline std::vector<NDArray> InvokeAll(const std::string& name, const Arrays& inputs, const Options& attributes = {},
                                      const Call& call = Call()) {
  const std::vector<TnOption> options = detail::Borrow(attributes);
  std::vector<TnNDArrayHandle> handles;
  std::vector<NDArray> outputs;
  int64_t count = 1;
  TnStatus status = TN_ERROR_BUFFER_TOO_SMALL;
  while (status == TN_ERROR_BUFFER_TOO_SMALL) {
    handles.resize(static_cast<size_t>(count));
    outputs.reserve(handles.size());
    status = TnInvokeByName(call, name.c_str(), inputs.data(), inputs.size(), options.data(), detail::Count(options),
                            handles.data(), count, &count);
  }
  Check(status);
  for (int64_t index = 0; index < count; ++index) outputs.emplace_back(handles[static_cast<size_t>(index)]);
  return outputs;
}

// Runs an operator that has one output.
inline NDArray Invoke(const std::string& name, const Arrays& inputs, const Options& attributes = {},
                      const Call& call = Call()) {
  const std::vector<TnOption> options = detail::Borrow(attributes);
  TnNDArrayHandle output = 0;
  Check(TnInvokeByName(call, name.c_str(), inputs.data(), inputs.size(), options.data(), detail::Count(options),
                       &output, 1, nullptr));
  return NDArray(output);
}

inline void InvokeInto(const std::string& name, const Arrays& inputs, const Arrays& outputs,
                       const Options& attributes = {}, const Call& call = Call()) {
  const std::vector<TnOption> options = detail::Borrow(attributes);
  TnOperatorId id = 0;
  Check(TnOperatorFind(call, name.c_str(), &id));
  Check(TnInvokeInto(call, id, inputs.data(), inputs.size(), options.data(), detail::Count(options), outputs.data(),
                     outputs.size()));
}

class Optimizer : public Owner<TnOptimizerFree> {
 public:
  explicit Optimizer(const std::string& name, const Options& options = {}, const Call& call = Call())
      : Owner(detail::Create(TnOptimizerCreate, &call, name.c_str(), detail::Borrow(options).data(),
                             detail::Count(options))) {}

  void Set(const Options& options) const {
    Check(TnOptimizerSetOptions(nullptr, get(), detail::Borrow(options).data(), detail::Count(options)));
  }
  // Steps along the attached gradients. Pass the weights in the same order each time.
  void Update(const Arrays& weights, const Call& call = Call()) const {
    Check(TnOptimizerUpdate(call, get(), weights.data(), nullptr, weights.size(), nullptr, nullptr, nullptr));
  }

  void SaveState(const std::string& path) const { Check(TnOptimizerSaveState(nullptr, get(), path.c_str())); }
  void LoadState(const std::string& path) const { Check(TnOptimizerLoadState(nullptr, get(), path.c_str())); }
};

namespace detail {

struct NamedHandles {
  explicit NamedHandles(const std::map<std::string, NDArray>& arrays) {
    for (const auto& [name, array] : arrays) {
      names.push_back(name.c_str());
      handles.push_back(array.get());
    }
  }

  std::vector<const char*> names;
  std::vector<TnNDArrayHandle> handles;
};

// Frees the list. In one without names, they are empty.
inline std::vector<std::pair<std::string, NDArray>> Unpack(TnArrayListHandle handle, const Call& call) {
  const Owner<TnArrayListFree> list(handle);
  int64_t count = 0;
  Check(TnArrayListGetCount(nullptr, handle, &count, nullptr));
  std::vector<std::pair<std::string, NDArray>> arrays;
  for (int64_t index = 0; index < count; ++index) {
    NDArray array(Create(TnArrayListGetArray, &call, handle, index));
    arrays.emplace_back(GetText(TnArrayListGetName, nullptr, handle, index), std::move(array));
  }
  return arrays;
}

inline std::vector<const char*> Borrow(const std::vector<std::string>& names) {
  std::vector<const char*> borrowed;
  borrowed.reserve(names.size());
  for (const std::string& name : names) borrowed.push_back(name.c_str());
  return borrowed;
}

// Calls a C function whose last two arguments receive `count` new arrays.
template <class Function, class... Arguments>
std::vector<NDArray> CreateAll(int64_t count, Function function, Arguments... arguments) {
  std::vector<TnNDArrayHandle> handles(static_cast<size_t>(count));
  std::vector<NDArray> arrays;
  arrays.reserve(handles.size());
  Check(function(arguments..., handles.data(), count));
  for (const TnNDArrayHandle handle : handles) arrays.emplace_back(handle);
  return arrays;
}

}  // namespace detail

inline void Save(const std::string& path, const std::map<std::string, NDArray>& arrays) {
  const detail::NamedHandles named(arrays);
  Check(TnArraysSave(nullptr, path.c_str(), named.handles.data(), named.names.data(), detail::Count(arrays)));
}

// Arrays that have no names get their positions as names: "0", "1" and so on.
inline std::map<std::string, NDArray> Load(const std::string& path, const Call& call = Call()) {
  auto list = detail::Unpack(detail::Create(TnArraysLoad, nullptr, path.c_str()), call);
  const bool unnamed = !list.empty() && list.front().first.empty() && list.back().first.empty();
  std::map<std::string, NDArray> arrays;
  for (auto& [name, array] : list) arrays.emplace(unnamed ? std::to_string(arrays.size()) : name, std::move(array));
  return arrays;
}

// The names and arrays in a file's contents, in their order there.
inline std::vector<std::pair<std::string, NDArray>> LoadFromBytes(const void* data, int64_t bytes,
                                                                  const Call& call = Call()) {
  return detail::Unpack(detail::Create(TnArraysLoadFromBytes, nullptr, data, bytes), call);
}

inline void WaitAll(const Call& call = Call()) { Check(TnWaitAll(call)); }

inline void SetSetting(const std::string& name, const std::string& value) {
  Check(TnSetSetting(nullptr, name.c_str(), value.c_str()));
}
inline std::string GetSetting(const std::string& name) { return detail::GetText(TnGetSetting, nullptr, name.c_str()); }

inline TnMemoryStats MemoryStats() {
  TnMemoryStats stats{};
  stats.size = sizeof stats;
  Check(TnMemoryGetStats(nullptr, &stats));
  return stats;
}

}  // namespace tenure

#endif
