#include "core/graph/lower/plan_cache.h"

#include <algorithm>
#include <atomic>

namespace tn {
namespace {

constinit std::atomic<int64_t> plan_cache_capacity = 0;

}  // namespace

int64_t PlanCacheCapacity() { return plan_cache_capacity.load(); }
void SetPlanCacheCapacity(int64_t capacity) { plan_cache_capacity.store(capacity); }

ForkSafeMutex& GraphMutex() {
  static ForkSafeMutex& mutex = *new ForkSafeMutex;
  return mutex;
}

UntypedPlanCache::Entry UntypedPlanCache::Get(FunctionRef<bool(const void*)> matches, FunctionRef<Entry()> make) {
  const auto move_to_front = [&] {
    const auto found =
        std::find_if(entries_.begin(), entries_.end(), [&](const Entry& entry) { return matches(entry.get()); });
    if (found == entries_.end()) return false;
    entries_.splice(entries_.begin(), entries_, found);
    return true;
  };
  {
    const std::scoped_lock lock(GraphMutex());
    if (move_to_front()) return entries_.front();
  }
  Entry entry = make();
  std::list<Entry> unwanted{entry};  // Destroyed after the lock has been released.
  const std::scoped_lock lock(GraphMutex());
  if (!move_to_front()) entries_.splice(entries_.begin(), unwanted);
  while (std::ssize(entries_) > PlanCacheCapacity())
    unwanted.splice(unwanted.end(), entries_, std::prev(entries_.end()));
  return entry;
}

}  // namespace tn
