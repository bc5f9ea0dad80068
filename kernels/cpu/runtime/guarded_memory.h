// Memory beside pages that nothing may touch. It catches the overruns of compiled kernels, which sanitizers do not see.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tn::cpu {

// The end of a block that lies exactly against its guard. Pages are coarser than blocks, so only one end can.
enum class GuardedEnd : uint8_t { kNone, kAfter, kBefore };

// The block is filled with NaN, so that reading what was never written shows too. Null if the system refuses.
std::byte* AllocateGuarded(int64_t bytes, GuardedEnd end) noexcept;
void FreeGuarded(std::byte* data, int64_t bytes) noexcept;

}  // namespace tn::cpu
