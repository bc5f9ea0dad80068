// The bound on compiled oneDNN kernels. The least recently used one goes first.
#pragma once

#include <cstdint>

namespace tn::cpu {

int64_t CachedPrimitiveCount();
int64_t PrimitiveCacheCapacity();
void SetPrimitiveCacheCapacity(int64_t capacity);
void ClearPrimitiveCache();

}  // namespace tn::cpu
