#include <tiffio.h>

#include <algorithm>
#include <array>
#include <cstdarg>
#include <cstring>
#include <memory>

#include "core/formats/images/decoders.h"

namespace tn {
namespace {

constexpr int64_t kLargestBuffer = int64_t{1} << 30;  // The largest picture, with four samples of 16 bits.
constexpr int kMostPreviews = 16;

// Our copy of libtiff is private, so this silences nobody else. A file's own complaints go to TiffFile.
[[gnu::constructor]] void SilenceLibtiff() {
  TIFFSetErrorHandler(nullptr);
  TIFFSetWarningHandler(nullptr);
}

// A TIFF file in memory, and the first complaint about it.
class TiffFile {
 public:
  explicit TiffFile(std::string_view bytes) : bytes_(bytes) {
    const std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> options(TIFFOpenOptionsAlloc(),
                                                                               TIFFOpenOptionsFree);
    if (!options) throw std::bad_alloc();
    TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(), kLargestBuffer);
    TIFFOpenOptionsSetErrorHandlerExtR(options.get(), NoteError, this);
    TIFFOpenOptionsSetWarningHandlerExtR(options.get(), NoteWarning, this);
    const auto size = [](thandle_t file) -> toff_t { return static_cast<TiffFile*>(file)->bytes_.size(); };
    const auto write = [](thandle_t, void*, tmsize_t) -> tmsize_t { return -1; };
    const auto close = [](thandle_t) { return 0; };
    tiff_.reset(TIFFClientOpenExt("", "rm", this, Read, write, Seek, close, size, nullptr, nullptr, options.get()));
    if (!tiff_) Check(false);
    for (int skipped = 0; (Field<uint32_t>(TIFFTAG_SUBFILETYPE) & FILETYPE_REDUCEDIMAGE) != 0; ++skipped) {
      if (skipped == kMostPreviews || TIFFReadDirectory(get()) == 0)
        Fail(ErrorCode::kBadFile, {"the pages of the TIFF are only previews, as in a camera's raw file"});
    }
    complaint_ = {};  // A tag that libtiff could do without does not spoil the pixels.
  }
  TiffFile(const TiffFile&) = delete;
  TiffFile& operator=(const TiffFile&) = delete;
  ~TiffFile() = default;

  TIFF* get() const { return tiff_.get(); }

  // The tag's value, or else the standard's default, or else 0. T must be the type that libtiff gives it.
  template <class T>
  T Field(uint32_t tag) const {
    T value{};
    TIFFGetFieldDefaulted(get(), tag, &value);
    return value;
  }

  void Check(bool succeeded) const {
    if (succeeded && complaint_[0] == '\0') return;
    Fail(ErrorCode::kBadFile, {"bad TIFF: ", complaint_[0] == '\0' ? "it is truncated or corrupt" : complaint_.data()});
  }

 private:
  static tmsize_t Read(thandle_t handle, void* to, tmsize_t bytes) {
    auto& file = *static_cast<TiffFile*>(handle);
    if (file.position_ >= file.bytes_.size()) return 0;
    const size_t copied = file.bytes_.copy(static_cast<char*>(to), bytes, file.position_);
    file.position_ += copied;
    return static_cast<tmsize_t>(copied);
  }

  static toff_t Seek(thandle_t handle, toff_t offset, int origin) {
    auto& file = *static_cast<TiffFile*>(handle);
    if (origin != SEEK_SET) offset += origin == SEEK_END ? file.bytes_.size() : file.position_;
    return file.position_ = offset;
  }

  [[gnu::format(printf, 4, 0)]] static int NoteError(TIFF* /*tiff*/, void* handle, const char* /*module*/,
                                                     const char* format, va_list arguments) {
    auto& text = static_cast<TiffFile*>(handle)->complaint_;
    if (text[0] == '\0') static_cast<void>(std::vsnprintf(text.data(), text.size(), format, arguments));
    return 1;
  }

  // The JPEG and fax codecs only warn when they make up pixels.
  [[gnu::format(printf, 4, 0)]] static int NoteWarning(TIFF* tiff, void* handle, const char* module, const char* format,
                                                       va_list arguments) {
    const std::string_view source = module == nullptr ? "" : module;
    const bool loses_pixels = source == "JPEGLib" || source == "LibJpeg" || source.starts_with("Fax") ||
                              std::string_view(format).starts_with("Improper JPEG");
    return loses_pixels ? NoteError(tiff, handle, module, format, arguments) : 1;
  }

  std::string_view bytes_;
  toff_t position_ = 0;
  std::array<char, 256> complaint_{};
  std::unique_ptr<TIFF, void (*)(TIFF*)> tiff_{nullptr, TIFFClose};
};

// Reads grey, RGB, palette and CMYK samples as they are stored. libtiff's own conversion to RGBA would multiply colours
// by their alpha.
class SampleReader {
 public:
  SampleReader(const TiffFile& file, int photometric)
      : file_(file),
        photometric_(photometric),
        bits_(file.Field<uint16_t>(TIFFTAG_BITSPERSAMPLE)),
        stored_(file.Field<uint16_t>(TIFFTAG_SAMPLESPERPIXEL)),
        colours_(photometric == PHOTOMETRIC_SEPARATED ? 4 : (photometric == PHOTOMETRIC_RGB ? 3 : 1)),
        image_(BlankImage(file.Field<uint32_t>(TIFFTAG_IMAGELENGTH), file.Field<uint32_t>(TIFFTAG_IMAGEWIDTH),
                          colours_ == 1 && photometric != PHOTOMETRIC_PALETTE ? 1 : 3)) {
    const int format = file.Field<uint16_t>(TIFFTAG_SAMPLEFORMAT);
    if ((format != SAMPLEFORMAT_UINT && format != SAMPLEFORMAT_VOID) || bits_ < 1 || bits_ > 16) {
      Fail(ErrorCode::kBadFile, {"the TIFF has ", bits_, "-bit ", format == SAMPLEFORMAT_UINT ? "" : "signed or real ",
                                 "samples, which bytes cannot hold; save it with 8 or 16 unsigned bits"});
    }
    uint16_t extra_count = 0;
    const uint16_t* extras = nullptr;
    TIFFGetField(file.get(), TIFFTAG_EXTRASAMPLES, &extra_count, &extras);
    const int extra = extra_count > 0 && stored_ > colours_ ? extras[0] : EXTRASAMPLE_UNSPECIFIED;
    // Programs that write RGBA often leave the fourth sample unnamed.
    const int spare = extra != EXTRASAMPLE_UNSPECIFIED || photometric == PHOTOMETRIC_RGB ? 1 : 0;
    if (stored_ < colours_ || stored_ > colours_ + spare ||
        (colours_ == 4 && file.Field<uint16_t>(TIFFTAG_INKSET) != INKSET_CMYK))
      Fail(ErrorCode::kBadFile, {"the TIFF has ", stored_, " bands, which are not grey, RGB or CMYK with an alpha"});
    is_premultiplied_ = extra == EXTRASAMPLE_ASSOCALPHA;
    if (photometric == PHOTOMETRIC_PALETTE) ReadPalette();
  }

  // A strip is a tile that is as wide as the picture.
  Image Read() && {
    TIFF* tiff = file_.get();
    const bool is_tiled = TIFFIsTiled(tiff) != 0;
    const int64_t width = is_tiled ? file_.Field<uint32_t>(TIFFTAG_TILEWIDTH) : image_.width;
    const int64_t height = file_.Field<uint32_t>(is_tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP);
    const int64_t bytes = is_tiled ? TIFFTileSize(tiff) : TIFFStripSize(tiff);
    const bool is_planar = file_.Field<uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
    planes_.resize(is_planar ? stored_ : 1);
    row_bytes_ = (width * (is_planar ? 1 : stored_) * bits_ + 7) / 8;
    file_.Check(width > 0 && height > 0 && bytes > 0 && bytes <= kLargestBuffer / std::ssize(planes_));
    for (int64_t top = 0; top < image_.height; top += height) {
      const int64_t rows = std::min(height, image_.height - top);
      for (int64_t left = 0; left < image_.width; left += width) {
        for (size_t plane = 0; plane < planes_.size(); ++plane) {
          planes_[plane].resize(bytes);
          uint8_t* to = planes_[plane].data();
          const int64_t read = is_tiled
                                   ? TIFFReadEncodedTile(tiff, TIFFComputeTile(tiff, left, top, 0, plane), to, bytes)
                                   : TIFFReadEncodedStrip(tiff, TIFFComputeStrip(tiff, top, plane), to, bytes);
          file_.Check(read >= rows * row_bytes_);
        }
        for (int64_t row = 0; row < rows; ++row) {
          for (int64_t column = 0; column < std::min(width, image_.width - left); ++column)
            Convert(row, column, image_.row(top + row) + (left + column) * image_.channels);
        }
      }
    }
    if (bits_ == 16) RequireHighByte(largest_);
    return std::move(image_);
  }

 private:
  // The standard has entries of 16 bits, but some programs write 8.
  void ReadPalette() {
    file_.Check(TIFFGetField(file_.get(), TIFFTAG_COLORMAP, palette_.data(), &palette_[1], &palette_[2]) != 0);
    for (const uint16_t* entries : palette_) {
      if (*std::max_element(entries, entries + (1 << bits_)) > UINT8_MAX) palette_shift_ = 8;
    }
  }

  // Of a pixel of the current tile. libtiff has put samples of 16 bits in our byte order; others begin at the high bit.
  uint32_t Sample(int64_t row, int64_t column, int sample) const {
    const bool is_planar = planes_.size() > 1;
    const uint8_t* line = planes_[is_planar ? sample : 0].data() + row * row_bytes_;
    const int64_t index = is_planar ? column : column * stored_ + sample;
    if (bits_ == 8) return line[index];
    uint16_t value = 0;
    if (bits_ == 16) {
      std::memcpy(&value, line + 2 * index, sizeof value);
      return value;
    }
    for (int64_t bit = index * bits_; bit < (index + 1) * bits_; ++bit)
      value = static_cast<uint16_t>(value << 1 | (line[bit / 8] >> (7 - bit % 8) & 1));
    return value;
  }

  void Convert(int64_t row, int64_t column, uint8_t* to) {
    if (photometric_ == PHOTOMETRIC_PALETTE) {
      const uint32_t index = Sample(row, column, 0);
      for (const uint16_t* entries : palette_) *to++ = static_cast<uint8_t>(entries[index] >> palette_shift_);
      return;
    }
    const uint32_t most = (1U << bits_) - 1;
    const uint32_t alpha = is_premultiplied_ ? Sample(row, column, colours_) : most;
    const bool counts_ink = photometric_ == PHOTOMETRIC_MINISWHITE || photometric_ == PHOTOMETRIC_SEPARATED;
    std::array<uint8_t, 4> light{};
    for (int colour = 0; colour < colours_; ++colour) {
      uint32_t value = Sample(row, column, colour);
      if (alpha != most && alpha != 0) value = std::min(value * most / alpha, most);
      largest_ = std::max(largest_, value);
      if (counts_ink) value = most - value;
      light[colour] = static_cast<uint8_t>(bits_ >= 8 ? value >> (bits_ - 8) : value * UINT8_MAX / most);
    }
    for (int channel = 0; channel < image_.channels; ++channel)
      to[channel] = colours_ == 4 ? UnderInk(light[channel], light[3]) : light[channel];
  }

  const TiffFile& file_;
  int photometric_;
  int bits_;
  int stored_;   // The samples of a pixel.
  int colours_;  // Those of them that are not alpha.
  Image image_;
  bool is_premultiplied_ = false;
  std::array<const uint16_t*, 3> palette_{};
  int palette_shift_ = 0;
  std::vector<std::vector<uint8_t>> planes_;  // Of the current tile.
  int64_t row_bytes_ = 0;
  uint32_t largest_ = 0;
};

// For the colour spaces that libtiff converts, such as YCbCr and Lab. Asking for the file's own orientation keeps the
// rows as they are stored.
Image ReadConverted(const TiffFile& file, int orientation) {
  const auto height = file.Field<uint32_t>(TIFFTAG_IMAGELENGTH);
  const auto width = file.Field<uint32_t>(TIFFTAG_IMAGEWIDTH);
  Image image = BlankImage(height, width, 3);
  std::vector<uint32_t> pixels(image.height * image.width);
  file.Check(TIFFReadRGBAImageOriented(file.get(), width, height, pixels.data(), orientation, 1) != 0);
  uint8_t* to = image.values.data();
  for (const uint32_t pixel : pixels) {
    for (const uint32_t value : {TIFFGetR(pixel), TIFFGetG(pixel), TIFFGetB(pixel)})
      *to++ = static_cast<uint8_t>(value);
  }
  return image;
}

}  // namespace

StoredImage DecodeTiff(std::string_view bytes) {
  const TiffFile file(bytes);
  const int orientation = file.Field<uint16_t>(TIFFTAG_ORIENTATION);
  uint16_t photometric = 0;
  if (TIFFGetField(file.get(), TIFFTAG_PHOTOMETRIC, &photometric) == 0)
    Fail(ErrorCode::kBadFile, {"bad TIFF: it does not say what its samples mean"});
  const bool is_plain = photometric <= PHOTOMETRIC_PALETTE || photometric == PHOTOMETRIC_SEPARATED;
  return {is_plain ? SampleReader(file, photometric).Read() : ReadConverted(file, orientation), orientation};
}

}  // namespace tn
