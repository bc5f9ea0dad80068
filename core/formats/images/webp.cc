#include <webp/decode.h>
#include <webp/demux.h>

#include <algorithm>
#include <memory>

#include "core/formats/images/decoders.h"

namespace tn {
namespace {

[[noreturn]] void Reject(const char* cause) { Fail(ErrorCode::kBadFile, {"bad WebP: ", cause}); }

int OrientationOf(const WebPDemuxer* chunks) {
  WebPChunkIterator exif{};
  if (WebPDemuxGetChunk(chunks, "EXIF", 1, &exif) == 0) return 1;
  const int orientation = ExifOrientation({reinterpret_cast<const char*>(exif.chunk.bytes), exif.chunk.size});
  WebPDemuxReleaseChunkIterator(&exif);
  return orientation;
}

}  // namespace

// A still picture is an animation of one frame. The first frame of a longer one may cover only part of the canvas,
// whose rest is transparent black.
StoredImage DecodeWebp(std::string_view bytes) {
  const WebPData data{reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()};
  const std::unique_ptr<WebPDemuxer, void (*)(WebPDemuxer*)> chunks(WebPDemux(&data), WebPDemuxDelete);
  WebPIterator frame{};
  if (!chunks || WebPDemuxGetFrame(chunks.get(), 1, &frame) == 0) Reject("it is truncated, or its chunks are corrupt");
  const std::unique_ptr<WebPIterator, void (*)(WebPIterator*)> owner(&frame, WebPDemuxReleaseIterator);
  Image image = BlankImage(WebPDemuxGetI(chunks.get(), WEBP_FF_CANVAS_HEIGHT),
                           WebPDemuxGetI(chunks.get(), WEBP_FF_CANVAS_WIDTH), 3);
  if (frame.x_offset + frame.width > image.width || frame.y_offset + frame.height > image.height)
    Reject("its first frame lies outside its canvas");

  WebPDecoderConfig config{};
  if (WebPInitDecoderConfig(&config) == 0) Fail(ErrorCode::kInternal, {"libwebp does not match its headers"});
  config.output.colorspace = MODE_RGB;
  config.output.is_external_memory = 1;
  uint8_t* corner = image.row(frame.y_offset) + int64_t{3} * frame.x_offset;
  config.output.u.RGBA = {.rgba = corner,
                          .stride = static_cast<int>(3 * image.width),
                          .size = static_cast<size_t>(image.row(image.height) - corner)};
  const VP8StatusCode status = WebPDecode(frame.fragment.bytes, frame.fragment.size, &config);
  if (status == VP8_STATUS_OUT_OF_MEMORY) throw std::bad_alloc();
  if (status != VP8_STATUS_OK) Reject("its pixels are truncated or corrupt");
  return {std::move(image), OrientationOf(chunks.get())};
}

}  // namespace tn
