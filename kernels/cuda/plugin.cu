#include <cstring>

#include "kernels/api/gpu_plugin.h"
#include "kernels/base/error.h"
#include "kernels/cuda/device.h"
#include "kernels/cuda/launch.h"

namespace tn::cuda {
namespace {

class CudaPlugin final : public GpuPlugin {
 public:
  bool is_test_device() const override { return kKernelsRunOnHost; }

  int CountDevices() override {
    WatchForFork();
    int count = 0;
    const cudaError_t status = cudaGetDeviceCount(&count);
    if (status == cudaSuccess && count > 0) return count;
    static_cast<void>(cudaGetLastError());
    if (status == cudaErrorInsufficientDriver || status == cudaErrorStubLibrary)
      Fail(ErrorCode::kNotSupported, {"the NVIDIA driver is missing, or older than CUDA 13 needs"});
    Fail(ErrorCode::kNotSupported, {"the driver finds no device that it can use (", cudaGetErrorString(status), ")"});
  }

  Device& Open(int index) override { return OpenDevice(index); }
};

constinit CudaPlugin plugin;

}  // namespace

}  // namespace tn::cuda

tn::GpuPlugin* TenureGpuPlugin(const char* sources) {
  return std::strcmp(sources, TENURE_SHARED_SOURCES) == 0 ? &tn::cuda::plugin : nullptr;
}
