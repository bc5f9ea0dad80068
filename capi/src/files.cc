#include "capi/src/call.h"
#include "core/io/array_list.h"
#include "core/io/idx.h"
#include "core/io/params.h"

using namespace tn;

namespace {

Input Open(const char* path) { return Input::FromFile(std::string(RequiredText(path, "path"))); }

TnArrayListHandle PublishList(const Call& call, Input input) {
  const auto list = std::make_shared<NamedArrays>(LoadArrays(input));
  for (const NDArray& array : list->arrays) list->claims.push_back(array.ClaimFor(Holder::kObject));
  return call.Publish(list);
}

std::shared_ptr<NamedArrays> ResolveWithIndex(TnArrayListHandle handle, int64_t index) {
  auto list = Resolve<NamedArrays>(handle);
  IndexArgument(index, std::ssize(list->arrays));
  return list;
}

}  // namespace

TnStatus TnArraysSave(const TnCallContext* call, const char* path, const TnNDArrayHandle* arrays,
                      const char* const* names, int64_t count) {
  return Guard(call, [&](const Call& c) {
    c.RequireUntraced("save arrays");
    NamedArrays list;
    for (const TnNDArrayHandle array : Items(arrays, count, "arrays"))
      list.arrays.push_back(Resolve<Variable>(array)->data);
    for (const char* name : Items(names, names == nullptr ? 0 : count, "names"))
      list.names.emplace_back(RequiredText(name, "names[i]"));
    SaveArrays(std::string(RequiredText(path, "path")), list);
  });
}

TnStatus TnArraysLoad(const TnCallContext* call, const char* path, TnArrayListHandle* out) {
  Clear(out);
  return Guard(call, [&](const Call& c) {
    Required(out, "out");
    *out = PublishList(c, Open(path));
  });
}

TnStatus TnArraysLoadFromBytes(const TnCallContext* call, const void* data, int64_t bytes, TnArrayListHandle* out) {
  Clear(out);
  return Guard(call, [&](const Call& c) {
    Required(out, "out");
    *out = PublishList(c, Input::FromBytes(BytesArgument(data, bytes, "data")));
  });
}

TnStatus TnNDArraySerialize(const TnCallContext* call, TnNDArrayHandle array, char* buffer, int64_t capacity,
                            int64_t* length) {
  return Guard(call, [&](const Call& c) {
    c.RequireUntraced("save arrays");
    ReturnText(RecordOf(Resolve<Variable>(array)->data), buffer, capacity, length);
  });
}

TnStatus TnArrayListGetCount(const TnCallContext* call, TnArrayListHandle list, int64_t* count, int32_t* has_names) {
  return Guard(call, [&](const Call&) {
    const auto contents = Resolve<NamedArrays>(list);
    Required(count, "count") = std::ssize(contents->arrays);
    if (has_names != nullptr) *has_names = contents->names.empty() ? 0 : 1;
  });
}

TnStatus TnArrayListGetName(const TnCallContext* call, TnArrayListHandle list, int64_t index, char* buffer,
                            int64_t capacity, int64_t* length) {
  return Guard(call, [&](const Call&) {
    const auto contents = ResolveWithIndex(list, index);
    ReturnText(contents->names.empty() ? "" : contents->names[index], buffer, capacity, length);
  });
}

TnStatus TnArrayListGetArray(const TnCallContext* call, TnArrayListHandle list, int64_t index, TnNDArrayHandle* out) {
  Clear(out);
  return Guard(call, [&](const Call& c) {
    Required(out, "out");
    *out = c.Publish(Variable{ResolveWithIndex(list, index)->arrays[index]});
  });
}

TnStatus TnArrayListFree(TnArrayListHandle list) { return FreeHandle(list, HandleKind::kArrayList); }

TnStatus TnIdxLoad(const TnCallContext* call, const char* path, TnNDArrayHandle* out) {
  Clear(out);
  return Guard(call, [&](const Call& c) {
    Required(out, "out");
    Input input = Open(path);
    *out = c.Publish(Variable{ReadIdx(input)});
  });
}
