// The formats of pictures, and what their decoders share. Every decoder throws kBadFile for bytes that do not hold the
// whole picture, and none prints.
#pragma once

#include "core/formats/images/image.h"
#include "kernels/base/error.h"

namespace tn {

// A picture as its file stores it.
struct StoredImage {
  Image image;
  int orientation = 1;  // As in EXIF and TIFF. Any number but 2 to 8 means upright.
};

// A colour JPEG stores its grey as a plane of its own, which `wants_grey` asks for.
StoredImage DecodeJpeg(std::string_view bytes, bool wants_grey);
StoredImage DecodePng(std::string_view bytes);
StoredImage DecodeBmp(std::string_view bytes);
StoredImage DecodeTiff(std::string_view bytes);
StoredImage DecodeWebp(std::string_view bytes);

std::string EncodeJpeg(const Image& image, int quality);
std::string EncodePng(const Image& image);

// What the EXIF block of a JPEG, PNG or WebP file says. A block that cannot be parsed says nothing, which is 1.
int ExifOrientation(std::string_view exif);

// The light that one ink and black let through. Both are given as 255 for no ink.
inline uint8_t UnderInk(int ink, int black) { return static_cast<uint8_t>((ink * black + 127) / 255); }

// Samples of 16 bits keep their high byte. This throws where that would turn a picture, such as a mask of classes,
// into all zeros.
inline void RequireHighByte(uint32_t largest_sample) {
  if (largest_sample == 0 || largest_sample > UINT8_MAX) return;
  Fail(ErrorCode::kBadFile, {"the picture has 16-bit samples of at most ", largest_sample,
                             ", which would all be 0 as bytes; save it with 8 bits"});
}

}  // namespace tn
