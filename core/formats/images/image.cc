#include "core/formats/images/image.h"

#include <algorithm>

#include "core/formats/images/decoders.h"

namespace tn {
namespace {

using namespace std::string_view_literals;

constexpr int64_t kMostPixels = int64_t{1} << 27;

enum class Format : uint8_t { kUnknown, kJpeg, kPng, kBmp, kTiff, kWebp };

Format FormatOf(std::string_view bytes) {
  const auto has = [&](size_t offset, std::string_view mark) {
    return bytes.size() >= offset && bytes.substr(offset).starts_with(mark);
  };
  if (has(0, "\xFF\xD8")) return Format::kJpeg;
  if (has(0, "\x89PNG")) return Format::kPng;
  if (has(0, "BM") && has(15, "\0\0\0"sv)) return Format::kBmp;  // The high bytes of its header's size.
  if (has(0, "II*\0"sv) || has(0, "MM\0*"sv) || has(0, "II+\0"sv) || has(0, "MM\0+"sv)) return Format::kTiff;
  return has(0, "RIFF") && has(8, "WEBP") ? Format::kWebp : Format::kUnknown;
}

StoredImage DecodeStored(std::string_view bytes, bool wants_grey) {
  switch (FormatOf(bytes)) {
    case Format::kJpeg:
      return DecodeJpeg(bytes, wants_grey);
    case Format::kPng:
      return DecodePng(bytes);
    case Format::kBmp:
      return DecodeBmp(bytes);
    case Format::kTiff:
      return DecodeTiff(bytes);
    case Format::kWebp:
      return DecodeWebp(bytes);
    case Format::kUnknown:
      break;
  }
  Fail(ErrorCode::kBadFile, {"the picture is ", bytes.empty() ? "empty" : "not JPEG, PNG, BMP, TIFF or WebP"});
}

Image WithChannels(Image image, int channels) {
  if (channels == 0 || channels == image.channels) return image;
  Image result = BlankImage(image.height, image.width, channels);
  for (int64_t pixel = 0; pixel < image.height * image.width; ++pixel) {
    if (channels == 3) {
      std::fill_n(&result.values[3 * pixel], 3, image.values[pixel]);
    } else {
      const uint8_t* colour = &image.values[3 * pixel];
      result.values[pixel] = static_cast<uint8_t>((299 * colour[0] + 587 * colour[1] + 114 * colour[2] + 500) / 1000);
    }
  }
  return result;
}

// Orientations 5 to 8 store the picture's columns as rows. Either the stored rows or their pixels may run backwards.
Image Upright(Image image, int orientation) {
  if (orientation < 2 || orientation > 8) return image;
  const bool is_transposed = orientation >= 5;
  const bool reverses_rows = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const bool reverses_pixels = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
  Image result = is_transposed ? BlankImage(image.width, image.height, image.channels)
                               : BlankImage(image.height, image.width, image.channels);
  for (int64_t row = 0; row < image.height; ++row) {
    const uint8_t* from = image.row(reverses_rows ? image.height - 1 - row : row);
    for (int64_t column = 0; column < image.width; ++column) {
      uint8_t* to = result.row(is_transposed ? column : row) + (is_transposed ? row : column) * image.channels;
      std::copy_n(from + (reverses_pixels ? image.width - 1 - column : column) * image.channels, image.channels, to);
    }
  }
  return result;
}

}  // namespace

Image BlankImage(int64_t height, int64_t width, int channels) {
  if (height <= 0 || width <= 0 || height > kMostPixels / width) {
    Fail(ErrorCode::kBadFile,
         {"a picture cannot be ", height, " by ", width, " pixels: it must have from 1 to ", kMostPixels});
  }
  return {height, width, channels, std::vector<uint8_t>(height * width * channels)};
}

bool HasImageSignature(std::string_view start) { return FormatOf(start) != Format::kUnknown; }

Image DecodeImage(std::string_view bytes, int channels) {
  StoredImage stored = DecodeStored(bytes, channels == 1);
  return Upright(WithChannels(std::move(stored.image), channels), stored.orientation);
}

std::string EncodeImage(const Image& image, std::string_view format, int quality) {
  TN_REQUIRE(format == "jpeg" || format == "png", "the format must be jpeg or png, not '", format, "'");
  return format == "png" ? EncodePng(image) : EncodeJpeg(image, quality);
}

}  // namespace tn
