// OpenBLAS ends the process when it cannot map a work buffer. The linker sends its requests for those through here, so
// that the kernel fails instead. It keeps every buffer for reuse, so only a new peak of users needs more room.
#include <atomic>

#include "kernels/cpu/runtime/headroom.h"

namespace {

constexpr int64_t kBufferBytes = 128 << 20;  // BUFFER_SIZE in its x86-64 builds.

constinit std::atomic<int> in_use = 0;
constinit std::atomic<int> mapped = 0;

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the linker decides these names.
extern "C" void* __real_blas_memory_alloc(int position);
extern "C" void __real_blas_memory_free(void* buffer);

extern "C" void* __wrap_blas_memory_alloc(int position) {
  const int users = ++in_use;
  if (int known = mapped; users > known) {
    try {
      // Other threads may be about to map theirs.
      tn::cpu::RequireAddressSpace((users - known) * kBufferBytes, "OpenBLAS's work buffer");
    } catch (...) {
      --in_use;
      throw;
    }
    void* buffer = __real_blas_memory_alloc(position);
    mapped.compare_exchange_strong(known, known + 1);
    return buffer;
  }
  return __real_blas_memory_alloc(position);
}

extern "C" void __wrap_blas_memory_free(void* buffer) {
  __real_blas_memory_free(buffer);
  --in_use;
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
