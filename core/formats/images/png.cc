#include <png.h>

#include <cstdlib>
#include <cstring>

#include "core/formats/images/decoders.h"

namespace tn {
namespace {

// libpng's state. Its errors become exceptions, which pass through its frames.
class PngReader {
 public:
  explicit PngReader(std::string_view bytes)
      : rest_(bytes),
        png_(png_create_read_struct_2(PNG_LIBPNG_VER_STRING, this, Raise, Ignore, this, Allocate, nullptr)),
        info_(png_create_info_struct(png_)) {}
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }

  StoredImage Read() {
    if (info_ == nullptr) throw std::bad_alloc();
    png_set_read_fn(png_, this, Supply);
    // Gamma and colour profiles are skipped with the other optional chunks: the stored values are the picture.
    png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
    png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_AS_DEFAULT, reinterpret_cast<png_const_bytep>("eXIf"), 1);
    png_read_info(png_, info_);
    const int kind = png_get_color_type(png_, info_);
    Image image = BlankImage(png_get_image_height(png_, info_), png_get_image_width(png_, info_),
                             (kind & PNG_COLOR_MASK_COLOR) != 0 ? 3 : 1);
    png_set_strip_alpha(png_);
    if (kind == PNG_COLOR_TYPE_PALETTE) {
      ReadIndexed(image);
    } else if (png_get_bit_depth(png_, info_) == 16) {
      ReadDeep(image);
    } else {
      png_set_expand_gray_1_2_4_to_8(png_);
      ReadRows(image.values);
    }
    return {std::move(image), ReadOrientation()};
  }

 private:
  [[noreturn]] static void Raise(png_structp png, png_const_charp message) {
    if (static_cast<PngReader*>(png_get_error_ptr(png))->lacked_memory_) throw std::bad_alloc();
    Fail(ErrorCode::kBadFile, {"bad PNG: ", message});
  }

  // libpng warns only of what leaves the pixels whole.
  static void Ignore(png_structp /*png*/, png_const_charp /*message*/) {}

  static png_voidp Allocate(png_structp png, png_alloc_size_t bytes) {
    void* memory = std::malloc(bytes);
    if (memory == nullptr) static_cast<PngReader*>(png_get_mem_ptr(png))->lacked_memory_ = true;
    return memory;
  }

  static void Supply(png_structp png, png_bytep to, size_t bytes) {
    std::string_view& rest = static_cast<PngReader*>(png_get_io_ptr(png))->rest_;
    if (bytes > rest.size()) png_error(png, "it is truncated");
    std::memcpy(to, rest.data(), bytes);
    rest.remove_prefix(bytes);
  }

  void ReadRows(std::vector<uint8_t>& bytes) {
    const int passes = png_set_interlace_handling(png_);
    png_read_update_info(png_, info_);
    const size_t row_bytes = png_get_rowbytes(png_, info_);
    bytes.resize(row_bytes * png_get_image_height(png_, info_));
    for (int pass = 0; pass < passes; ++pass) {
      for (size_t start = 0; start < bytes.size(); start += row_bytes) png_read_row(png_, &bytes[start], nullptr);
    }
  }

  // libpng's own expansion would make black of an index that the palette lacks.
  void ReadIndexed(Image& image) {
    png_set_packing(png_);
    std::vector<uint8_t> indices;
    ReadRows(indices);
    png_colorp palette = nullptr;
    int count = 0;
    png_get_PLTE(png_, info_, &palette, &count);
    uint8_t* to = image.values.data();
    for (const uint8_t index : indices) {
      if (index >= count) Fail(ErrorCode::kBadFile, {"bad PNG: it uses colour ", index, " of a palette of ", count});
      for (const uint8_t value : {palette[index].red, palette[index].green, palette[index].blue}) *to++ = value;
    }
  }

  void ReadDeep(Image& image) {
    std::vector<uint8_t> pairs;
    ReadRows(pairs);
    uint32_t largest = 0;
    for (size_t at = 0; at < image.values.size(); ++at) {
      image.values[at] = pairs[2 * at];
      largest = std::max<uint32_t>(largest, pairs[2 * at] << 8 | pairs[2 * at + 1]);
    }
    RequireHighByte(largest);
  }

  // The EXIF block may stand before the pixels or after them.
  int ReadOrientation() {
    constexpr size_t kEndChunkBytes = 12;
    if (rest_.size() > kEndChunkBytes) png_read_end(png_, info_);
    if (lacked_memory_) throw std::bad_alloc();  // libpng would go on without the block.
    png_uint_32 size = 0;
    png_bytep exif = nullptr;
    png_get_eXIf_1(png_, info_, &size, &exif);
    return ExifOrientation({reinterpret_cast<const char*>(exif), size});
  }

  std::string_view rest_;
  bool lacked_memory_ = false;
  png_structp png_;
  png_infop info_;
};

}  // namespace

StoredImage DecodePng(std::string_view bytes) { return PngReader(bytes).Read(); }

std::string EncodePng(const Image& image) {
  png_image png{.version = PNG_IMAGE_VERSION,
                .width = static_cast<png_uint_32>(image.width),
                .height = static_cast<png_uint_32>(image.height),
                .format = image.channels == 1 ? PNG_FORMAT_GRAY : PNG_FORMAT_RGB};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(png);
  std::string bytes(size, '\0');
  const int succeeded = png_image_write_to_memory(&png, bytes.data(), &size, 0, image.values.data(), 0, nullptr);
  TN_REQUIRE(succeeded != 0, "cannot encode PNG: ", static_cast<const char*>(png.message));
  return bytes.erase(size);
}

}  // namespace tn
