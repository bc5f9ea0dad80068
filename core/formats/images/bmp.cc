// Windows bitmaps. conda-forge has a decoder of them only inside large toolkits.
#include <algorithm>
#include <array>
#include <bit>

#include "core/formats/images/decoders.h"

namespace tn {
namespace {

enum Compression : uint8_t { kPlain = 0, kRuns8 = 1, kRuns4 = 2, kMasks = 3, kMasksWithAlpha = 6 };

constexpr int64_t kFileHeader = 14;
constexpr int64_t kOldestHeader = 12;  // OS/2's, with 16-bit sizes and three bytes for each colour.
constexpr int64_t kUsualHeader = 40;

[[noreturn]] void Reject(std::initializer_list<Piece> cause) { Fail(ErrorCode::kBadFile, {"bad BMP: ", Text(cause)}); }

class BmpReader {
 public:
  explicit BmpReader(std::string_view bytes) : bytes_(bytes), start_(Number(10, 4)), header_(Number(kFileHeader, 4)) {
    if (header_ != kOldestHeader && header_ < kUsualHeader) Reject({"its header has ", header_, " bytes"});
    const bool is_oldest = header_ == kOldestHeader;
    const int64_t height = is_oldest ? int64_t{Number(20, 2)} : static_cast<int32_t>(Number(22, 4));
    const int64_t width = is_oldest ? int64_t{Number(18, 2)} : static_cast<int32_t>(Number(18, 4));
    is_top_down_ = height < 0;
    bits_ = static_cast<int>(Number(is_oldest ? 24 : 28, 2));
    compression_ = is_oldest ? uint32_t{kPlain} : Number(30, 4);
    if (!IsKnownEncoding()) Reject({"compression ", compression_, " with ", bits_, " bits a pixel is not supported"});
    if (bits_ <= 8) ReadPalette();
    const auto is_grey = [](const Colour& colour) { return colour[0] == colour[1] && colour[1] == colour[2]; };
    image_ = BlankImage(std::abs(height), width, bits_ <= 8 && std::ranges::all_of(palette_, is_grey) ? 1 : 3);
  }

  Image Read() && {
    if (compression_ == kRuns8 || compression_ == kRuns4) {
      ReadRuns();
    } else {
      ReadRows();
    }
    return std::move(image_);
  }

 private:
  using Colour = std::array<uint8_t, 3>;

  uint32_t Number(int64_t offset, int bytes) const {
    if (offset + bytes > std::ssize(bytes_)) Reject({"it is truncated"});
    uint32_t value = 0;
    for (int at = bytes - 1; at >= 0; --at) value = value << 8 | static_cast<uint8_t>(bytes_[offset + at]);
    return value;
  }

  // Item `index` of those that are packed from `offset` on, with the first in the high bits of a byte.
  uint32_t Packed(int64_t offset, int64_t index) const {
    const int64_t bit = index * bits_;
    return Number(offset + bit / 8, 1) >> (8 - bits_ - bit % 8) & ((1U << bits_) - 1);
  }

  bool IsKnownEncoding() const {
    if (compression_ == kRuns8) return bits_ == 8;
    if (compression_ == kRuns4) return bits_ == 4;
    if (compression_ == kMasks || compression_ == kMasksWithAlpha) return bits_ == 16 || bits_ == 32;
    return compression_ == kPlain && (bits_ == 24 || (bits_ <= 32 && std::has_single_bit<unsigned>(bits_)));
  }

  void ReadPalette() {
    const int64_t entry = header_ == kOldestHeader ? 3 : 4;
    const int64_t stated = header_ == kOldestHeader ? 0 : Number(46, 4);
    const int64_t first = kFileHeader + header_;
    const int64_t count = std::min({stated == 0 ? INT64_MAX : stated, int64_t{1} << bits_, (start_ - first) / entry});
    for (int64_t index = 0; index < count; ++index) {
      const uint32_t rgb = Number(first + index * entry, 3);
      palette_.push_back({static_cast<uint8_t>(rgb >> 16), static_cast<uint8_t>(rgb >> 8), static_cast<uint8_t>(rgb)});
    }
  }

  // Where red, green and blue stand in a pixel of more than 8 bits.
  std::array<uint32_t, 3> Masks() const {
    if (compression_ == kPlain)
      return bits_ == 16 ? std::array{0x7C00U, 0x3E0U, 0x1FU} : std::array{0xFF0000U, 0xFF00U, 0xFFU};
    constexpr int64_t kFirst = kFileHeader + kUsualHeader;
    const std::array masks{Number(kFirst, 4), Number(kFirst + 4, 4), Number(kFirst + 8, 4)};
    if (std::ranges::count(masks, 0U) > 0) Reject({"the mask of a colour is empty"});
    return masks;
  }

  // `line` counts the rows in the file's order.
  uint8_t* Pixel(int64_t line, int64_t column) {
    return image_.row(is_top_down_ ? line : image_.height - 1 - line) + column * image_.channels;
  }

  void Paint(int64_t line, int64_t column, uint32_t index) {
    if (index >= palette_.size()) Reject({"it uses colour ", index, " of a palette of ", palette_.size()});
    std::copy_n(palette_[index].begin(), image_.channels, Pixel(line, column));
  }

  void ReadRows() {
    if (start_ < kFileHeader + header_) Reject({"its pixels begin inside its header"});
    const int64_t stride = (image_.width * bits_ + 31) / 32 * 4;
    const std::array<uint32_t, 3> masks = Masks();
    for (int64_t line = 0; line < image_.height; ++line) {
      const int64_t offset = start_ + line * stride;
      for (int64_t column = 0; column < image_.width; ++column) {
        if (bits_ <= 8) {
          Paint(line, column, Packed(offset, column));
          continue;
        }
        const uint32_t pixel = Number(offset + column * (bits_ / 8), bits_ / 8);
        uint8_t* to = Pixel(line, column);
        for (const uint32_t mask : masks) {
          const int shift = std::countr_zero(mask);
          const uint64_t value = (pixel & mask) >> shift;
          *to++ = static_cast<uint8_t>(mask >> shift == UINT8_MAX ? value : value * UINT8_MAX / (mask >> shift));
        }
      }
    }
  }

  // Pairs of a count and a value. After a count of 0, the value is a command, or the number of plain pixels to follow.
  void ReadRuns() {
    enum Command : uint8_t { kEndOfRow, kEndOfPicture, kSkip };
    for (int64_t pixel = 0; pixel < image_.height * image_.width; ++pixel)
      Paint(pixel / image_.width, pixel % image_.width, 0);  // For those that are skipped.
    int64_t line = 0;
    int64_t column = 0;
    // Some programs encode a row's padding too.
    const auto put = [&](uint32_t index) {
      if (column >= (image_.width * bits_ + 31) / 32 * 32 / bits_) Reject({"a run leaves row ", line});
      if (column++ < image_.width) Paint(line, column - 1, index);
    };
    for (int64_t at = start_; line < image_.height && (line + 1 < image_.height || column < image_.width);) {
      const int64_t count = Number(at, 1);
      const int64_t value = Number(at + 1, 1);
      at += 2;
      if (count > 0) {
        for (int64_t item = 0; item < count; ++item) put(Packed(at - 1, item % (8 / bits_)));
      } else if (value == kEndOfRow) {
        ++line;
        column = 0;
      } else if (value == kEndOfPicture) {
        return;
      } else if (value == kSkip) {
        column += Number(at, 1);
        line += Number(at + 1, 1);
        at += 2;
      } else {
        for (int64_t item = 0; item < value; ++item) put(Packed(at, item));
        at += (value * bits_ + 15) / 16 * 2;
      }
    }
  }

  std::string_view bytes_;
  int64_t start_;   // Of the pixels.
  int64_t header_;  // Its size, which tells its version.
  bool is_top_down_;
  int bits_;
  uint32_t compression_;
  std::vector<Colour> palette_;
  Image image_{};
};

}  // namespace

StoredImage DecodeBmp(std::string_view bytes) { return {BmpReader(bytes).Read()}; }

}  // namespace tn
