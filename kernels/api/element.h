#pragma once

#include <cstdint>

namespace tn {

// Names a function of elements.inc.
enum class Element : uint8_t {
  kNone,
#define TN_ELEMENT(name, operands, domain, expression) k##name,
#include "kernels/api/elements.inc"
#undef TN_ELEMENT
};

enum class ElementDomain : uint8_t { kAny, kReal };

struct ElementInfo {
  int operands;
  ElementDomain domain;
};

inline constexpr ElementInfo kElementInfo[] = {
    {0, ElementDomain::kAny},
#define TN_ELEMENT(name, operands, domain, expression) {operands, ElementDomain::domain},
#include "kernels/api/elements.inc"
#undef TN_ELEMENT
};

constexpr ElementInfo InfoOf(Element element) { return kElementInfo[static_cast<int>(element)]; }

}  // namespace tn
