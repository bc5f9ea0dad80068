#include "kernels/cpu/runtime/layout.h"

#include "kernels/cpu/runtime/convert.h"
#include "kernels/cpu/runtime/strided.h"

namespace tn::cpu {
namespace {

int64_t ImageBytes(const Operand& array) {
  return array.block->layout.channels * array.block->layout.pixels * SizeOf(array.spec->dtype);
}

// Copies an array that is a small part of a channels-last image, one channel's pixels at a time.
const std::byte* GatherPlain(const Operand& array, ScratchSource& scratch) {
  const auto [channels, pixels] = array.block->layout;
  const int64_t size = SizeOf(array.spec->dtype);
  const int64_t count = array.spec->shape.elements();
  std::byte* plain = scratch.Allocate(count * size);
  for (int64_t done = 0; done < count;) {
    const int64_t position = array.byte_offset / size + done;
    const int64_t plane = position / pixels;
    const int64_t pixel = position % pixels;
    const int64_t run = std::min(pixels - pixel, count - done);
    const int64_t stored = (plane / channels * pixels + pixel) * channels + plane % channels;
    StridedCopy({run}, size, array.block->data + stored * size, {channels}, plain + done * size, {1});
    done += run;
  }
  return plain;
}

}  // namespace

bool IsStoredAs(const Operand& array, Layout layout) {
  if (array.block->layout != layout) return false;
  return layout.plain() || (array.byte_offset % ImageBytes(array) == 0 && array.spec->bytes() % ImageBytes(array) == 0);
}

void ToChannelsLast(const void* from, void* to, int64_t element_size, int64_t elements, Layout layout) {
  const int64_t images = elements / (layout.channels * layout.pixels);
  TransposeMatrices(from, to, element_size, images, layout.channels, layout.pixels);
}

void FromChannelsLast(const void* from, void* to, int64_t element_size, int64_t elements, Layout layout) {
  ToChannelsLast(from, to, element_size, elements, {layout.pixels, layout.channels});
}

const std::byte* ReadPlain(const Operand& array, ScratchSource& scratch) {
  if (array.block->layout.plain()) return AddressOf(array);
  const int64_t image = ImageBytes(array);
  // Otherwise, reading an image block by block would rearrange all of it for each block.
  if (array.spec->bytes() < image / 8) return GatherPlain(array, scratch);
  const int64_t begin = array.byte_offset / image * image;
  const int64_t bytes = CeilDiv(array.byte_offset + array.spec->bytes(), image) * image - begin;
  const int64_t element_size = SizeOf(array.spec->dtype);
  std::byte* images = scratch.Allocate(bytes);
  FromChannelsLast(array.block->data + begin, images, element_size, bytes / element_size, array.block->layout);
  return images + (array.byte_offset - begin);
}

void CopyPlain(const Operand& array, void* to, ScratchSource& scratch) {
  const Layout layout = array.block->layout;
  const DType dtype = array.spec->dtype;
  if (!layout.plain() && IsStoredAs(array, layout)) {
    FromChannelsLast(AddressOf(array), to, SizeOf(dtype), array.spec->shape.elements(), layout);
  } else {
    Convert(ReadPlain(array, scratch), dtype, to, dtype, array.spec->shape.elements());
  }
}

void MakeBlockPlain(const Operand& array, ScratchSource& scratch) {
  Block& block = *array.block;
  if (block.layout.plain()) return;
  const DType dtype = array.spec->dtype;
  const int64_t elements = block.bytes / SizeOf(dtype);
  std::byte* plain = scratch.Allocate(block.bytes);
  FromChannelsLast(block.data, plain, SizeOf(dtype), elements, block.layout);
  Convert(plain, dtype, block.data, dtype, elements);
  block.layout = {};
}

}  // namespace tn::cpu
