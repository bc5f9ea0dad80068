// Random sequences of calls, from several threads, against a model of who owns what.
#include <array>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <random>
#include <set>
#include <thread>

#include "tests/native/support.h"

using namespace tenure;
using namespace tenure::test;

namespace {

constexpr int kThreads = 4;
constexpr int kPhases = 6;
constexpr int kStepsInAPhase = 400;
constexpr int64_t kLength = 4;
constexpr int64_t kBytes = kLength * sizeof(float);

// Storage, all of whose elements are equal.
struct Memory {
  float value;
};

// A line of descent from one leaf: each array on it is that leaf times `slope`.
struct Recording {
  TnHandle leaf;
  float slope;
};

struct Owned {
  TnScopeHandle scope;
  std::shared_ptr<Memory> memory;  // Null for a scope.
  std::optional<Recording> recording;
  bool is_leaf = false;
};

// What threads pass to each other: arrays with no other view and no owner, and handles that are dead.
struct Post {
  std::mutex mutex;
  std::vector<std::pair<TnHandle, Owned>> parcels;
  std::vector<TnHandle> stale;
};

class Actor {
 public:
  Actor(uint32_t seed, Post& post) : random_(seed), post_(post) {}

  void Step() {
    constexpr std::array kActions = {
        &Actor::Create,   &Actor::Create, &Actor::OpenScope, &Actor::View,     &Actor::Double, &Actor::Write,
        &Actor::MakeLeaf, &Actor::Record, &Actor::Record,    &Actor::Backward, &Actor::Read,   &Actor::Free,
        &Actor::Free,     &Actor::Move,   &Actor::UseStale,  &Actor::Send,     &Actor::Receive};
    (this->*kActions.at(random_() % kActions.size()))();
  }

  void FreeAll() {
    while (!owned.empty()) Release(owned.begin()->first);
  }

  std::map<TnHandle, Owned> owned;
  std::vector<std::string> complaints;  // Catch's own checks are for one thread.

 private:
  void Expect(bool holds, const char* what) {
    if (!holds) complaints.push_back(what + std::string(": ") + TnGetLastError());
  }

  // 0 if there is none.
  template <class Predicate>
  TnHandle Pick(const Predicate& suits) {
    std::vector<TnHandle> found;
    for (const auto& [handle, entry] : owned) {
      if (suits(entry)) found.push_back(handle);
    }
    return found.empty() ? 0 : found[random_() % found.size()];
  }
  TnHandle AnyHandle() {
    return Pick([](const Owned&) { return true; });
  }
  TnHandle AnyArray() {
    return Pick([](const Owned& entry) { return entry.memory != nullptr; });
  }
  TnHandle AnyScope() {
    return random_() % 3 == 0 ? 0 : Pick([](const Owned& entry) { return !entry.memory; });
  }

  bool IsWithin(TnHandle handle, TnHandle scope) const {
    while (handle != 0 && handle != scope) handle = owned.at(handle).scope;
    return handle != 0;
  }

  void Create() {
    const Call call(0, AnyScope());
    const auto value = static_cast<float>(random_() % 100);
    owned[NDArray::From({kLength}, Floats(kLength, value), call).release()] = {call.scope,
                                                                               std::make_shared<Memory>(Memory{value})};
  }

  void OpenScope() {
    const Call call(0, AnyScope());
    owned[Scope(call).release()] = {call.scope};
  }

  void View() {
    const Call call(0, AnyScope());
    if (const TnHandle source = AnyArray())
      owned[detail::Create(TnNDArraySlice, &call, source, 0, kLength)] = {call.scope, owned[source].memory};
  }

  TnHandle Twice(TnHandle source, int64_t modes) {
    const Call call(modes, AnyScope());
    const std::array inputs{source, source};
    TnHandle sum = 0;
    Expect(TnInvokeByName(&call, "broadcast_add", inputs.data(), 2, nullptr, 0, &sum, 1, nullptr) == TN_OK, "add");
    owned[sum] = {call.scope, std::make_shared<Memory>(Memory{2 * owned[source].memory->value})};
    return sum;
  }

  void Double() {
    if (const TnHandle source = AnyArray()) Twice(source, 0);
  }

  void Write() {
    const TnHandle target = AnyArray();
    const Floats values(kLength, static_cast<float>(random_() % 100));
    if (target == 0) return;
    Expect(TnNDArrayCopyFromHost(nullptr, target, values.data(), kBytes) == TN_OK, "write");
    owned[target].memory->value = values[0];
  }

  void MakeLeaf() {
    const TnHandle array = Pick([](const Owned& entry) { return entry.memory && !entry.is_leaf; });
    if (array == 0) return;
    Expect(TnNDArrayAttachGradient(nullptr, array, TN_GRADIENT_WRITE, 0) == TN_OK, "attach");
    owned[array].recording = {array, 1};
    owned[array].is_leaf = true;
  }

  void Record() {
    const TnHandle source = Pick([](const Owned& entry) { return entry.recording.has_value(); });
    if (source == 0) return;
    const Recording from = owned[source].recording.value_or(Recording{});
    owned[Twice(source, TN_MODE_RECORDING)].recording = {from.leaf, 2 * from.slope};
  }

  // It works even if the leaf's handle, and every array between, has been freed.
  void Backward() {
    const TnHandle head = Pick([](const Owned& entry) { return entry.recording.has_value(); });
    if (head == 0) return;
    const auto [leaf, slope] = owned[head].recording.value_or(Recording{});
    const NDArray ones = Vector(Floats(kLength, 1));  // With no gradient, a head that was overwritten is refused.
    const TnHandle seed = ones.get();
    Expect(TnBackward(nullptr, &head, &seed, 1, TN_BACKWARD_RETAIN_GRAPH) == TN_OK, "backward");
    if (owned.contains(leaf))
      Expect(NDArray(detail::Create(TnNDArrayGetGradient, nullptr, leaf)).ToVector() == Floats(kLength, slope),
             "gradient");
  }

  void Read() {
    const TnHandle array = AnyArray();
    Floats values(kLength);
    if (array == 0) return;
    Expect(TnNDArrayCopyToHost(nullptr, array, values.data(), kBytes) == TN_OK, "read");
    Expect(values == Floats(kLength, owned[array].memory->value), "value");
    Expect(detail::Create(TnHandleGetScope, nullptr, array) == owned[array].scope, "owner");
  }

  void Release(TnHandle handle) {
    std::vector<TnHandle> gone;
    for (const auto& [each, entry] : owned) {
      if (IsWithin(each, handle)) gone.push_back(each);
    }
    const auto typed = owned[handle].memory ? TnNDArrayFree : TnScopeClose;
    Expect((random_() % 2 == 0 ? typed(handle) : TnHandleFree(nullptr, handle)) == TN_OK, "free");
    for (const TnHandle each : gone) owned.erase(each);
    const std::scoped_lock lock(post_.mutex);
    post_.stale.insert(post_.stale.end(), gone.begin(), gone.end());
  }

  void Free() {
    if (const TnHandle handle = AnyHandle()) Release(handle);
  }

  void Move() {
    const TnHandle handle = AnyHandle();
    const TnHandle scope = AnyScope();
    if (handle == 0) return;
    const bool is_cycle = IsWithin(scope, handle);
    Expect(TnHandleMove(nullptr, handle, scope) == (is_cycle ? TN_ERROR_INVALID_ARGUMENT : TN_OK), "move");
    if (!is_cycle) owned[handle].scope = scope;
  }

  void UseStale() {
    std::unique_lock lock(post_.mutex);
    if (post_.stale.empty()) return;
    const TnHandle stale = post_.stale[random_() % post_.stale.size()];
    lock.unlock();
    const Call in_stale_scope(0, stale);
    TnHandle out = 0;
    for (const TnStatus status : {TnNDArrayWait(nullptr, stale), TnNDArrayFree(stale), TnScopeClose(stale),
                                  TnHandleMove(nullptr, stale, 0), TnBackward(nullptr, &stale, nullptr, 1, 0),
                                  TnInvokeByName(nullptr, "relu", &stale, 1, nullptr, 0, &out, 1, nullptr),
                                  TnScopeCreate(&in_stale_scope, &out)}) {
      Expect(status == TN_ERROR_INVALID_HANDLE && out == 0, "stale use");
    }
  }

  void Send() {
    const TnHandle array = Pick([](const Owned& entry) { return entry.memory.use_count() == 1 && !entry.recording; });
    if (array == 0) return;
    Expect(TnHandleMove(nullptr, array, 0) == TN_OK, "send");
    const std::scoped_lock lock(post_.mutex);
    post_.parcels.emplace_back(array, Owned{0, owned.extract(array).mapped().memory});
  }

  void Receive() {
    const std::scoped_lock lock(post_.mutex);
    owned.insert(post_.parcels.begin(), post_.parcels.end());
    post_.parcels.clear();
  }

  std::mt19937 random_;
  Post& post_;
};

void CheckCounts(const std::vector<Actor>& actors, const Post& post) {
  int64_t handles = std::ssize(post.parcels);
  std::set<const Memory*> storages;
  for (const Actor& actor : actors) {
    for (const std::string& complaint : actor.complaints) FAIL_CHECK(complaint);
    handles += std::ssize(actor.owned);
    for (const auto& [handle, entry] : actor.owned) {
      if (entry.memory) storages.insert(entry.memory.get());
    }
  }
  WaitAll();
  TnMemoryUsage usage{.size = sizeof usage};
  Check(TnMemoryGetUsage(nullptr, nullptr, &usage));
  CHECK(MemoryStats().live_handles == handles);
  CHECK(usage.handle_bytes == kBytes * (std::ssize(storages) + std::ssize(post.parcels)));
  CHECK(usage.queue_bytes + usage.tape_bytes == 0);  // A sum saves nothing.
}

}  // namespace

TEST_CASE("random calls from several threads agree with a model of ownership", "[threads]") {
  for (uint32_t seed = 0; seed < 4; ++seed) {
    INFO("seed " << seed);
    const Setting tracked("track", seed % 2 == 0 ? "0" : "1");
    Post post;
    std::vector<Actor> actors;
    actors.reserve(kThreads);
    for (uint32_t index = 0; index < kThreads; ++index) actors.emplace_back(seed * kThreads + index, post);
    for (int phase = 0; phase < kPhases; ++phase) {
      std::vector<std::jthread> threads;
      threads.reserve(kThreads);
      for (Actor& actor : actors) {
        threads.emplace_back([&actor] {
          for (int step = 0; step < kStepsInAPhase; ++step) actor.Step();
        });
      }
      threads.clear();
      CheckCounts(actors, post);
    }
    actors[0].owned.insert(post.parcels.begin(), post.parcels.end());
    for (Actor& actor : actors) actor.FreeAll();
  }
}
