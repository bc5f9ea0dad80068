#pragma once

#include <string>
#include <tuple>
#include <vector>

#include "core/memory/buffer_pool.h"

namespace tn {

// A handle, a buffer that has no handle, or the sum of several.
struct MemoryItem {
  auto key() const { return std::tie(site, operation, holder); }

  std::string site;  // Empty if it is not known.
  std::string operation;
  Holder holder;
  std::string description;  // The type and shape, or the kind of handle. For a sum, that of its largest part.
  int64_t count = 1;
  int64_t bytes = 0;  // Storage that several share counts for one of them.
  int64_t scope = 0;
  std::string scope_site;
};

// What was live at one moment, or the difference between two moments.
struct MemorySnapshot {
  // One item for each site, operation and holder, with the largest first.
  MemorySnapshot BySite() const;
  // By site, and only where something has changed.
  MemorySnapshot Minus(const MemorySnapshot& earlier) const;
  // The items that `earlier` lacks, unless one of the same kind and size has gone in their place. Both must be whole.
  MemorySnapshot LeakedSince(const MemorySnapshot& earlier) const;

  int64_t handles() const;
  int64_t bytes() const;
  // The largest sites.
  std::string AsTable() const;

  std::vector<MemoryItem> items;
};

// A buffer's item, but for what a handle to it would add.
MemoryItem ItemOf(const Buffer& buffer);

// What is shown for an item's site.
std::string SiteText(const MemoryItem& item);

}  // namespace tn
