#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tn {

// Rows of pixels, each grey or red, green and blue.
struct Image {
  int64_t height;
  int64_t width;
  int channels;
  std::vector<uint8_t> values;

  uint8_t* row(int64_t index) { return values.data() + index * width * channels; }
  const uint8_t* row(int64_t index) const { return values.data() + index * width * channels; }
  uint8_t at(int64_t row_index, int64_t column, int channel) const {
    return row(row_index)[column * channels + channel];
  }
};

// Throws for a size that no picture has, or that is past the limit.
Image BlankImage(int64_t height, int64_t width, int channels);

// Whether a file that begins with these bytes is in a format that DecodeImage reads.
inline constexpr int64_t kImageSignatureBytes = 18;
bool HasImageSignature(std::string_view start);

// Decodes JPEG, PNG, BMP, TIFF or WebP into 1 or 3 channels, or with 0 into its own, and turns the picture upright.
// docs/data.md has the rules. Throws kBadFile, without a file's name.
Image DecodeImage(std::string_view bytes, int channels);

// `format` is "jpeg" or "png". Only the first has a quality.
std::string EncodeImage(const Image& image, std::string_view format, int quality);

}  // namespace tn
