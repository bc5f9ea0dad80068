#include "kernels/cpu/device.h"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "kernels/base/error.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/onednn/primitive_cache.h"
#include "kernels/cpu/runtime/call.h"
#include "kernels/cpu/runtime/convert.h"
#include "kernels/cpu/runtime/layout.h"
#include "kernels/cpu/runtime/row_blocks.h"
#include "kernels/cpu/tensor/small_maps.h"

namespace tn::cpu {
namespace {

constexpr int64_t kAlignment = 64;
constexpr int64_t kPage = 4096;
constexpr int64_t kHugePage = 2 << 20;
// From here on blocks bypass malloc, whose heap would keep them from the system once they are freed.
constexpr int64_t kMappedFrom = 128 << 10;

int64_t RoundUp(int64_t bytes, int64_t unit) { return CeilDiv(bytes, unit) * unit; }

std::byte* MapPages(int64_t bytes) {
  const int64_t slack = bytes >= kHugePage ? kHugePage : 0;
  void* mapping = mmap(nullptr, bytes + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  auto* start = static_cast<std::byte*>(mapping);
  if (slack == 0) return start;
  const auto skipped = static_cast<int64_t>(-reinterpret_cast<uintptr_t>(start) % kHugePage);
  if (skipped > 0) munmap(start, skipped);
  munmap(start + skipped + bytes, slack - skipped);
  madvise(start + skipped, bytes, MADV_HUGEPAGE);
  return start + skipped;
}

constexpr void (*kKernels[])(Call&) = {
    nullptr,
#define TN_KERNEL(name) name,
#define TN_GPU_KERNEL(name) nullptr,
#include "kernels/api/kernels.inc"
#undef TN_KERNEL
#undef TN_GPU_KERNEL
};

class CpuDevice final : public Device {
 public:
  std::byte* Allocate(int64_t bytes) override {
    if (bytes >= kMappedFrom) return MapPages(RoundUp(bytes, kPage));
    return static_cast<std::byte*>(std::aligned_alloc(kAlignment, RoundUp(bytes, kAlignment)));
  }

  void Free(std::byte* data, int64_t bytes) noexcept override {
    if (bytes >= kMappedFrom) {
      munmap(data, RoundUp(bytes, kPage));
    } else {
      std::free(data);
    }
  }

  void Trim() override {
    ClearPrimitiveCache();
#ifdef __GLIBC__
    malloc_trim(0);
#endif
  }

  bool Run(const Launch& launch) override {
    if (launch.kernel == Kernel::kMapElements && RunSmallMap(launch)) return true;
    const auto kernel = kKernels[static_cast<int>(launch.kernel)];
    if (kernel == nullptr) Fail(ErrorCode::kNotSupported, {"it runs only on a GPU, and on sizes that cuDNN takes"});
    if (RunInRowBlocks(launch, kernel)) return true;
    Call call(launch);
    kernel(call);
    call.Finish();
    return true;
  }

  void Finish() override {}

  void CopyToHost(const Operand& from, void* to, ScratchSource& scratch) override { CopyPlain(from, to, scratch); }

  void CopyFromHost(const void* from, const Operand& to, ScratchSource& scratch) override {
    if (!IsWholeBlock(to)) MakeBlockPlain(to, scratch);
    Convert(from, to.spec->dtype, AddressOf(to), to.spec->dtype, to.spec->shape.elements());
    to.block->layout = {};
  }

  void MakePlain(const Operand& array, ScratchSource& scratch) override { MakeBlockPlain(array, scratch); }

  void FillBytes(Block& block, uint8_t byte) noexcept override {
    // Pages that are given back read as zeros, and take no memory until they are written.
    const bool given_back =
        byte == 0 && block.bytes >= kMappedFrom && madvise(block.data, block.bytes, MADV_DONTNEED) == 0;
    if (!given_back) std::memset(block.data, byte, block.bytes);
    block.layout = {};
  }

  std::string Name() override { return "host"; }
  DeviceMemory Memory() override { return {sysconf(_SC_AVPHYS_PAGES) * kPage, sysconf(_SC_PHYS_PAGES) * kPage}; }
  int64_t CachedPrimitives() override { return CachedPrimitiveCount(); }
};

constinit CpuDevice host_device;

}  // namespace

Device& HostDevice() { return host_device; }

}  // namespace tn::cpu
