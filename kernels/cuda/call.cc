#include "kernels/cuda/call.h"

#include "kernels/cuda/resources.h"
#include "kernels/cuda/steps.h"

namespace tn::cuda {

Stream& Call::stream() const { return resources_.stream(); }
cublasHandle_t Call::blas() const { return resources_.blas(); }
cudnnHandle_t Call::dnn() const { return resources_.dnn(); }

const std::byte* Call::Read(int index, DType dtype) {
  const Operand& array = launch_.inputs[index];
  if (dtype == array.spec->dtype) return AddressOf(array);
  auto* converted = Scratch<std::byte>(array.spec->shape.elements() * SizeOf(dtype));
  ConvertArray(*this, AddressOf(array), array.spec->dtype, converted, dtype, array.spec->shape.elements());
  return converted;
}

std::byte* Call::Write(int index, DType dtype, InPlace in_place) {
  const Operand& array = launch_.outputs[index];
  if (dtype == array.spec->dtype && !OverlapsInput(array, in_place)) return AddressOf(array);
  results_.push_back({&array, Scratch<std::byte>(array.spec->shape.elements() * SizeOf(dtype)), dtype});
  return results_.back().data;
}

std::byte* Call::Update(int index, DType dtype) {
  auto* data = const_cast<std::byte*>(Read(index, dtype));
  results_.push_back({&launch_.inputs[index], data, dtype});
  return data;
}

void Call::Copy(const void* from, void* to, int64_t bytes) const {
  if (bytes == 0 || from == to) return;
  TN_CUDA(cudaMemcpyAsync, to, from, bytes, cudaMemcpyDeviceToDevice, stream());
  stream().Queued();
}

void Call::Clear(void* data, int64_t bytes) const {
  if (bytes == 0) return;
  TN_CUDA(cudaMemsetAsync, data, 0, bytes, stream());
  stream().Queued();
}

std::vector<std::byte> Call::DownloadValues(int index) {
  const DType dtype = ComputeType(input(index).dtype);
  return Download(Read(index, dtype), input(index).shape.elements() * SizeOf(dtype));
}

std::vector<int64_t> Call::DownloadIndices(int index, const WholeNumberReader& reader) {
  if (!IsFloating(input(index).dtype)) return DownloadInput<int64_t>(index);
  std::vector<int64_t> indices(input(index).shape.elements());
  reader.ReadFloats(DownloadValues(index).data(), std::ssize(indices), indices.data());
  return indices;
}

void Call::DownloadBytes(const void* from, void* to, int64_t bytes) const {
  resources_.staging().Download(from, to, bytes);
}
void Call::UploadBytes(const void* from, void* to, int64_t bytes) const {
  resources_.staging().Upload(from, to, bytes);
}

void Call::Finish() {
  for (const auto& [array, data, dtype] : results_)
    ConvertArray(*this, data, dtype, AddressOf(*array), array->spec->dtype, array->spec->shape.elements());
}

}  // namespace tn::cuda
