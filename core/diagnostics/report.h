#pragma once

#include "core/diagnostics/history.h"

namespace tn {

// A page that needs no other file and runs no script.
std::string HtmlReport(const MemorySnapshot& now, const MemoryHistory& history);

std::string TextReport(const MemorySnapshot& now, const MemoryHistory& history);

// For programs: the fields of TN_SNAPSHOT_ITEMS.
std::string Listing(const MemorySnapshot& snapshot);

}  // namespace tn
