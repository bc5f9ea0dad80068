#include "kernels/cpu/onednn/primitive_cache.h"

#include <exception>
#include <list>
#include <unordered_map>

#include "kernels/base/error.h"
#include "kernels/base/threads.h"
#include "kernels/cpu/onednn/onednn.h"
#include "kernels/cpu/runtime/headroom.h"
#include "kernels/cpu/runtime/thread_pool.h"

namespace tn::cpu {
namespace {

struct Entry {
  std::string key;
  std::shared_ptr<const Primitive> primitive;
};

struct Cache {
  void ShrinkTo(int64_t size) {
    while (std::ssize(entries) > size) {
      index.erase(entries.back().key);
      entries.pop_back();
    }
  }

  ForkSafeMutex mutex;
  std::list<Entry> entries;  // Most recently used first.
  std::unordered_map<std::string_view, std::list<Entry>::iterator> index;
  int64_t capacity = 0;
};

Cache& TheCache() {
  static Cache& cache = *new Cache;
  return cache;
}

void Append(std::string& key, const Ints& values) {
  key += static_cast<char>(values.size());
  key.append(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(int64_t));
}

// Enough for the code of the largest primitives, which have dozens of kernels that each map their own pages.
constexpr int64_t kRoomToCompile = 64 << 20;

std::shared_ptr<const Primitive> CompileOnNewThread(FunctionRef<Primitive()> create) {
  struct Work {
    FunctionRef<Primitive()> create;
    std::shared_ptr<const Primitive> primitive;
    std::exception_ptr error;
  } work{create};
  const auto run = [](void* argument) -> void* {
    Work& own = *static_cast<Work*>(argument);
    try {
      own.primitive = std::make_shared<const Primitive>(own.create());
    } catch (...) {
      own.error = std::current_exception();
    }
    return nullptr;
  };
  pthread_join(StartThread("tenure-compile", run, &work), nullptr);
  if (work.error) std::rethrow_exception(work.error);
  return work.primitive;
}

std::shared_ptr<const Primitive> Compile(FunctionRef<Primitive()> create) {
  RequireAddressSpace(kRoomToCompile, "compiling a kernel");
  try {
    return std::make_shared<const Primitive>(create());
  } catch (const Error&) {
    // oneDNN's assembler keeps a thread's first error for ever, and fails every later kernel of that thread with it.
    return CompileOnNewThread(create);
  }
}

}  // namespace

std::string PrimitiveKey(const char* kind, std::initializer_list<Ints> parts, const Window& window) {
  std::string key;
  key.reserve(256);
  key += kind;
  Append(key, {ThreadCount()});
  for (const Ints& part : parts) Append(key, part);
  for (const Ints* part : {&window.kernel, &window.stride, &window.dilation, &window.pad_before, &window.pad_after}) {
    Append(key, *part);
  }
  return key;
}

std::shared_ptr<const Primitive> CachedPrimitive(const std::string& key, FunctionRef<Primitive()> create) {
  Cache& cache = TheCache();
  {
    const std::scoped_lock lock(cache.mutex);
    if (const auto found = cache.index.find(key); found != cache.index.end()) {
      cache.entries.splice(cache.entries.begin(), cache.entries, found->second);
      return found->second->primitive;
    }
  }
  // Compiling takes milliseconds, so it runs unlocked; two threads may then both do it.
  auto primitive = Compile(create);
  std::list<Entry> fresh{{key, primitive}};
  const std::scoped_lock lock(cache.mutex);
  if (cache.index.emplace(fresh.front().key, fresh.begin()).second) cache.entries.splice(cache.entries.begin(), fresh);
  cache.ShrinkTo(cache.capacity);
  return primitive;
}

int64_t CachedPrimitiveCount() {
  const std::scoped_lock lock(TheCache().mutex);
  return std::ssize(TheCache().entries);
}

int64_t PrimitiveCacheCapacity() {
  const std::scoped_lock lock(TheCache().mutex);
  return TheCache().capacity;
}

void SetPrimitiveCacheCapacity(int64_t capacity) {
  const std::scoped_lock lock(TheCache().mutex);
  TheCache().capacity = capacity;
  TheCache().ShrinkTo(capacity);
}

void ClearPrimitiveCache() {
  const std::scoped_lock lock(TheCache().mutex);
  TheCache().ShrinkTo(0);
}

}  // namespace tn::cpu
