#include "kernels/cpu/runtime/guarded_memory.h"

#include <sys/mman.h>

#include <cstring>

#include "kernels/base/shape.h"

namespace tn::cpu {
namespace {

constexpr int64_t kPage = 4096;
// Wide enough that a kernel which is wrong by a few rows still lands in it.
constexpr int64_t kGuard = 1 << 20;

int64_t InPages(int64_t bytes) { return CeilDiv(bytes, kPage) * kPage; }

}  // namespace

std::byte* AllocateGuarded(int64_t bytes, GuardedEnd end) noexcept {
  const int64_t room = InPages(bytes);
  void* mapping = mmap(nullptr, room + 2 * kGuard, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  std::byte* start = static_cast<std::byte*>(mapping) + kGuard;
  if (mprotect(start, room, PROT_READ | PROT_WRITE) != 0) {
    munmap(mapping, room + 2 * kGuard);
    return nullptr;
  }
  std::memset(start, 0xFF, room);
  return end == GuardedEnd::kAfter ? start + room - bytes : start;
}

void FreeGuarded(std::byte* data, int64_t bytes) noexcept {
  std::byte* start = data - reinterpret_cast<uintptr_t>(data) % kPage;
  munmap(start - kGuard, InPages(bytes) + 2 * kGuard);
}

}  // namespace tn::cpu
