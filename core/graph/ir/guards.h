// Guards: the sizes and types that traced code read as plain values, and that its graph therefore needs.
// They stand in an annotation of the node whose output was read, so every copy of the node and every file keeps them.
#pragma once

#include "core/graph/ir/graph.h"

namespace tn {

// A JSON list; docs/formats.md has the layout.
inline constexpr const char* kGuardsKey = "__guards__";

// One fact that must hold for an output of a node.
struct ArrayGuard {
  // In the order of TnGuardKind.
  enum class Kind : uint8_t { kRank, kSize, kElements, kDType };

  // The guard that `spec` satisfies. Throws if `spec` has no such axis.
  static ArrayGuard Of(const ArraySpec& spec, Kind kind, int64_t axis = 0);

  // The rank, size, count or type's number that this guard is about, if `spec` tells it.
  std::optional<int64_t> Measure(const PartialSpec& spec) const;
  bool operator==(const ArrayGuard&) const = default;

  Kind kind;
  int64_t axis = 0;  // For kSize. A negative one counts from the end.
  int64_t value = 0;
  int output = 0;
};

using ArrayGuards = std::vector<ArrayGuard>;

// Throws for an annotation that is malformed.
ArrayGuards GuardsOf(const GraphNode& node);
// Adds a guard to that output, whichever output `guard` names.
void AddGuard(const GraphEntry& entry, ArrayGuard guard);
// Guards the rank, every size and the type.
void GuardWhole(const GraphEntry& entry, const ArraySpec& spec);
// For a node of one output that `to` stands in for.
void CopyGuards(const GraphNode& from, const GraphEntry& to);

// Throws if what is known of that output contradicts one of the `guards`, which are those of its node.
void CheckGuards(const ArrayGuards& guards, const GraphNode& node, int output, const PartialSpec& spec);
inline void CheckGuards(const GraphEntry& entry, const PartialSpec& spec) {
  CheckGuards(GuardsOf(*entry.node), *entry.node, entry.output, spec);
}

}  // namespace tn
