#include "core/distributed/kv_store.h"

#include <cmath>

#include "core/autograd/invoke.h"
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

}  // namespace

KVStore::KVStore(std::string_view type) {
  const std::string name = LowerCase(type);
  if (name == "dist_sync" || name == "dist_device_sync" || name == "dist_sync_device" || name == "dist") {
    job_ = &Job::Join();
  } else if (name != "local" && name != "device" && name != "nccl" && !name.starts_with("local_")) {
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

}  // namespace tn
