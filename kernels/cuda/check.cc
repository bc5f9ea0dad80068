#include "kernels/cuda/check.h"

#include <array>
#include <atomic>

#include "kernels/base/error.h"

namespace tn::cuda {
namespace {

constinit std::atomic<const char*> deferred = nullptr;  // The libraries' texts are static.

[[noreturn]] void FailIn(const char* function, bool is_out_of_memory, const char* status,
                         std::string_view detail = "") {
  Fail(is_out_of_memory ? ErrorCode::kOutOfMemory : ErrorCode::kInternal,
       {function, " failed: ", status, detail.empty() ? "" : "; ", detail});
}

// The runtime remembers a failure, and would report it again for the next launch.
const char* Acknowledge(cudaError_t status) {
  static_cast<void>(cudaGetLastError());
  return cudaGetErrorString(status);
}

}  // namespace

void Check(cudaError_t status, const char* function) {
  if (status != cudaSuccess) FailIn(function, status == cudaErrorMemoryAllocation, Acknowledge(status));
}

void Check(cublasStatus_t status, const char* function) {
  if (status != CUBLAS_STATUS_SUCCESS)
    FailIn(function, status == CUBLAS_STATUS_ALLOC_FAILED, cublasGetStatusString(status));
}

void Check(cudnnStatus_t status, const char* function) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  if (status == CUDNN_STATUS_NOT_SUPPORTED || status == CUDNN_STATUS_NOT_SUPPORTED_SHAPE) throw Declined();
  std::array<char, 512> detail{};
  cudnnGetLastErrorString(detail.data(), detail.size() - 1);
  FailIn(function,
         status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED ||
             status == CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED,
         cudnnGetErrorString(status), detail.data());
}

void Defer(cudaError_t status) noexcept {
  if (status != cudaSuccess) deferred = Acknowledge(status);
}

void Defer(cublasStatus_t status) noexcept {
  if (status != CUBLAS_STATUS_SUCCESS) deferred = cublasGetStatusString(status);
}

void Defer(cudnnStatus_t status) noexcept {
  if (status != CUDNN_STATUS_SUCCESS) deferred = cudnnGetErrorString(status);
}

void RaiseDeferred() {
  if (const char* status = deferred.exchange(nullptr)) FailIn("an earlier CUDA call", false, status);
}

}  // namespace tn::cuda
