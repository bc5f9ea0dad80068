#include "core/diagnostics/snapshot.h"

#include <map>

#include "core/text/table.h"
#include "kernels/base/text.h"

namespace tn {
namespace {

constexpr size_t kSitesShown = 20;

// Drops from `items` one for each of `others` that has the same key, and from `others` those that found such a match.
template <class KeyOf>
void CancelPairs(std::vector<MemoryItem>& items, std::vector<MemoryItem>& others, const KeyOf& key_of) {
  std::map<decltype(key_of(items[0])), int64_t> unmatched;
  for (const MemoryItem& other : others) ++unmatched[key_of(other)];
  std::erase_if(items, [&](const MemoryItem& item) { return unmatched[key_of(item)]-- > 0; });
  std::erase_if(others, [&](const MemoryItem& other) { return unmatched[key_of(other)]-- <= 0; });
}

// Handles and storage apart, since the bytes of a storage pass from handle to handle, or to the tape.
std::vector<MemoryItem> HandlesAndStorage(const std::vector<MemoryItem>& items) {
  std::vector<MemoryItem> parts;
  for (const MemoryItem& item : items) {
    const bool is_handle = item.holder == Holder::kHandle;
    if (is_handle) parts.emplace_back(item).bytes = 0;
    if (item.bytes > 0) parts.emplace_back(item).count = is_handle ? 0 : 1;
  }
  return parts;
}

}  // namespace

MemorySnapshot MemorySnapshot::BySite() const {
  struct Group {
    MemoryItem sum;
    const MemoryItem* largest;
  };
  std::map<decltype(items[0].key()), Group> groups;
  for (const MemoryItem& item : items) {
    auto& [sum, largest] = groups.try_emplace(item.key(), Group{{.count = 0}, &item}).first->second;
    sum.count += item.count;
    sum.bytes += item.bytes;
    if (item.bytes > largest->bytes) largest = &item;
  }
  MemorySnapshot result;
  for (const auto& [key, group] : groups) {
    const MemoryItem& like = *group.largest;
    result.items.push_back(
        {like.site, like.operation, like.holder, like.description, group.sum.count, group.sum.bytes});
  }
  std::stable_sort(result.items.begin(), result.items.end(), [](const MemoryItem& a, const MemoryItem& b) {
    return std::tie(a.bytes, a.count) > std::tie(b.bytes, b.count);
  });
  return result;
}

MemorySnapshot MemorySnapshot::Minus(const MemorySnapshot& earlier) const {
  MemorySnapshot both = BySite();
  for (MemoryItem& item : earlier.BySite().items) {
    item.count = -item.count;
    item.bytes = -item.bytes;
    both.items.push_back(std::move(item));
  }
  MemorySnapshot difference = both.BySite();
  std::erase_if(difference.items, [](const MemoryItem& item) { return item.count == 0 && item.bytes == 0; });
  return difference;
}

MemorySnapshot MemorySnapshot::LeakedSince(const MemorySnapshot& earlier) const {
  MemorySnapshot leaks{HandlesAndStorage(items)};
  std::vector<MemoryItem> before = HandlesAndStorage(earlier.items);
  const auto size_of = [](const MemoryItem& item) {
    return std::pair(item.bytes, item.bytes == 0 ? item.description : "");
  };
  // What has not changed goes first, so that the sites which are left are the right ones.
  CancelPairs(leaks.items, before, [&](const MemoryItem& item) {
    return std::tuple(item.site, item.operation, item.holder, size_of(item));
  });
  CancelPairs(leaks.items, before, size_of);
  return leaks.BySite();
}

int64_t MemorySnapshot::handles() const {
  int64_t total = 0;
  for (const MemoryItem& item : items) total += item.holder == Holder::kHandle ? item.count : 0;
  return total;
}

int64_t MemorySnapshot::bytes() const {
  int64_t total = 0;
  for (const MemoryItem& item : items) total += item.bytes;
  return total;
}

std::string MemorySnapshot::AsTable() const {
  const std::vector<MemoryItem> sites = BySite().items;
  std::vector<Row> rows{{"bytes", "count", "held by", "made by", "largest", "site"}};
  for (const MemoryItem& item : std::span(sites).first(std::min(sites.size(), kSitesShown))) {
    rows.push_back({RoundedBytes(item.bytes), Text({item.count}), kHolderNames.at(static_cast<size_t>(item.holder)),
                    item.operation, item.description, SiteText(item)});
  }
  return Text({handles(), " handles and ", bytes(), " bytes\n", sites.empty() ? "" : Aligned(rows, 2),
               sites.size() > kSitesShown ? Text({"and ", sites.size() - kSitesShown, " more sites\n"}) : ""});
}

MemoryItem ItemOf(const Buffer& buffer) {
  const Buffer::Note* note = buffer.note();
  if (note == nullptr) return {"", buffer.purpose(), buffer.holder(), "", 1, buffer.bytes()};
  return {note->origin->site, note->origin->operation, buffer.holder(), Text({note->spec}), 1, buffer.bytes()};
}

std::string SiteText(const MemoryItem& item) { return item.site.empty() ? "(not known)" : item.site; }

}  // namespace tn
