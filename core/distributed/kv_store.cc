#include "core/distributed/kv_store.h"

#include <cmath>

#include "core/autograd/invoke.h"
#include "core/engine/interruption.h"
#include "core/memory/devices.h"

namespace tn {
namespace {

// The arrays of each key, in the order in which the keys first appear.
class Groups {
 public:
  explicit Groups(KVStore::Arrays arrays) {
    std::map<std::string_view, size_t> places;
    for (const KeyedArray& entry : arrays) {
      const auto [place, is_new] = places.try_emplace(entry.key, firsts_.size());
      if (is_new) {
        firsts_.push_back(entry);
        members_.emplace_back();
      }
      const ArraySpec& spec = firsts_[place->second].array.spec();
      TN_REQUIRE(entry.array.spec() == spec, "key '", entry.key, "' has arrays of both ", spec, " and ",
                 entry.array.spec());
      members_[place->second].push_back(entry.array);
    }
  }

  const std::vector<KeyedArray>& firsts() const { return firsts_; }
  const std::vector<NDArray>& members(size_t group) const { return members_[group]; }

 private:
  std::vector<KeyedArray> firsts_;
  std::vector<std::vector<NDArray>> members_;
};

void CopyInto(const Modes& modes, const NDArray& from, const NDArray& to) {
  if (from.SharesStorageWith(to) && from.byte_offset() == to.byte_offset()) return;
  const Variable source{from};
  const Variable target{to};
  InvokeExactly(modes, "Cast", {&source}, {{"dtype", to.dtype()}}, {&target});
}

// On the first one's device, and in their compute type. It is the first one itself, if that will do and may be changed.
NDArray SumOf(const Modes& modes, const std::vector<NDArray>& arrays, bool may_be_first) {
  const NDArray& first = arrays[0];
  const ArraySpec spec{first.shape(), ComputeType(first.dtype())};
  if (may_be_first && arrays.size() == 1 && first.spec() == spec) return first;
  const Variable sum{NDArray::Allocate(spec, first.device(), "a sum over devices")};
  CopyInto(modes, first, sum.data);
  for (const NDArray& array : std::span(arrays).subspan(1)) {
    Variable term{array};
    if (array.spec() != spec || !ShareMemory(array.device(), first.device())) {
      term.data = NDArray::Allocate(spec, first.device(), "a sum over devices");
      CopyInto(modes, array, term.data);
    }
    InvokeExactly(modes, "elemwise_add", {&sum, &term}, {}, {&sum});
  }
  return sum.data;
}

std::vector<KeyedArray> SumsOf(const Modes& modes, const Groups& groups, bool may_be_first) {
  std::vector<KeyedArray> sums = groups.firsts();
  for (size_t group = 0; group < sums.size(); ++group)
    sums[group].array = SumOf(modes, groups.members(group), may_be_first);
  return sums;
}

void Distribute(const Modes& modes, const std::vector<KeyedArray>& values, const Groups& groups) {
  for (size_t group = 0; group < values.size(); ++group) {
    for (const NDArray& array : groups.members(group)) CopyInto(modes, values[group].array, array);
  }
}

// It copies in pieces, so that a large array needs no second copy on the host.
void AddContents(Digest& digest, const NDArray& array) {
  constexpr int64_t kPieceBytes = 4 << 20;
  const int64_t count = array.shape().elements();
  const int64_t step = kPieceBytes / SizeOf(array.dtype());
  std::vector<std::byte> bytes;
  for (int64_t first = 0; first < count; first += step) {
    CheckInterruption();
    const NDArray piece = array.View(first, {std::min(step, count - first)});
    bytes.resize(piece.spec().bytes());
    piece.CopyToHost(bytes.data());
    digest.Add(bytes);
  }
}

bool IsOneOf(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

}  // namespace

KVStore::KVStore(std::string_view type) {
  const std::string name = LowerCase(type);
  // The longer names are MXNet's for the same two kinds of store. They differ only in where it adds the arrays up.
  if (IsOneOf(name, {"dist_sync", "dist", "dist_device_sync", "dist_sync_device"})) {
    job_ = &Job::Join();
  } else if (!IsOneOf(name, {"local", "device", "local_update_cpu", "local_allreduce_cpu", "local_allreduce_device"})) {
    Fail(ErrorCode::kNotSupported,
         {"the kvstore '", type, "' is not supported; the types are local, device and dist_sync"});
  }
}

void KVStore::Init(int64_t submitter, Arrays values) {
  std::vector<KeyedArray> copies = Groups(values).firsts();
  const std::scoped_lock lock(mutex_);
  for (auto& [key, array] : copies) {
    TN_REQUIRE(!kept_.contains(key), "key '", key, "' has been initialized already");
    const NDArray given = std::exchange(array, NDArray::Allocate(array.spec(), array.device(), "a key-value store"));
    CopyInto({.submitter = submitter}, given, array);
  }
  if (job_ != nullptr) job_->Broadcast(copies);
  for (const auto& [key, array] : copies) kept_[key] = {array, array.ClaimFor(Holder::kObject)};
}

NDArray KVStore::Value(const std::string& key) {
  const std::scoped_lock lock(mutex_);
  const auto found = kept_.find(key);
  TN_REQUIRE(found != kept_.end(), "key '", key, "' has not been initialized");
  return found->second.array;
}

std::vector<NDArray> KVStore::KeptFor(Arrays arrays) {
  std::vector<NDArray> values;
  for (const auto& [key, array] : arrays) {
    const Shape& shape = values.emplace_back(Value(key)).shape();
    TN_REQUIRE(array.shape() == shape, "key '", key, "' has shape ", shape, ", not ", array.shape());
  }
  return values;
}

void KVStore::Push(int64_t submitter, Arrays values) {
  const Modes modes{.submitter = submitter};
  const Groups groups(values);
  const std::vector<NDArray> targets = KeptFor(groups.firsts());
  const std::vector<KeyedArray> sums = SumsOf(modes, groups, job_ == nullptr);
  if (job_ != nullptr) job_->Sum(sums, 1);
  for (size_t group = 0; group < sums.size(); ++group) CopyInto(modes, sums[group].array, targets[group]);
}

void KVStore::Pull(int64_t submitter, Arrays targets) {
  const std::vector<NDArray> values = KeptFor(targets);
  for (size_t index = 0; index < values.size(); ++index)
    CopyInto({.submitter = submitter}, values[index], targets[index].array);
}

double KVStore::AllReduce(int64_t submitter, Arrays arrays, double weight) {
  TN_REQUIRE(std::isfinite(weight) && weight >= 0, "the batch size must be 0 or more, not ", weight);
  const Modes modes{.submitter = submitter};
  const Groups groups(arrays);
  const std::vector<KeyedArray> sums = SumsOf(modes, groups, true);
  if (job_ != nullptr) weight = job_->Sum(sums, weight);
  if (weight != 0) Distribute(modes, sums, groups);
  return weight;
}

void KVStore::Broadcast(int64_t submitter, Arrays arrays) {
  const Groups groups(arrays);
  if (job_ != nullptr) job_->Broadcast(groups.firsts());
  Distribute({.submitter = submitter}, groups.firsts(), groups);
}

void KVStore::Barrier() {
  if (job_ != nullptr) job_->Barrier();
}

bool KVStore::AllGive(std::string_view text) { return job_ == nullptr || job_->AllGive(text); }

bool KVStore::AllHold(Arrays arrays) {
  if (size() == 1) return true;
  std::string outline = "arrays";
  for (const auto& [key, array] : arrays) outline += Text({"\n'", key, "' of ", array.spec()});
  if (!AllGive(outline)) return false;
  Digest digest;
  for (const KeyedArray& entry : arrays) AddContents(digest, entry.array);
  return AllGive(digest.Hex());
}

}  // namespace tn
