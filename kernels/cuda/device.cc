#include "kernels/cuda/device.h"

#include <pthread.h>
#include <unistd.h>

#include <cstdlib>
#include <memory>
#include <mutex>
#include <set>

#include "kernels/base/error.h"
#include "kernels/cuda/kernels.h"
#include "kernels/cuda/resources.h"

namespace tn::cuda {
namespace {

// CUDA does not survive fork(), nor its libraries' destructors. After either, memory is forgotten and work refused.
enum class Standing : uint8_t { kOpen, kForked, kExiting };
constinit std::atomic<Standing> standing = Standing::kOpen;
constinit std::atomic<int> calls_under_way = 0;

bool IsClosed() { return standing != Standing::kOpen; }

struct UnderWay {
  UnderWay() noexcept { ++calls_under_way; }
  UnderWay(const UnderWay&) = delete;
  UnderWay& operator=(const UnderWay&) = delete;
  ~UnderWay() { --calls_under_way; }
};

// Handlers run in the reverse order of their registration, so this comes before the destructors of whatever has been
// loaded so far. The wait is bounded, because exit() may come from a signal handler inside a call.
void CloseAtExit() {
  const int status = std::atexit([] {
    Standing open = Standing::kOpen;
    if (!standing.compare_exchange_strong(open, Standing::kExiting)) return;
    for (int waited = 0; waited < 5000 && calls_under_way > 0; ++waited) usleep(1000);
  });
  if (status != 0) throw std::bad_alloc();
}

auto FindKernel(Kernel kernel) -> void (*)(Call&) {
  switch (kernel) {
#define TN_CASE(name)   \
  case Kernel::k##name: \
    return name;
    TN_CUDA_KERNELS(TN_CASE)
#undef TN_CASE
    default:
      return nullptr;
  }
}

bool IsShared(const Operand& array) { return array.block->stays_plain; }

int UnlessClosed(int index) {
  if (!IsClosed()) return index;
  Fail(ErrorCode::kInvalidState,
       {standing == Standing::kForked
            ? "a GPU cannot be used in the child of fork(); start the process with spawn instead"
            : "a GPU cannot be used once the process has begun to exit"});
}

// The span of a call that may throw.
class Using : UnderWay, CurrentDevice {
 public:
  explicit Using(int index) : CurrentDevice(UnlessClosed(index)) {
    Check(status(), "cudaSetDevice");
    RaiseDeferred();
  }
};

class CudaDevice final : public Device {
 public:
  explicit CudaDevice(int index) : index_(index) {
    // Not the default pool, whose settings and memory belong to the whole process.
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location.type = cudaMemLocationTypeDevice;
    properties.location.id = index;
    TN_CUDA(cudaMemPoolCreate, pool_.place(), &properties);
  }

  std::byte* Allocate(int64_t bytes) override {
    const Using device(index_);
    void* data = nullptr;
    for (const bool is_last : {false, true}) {
      const cudaError_t status = cudaMallocFromPoolAsync(&data, bytes, pool_, stream());
      if (status != cudaErrorMemoryAllocation) {
        Check(status, "cudaMallocFromPoolAsync");
        Defer(stream().Throttle());
        return static_cast<std::byte*>(data);
      }
      static_cast<void>(cudaGetLastError());
      if (!is_last) ReturnFreedMemory();
    }
    return nullptr;
  }

  // The memory is given up when the stream gets here, after all work that uses it.
  void Free(std::byte* data, int64_t /*bytes*/) noexcept override {
    QueueQuietly([&] { return cudaFreeAsync(data, stream()); });
  }

  void Trim() override {
    if (IsClosed()) return;
    const Using device(index_);
    const std::scoped_lock lock(mutex_);
    resources_.ForgetPlans();
    ReturnFreedMemory();
  }

  bool Run(const Launch& launch) override {
    const auto kernel = FindKernel(launch.kernel);
    if (kernel == nullptr) return false;
    const Using device(index_);
    const std::scoped_lock lock(mutex_);
    try {
      Call call(launch, resources_);
      kernel(call);
      call.Finish();
    } catch (const Declined&) {
      return false;
    }
    if (kernels_run_.insert(launch.kernel).second) CloseAtExit();  // cuDNN loads its parts when they are first used.
    stream().Queued();                                             // For what cuBLAS and cuDNN have queued.
    if (std::ranges::any_of(launch.inputs, IsShared) || std::ranges::any_of(launch.outputs, IsShared))
      stream().Finish();
    return true;
  }

  void Finish() override {
    if (IsClosed()) return;
    const Using device(index_);
    stream().Finish();
  }

  void CopyToHost(const Operand& from, void* to, ScratchSource& /*scratch*/) override {
    const Using device(index_);
    const std::scoped_lock lock(mutex_);
    resources_.staging().Download(AddressOf(from), to, from.spec->bytes());
  }

  void CopyFromHost(const void* from, const Operand& to, ScratchSource& /*scratch*/) override {
    const Using device(index_);
    const std::scoped_lock lock(mutex_);
    resources_.staging().Upload(from, AddressOf(to), to.spec->bytes());
    if (IsShared(to)) stream().Finish();
  }

  // Every block is plain here.
  void MakePlain(const Operand& /*array*/, ScratchSource& /*scratch*/) override {}

  void FillBytes(Block& block, uint8_t byte) noexcept override {
    if (block.bytes > 0) QueueQuietly([&] { return cudaMemsetAsync(block.data, byte, block.bytes, stream()); });
  }

  std::string Name() override {
    cudaDeviceProp properties{};
    TN_CUDA(cudaGetDeviceProperties, &properties, UnlessClosed(index_));
    return properties.name;
  }

  DeviceMemory Memory() override {
    const Using device(index_);
    size_t free = 0;
    size_t total = 0;
    TN_CUDA(cudaMemGetInfo, &free, &total);
    return {static_cast<int64_t>(free), static_cast<int64_t>(total)};
  }

  int64_t CachedPrimitives() override { return resources_.plan_count(); }

 private:
  Stream& stream() { return resources_.stream(); }

  void ReturnFreedMemory() {
    stream().Finish();
    TN_CUDA(cudaMemPoolTrimTo, pool_, 0);
  }

  template <class Work>
  void QueueQuietly(const Work& work) noexcept {
    const UnderWay call;
    if (IsClosed()) return;
    const CurrentDevice device(index_);
    Defer(device.status() != cudaSuccess ? device.status() : work());
    Defer(stream().Throttle());
  }

  int index_;
  std::mutex mutex_;  // For the resources, other than the stream. The buffer pool's lock is taken inside it.
  Resources resources_;
  std::set<Kernel> kernels_run_;
  Owned<cudaMemPool_t, cudaMemPoolDestroy> pool_;
};

}  // namespace

Device& OpenDevice(int index) {
  const Using device(index);
  auto opened = std::make_unique<CudaDevice>(index);
  CloseAtExit();
  return *opened.release();
}

void WatchForFork() {
  static const int status = pthread_atfork(nullptr, nullptr, [] { standing = Standing::kForked; });
  if (status != 0) throw std::bad_alloc();
}

}  // namespace tn::cuda
