#include "kernels/cpu/runtime/headroom.h"

#include <sys/mman.h>

#include <new>

#include "kernels/base/error.h"

namespace tn::cpu {

void RequireAddressSpace(int64_t bytes, const char* purpose) {
  void* probe = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (probe == MAP_FAILED)
    Fail(ErrorCode::kOutOfMemory, {"out of memory: ", purpose, " needs ", ByteSize{bytes}, " of address space"});
  munmap(probe, bytes);
}

void RequireSmallHeapRoom() {
  // glibc keeps a freed block of this size for the thread's next requests.
  constexpr size_t kBytes = 48 << 10;
  void* volatile probe = ::operator new(kBytes);
  ::operator delete(probe);
}

}  // namespace tn::cpu
