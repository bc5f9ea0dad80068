#include <array>
#include <cstdio>
#include <memory>
#include <span>

#include "core/formats/images/decoders.h"

// clang-format off: each of these needs the one before it, and the first needs FILE.
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

namespace tn {
namespace {

constexpr int kMostScans = 500;  // Of a progressive JPEG, each of which costs a pass over the picture.
constexpr int kExifMarker = JPEG_APP0 + 1;

// Turns libjpeg's complaints into exceptions, which pass through its frames. Its objects own all that it allocates.
struct Complaints : jpeg_error_mgr {
  Complaints() : jpeg_error_mgr{} {
    jpeg_std_error(this);
    error_exit = Raise;
    emit_message = Judge;
  }

  [[noreturn]] static void Raise(j_common_ptr codec) {
    if (codec->err->msg_code == JERR_OUT_OF_MEMORY) throw std::bad_alloc();
    std::array<char, JMSG_LENGTH_MAX> text{};
    codec->err->format_message(codec, text.data());
    if (codec->is_decompressor == FALSE) Fail(ErrorCode::kInvalidArgument, {"cannot encode JPEG: ", text.data()});
    Fail(ErrorCode::kBadFile, {"bad JPEG: ", text.data()});
  }

  // Most warnings mean that libjpeg is about to make up part of the picture. Those named here do not.
  static void Judge(j_common_ptr codec, int level) {
    const int code = codec->err->msg_code;
    if (level >= 0 || code == JWRN_EXTRANEOUS_DATA || code == JWRN_JFIF_MAJOR || code == JWRN_NOT_SEQUENTIAL) return;
    if (code != JWRN_JPEG_EOF) Raise(codec);
    static_cast<Complaints*>(codec->err)->lacks_end_marker = true;
  }

  bool lacks_end_marker = false;
};

void LimitScans(j_common_ptr codec) {
  if (reinterpret_cast<j_decompress_ptr>(codec)->input_scan_number > kMostScans)
    Fail(ErrorCode::kBadFile, {"bad JPEG: it has more than ", kMostScans, " scans"});
}

int OrientationOf(const jpeg_decompress_struct& decoder) {
  for (jpeg_saved_marker_ptr marker = decoder.marker_list; marker != nullptr; marker = marker->next) {
    const std::string_view contents(reinterpret_cast<const char*>(marker->data), marker->data_length);
    if (contents.starts_with("Exif")) return ExifOrientation(contents);
  }
  return 1;
}

// libjpeg warns of a file that ends inside a scan, unless the scan is arithmetic, but not of one that ends between two.
bool HasAllScans(const jpeg_decompress_struct& decoder, bool lacks_end_marker) {
  if (lacks_end_marker && decoder.arith_code != FALSE) return false;
  for (int component = 0; component < decoder.num_components; ++component) {
    // A lossless JPEG has no tables. In any other, a component gets its table with its first scan.
    if (decoder.quant_tbl_ptrs[0] != nullptr && decoder.comp_info[component].quant_table == nullptr) return false;
    if (!lacks_end_marker || decoder.coef_bits == nullptr) continue;
    for (const int missing_bits : decoder.coef_bits[component]) {
      if (missing_bits != 0) return false;
    }
  }
  return true;
}

// Appends to a string.
struct Destination : jpeg_destination_mgr {
  static constexpr size_t kGrowth = 1 << 14;

  Destination() : jpeg_destination_mgr{} {
    init_destination = [](j_compress_ptr encoder) { Grow(encoder); };
    empty_output_buffer = Grow;
    term_destination = [](j_compress_ptr) {};
  }

  static boolean Grow(j_compress_ptr encoder) {
    auto& self = *static_cast<Destination*>(encoder->dest);
    self.bytes.resize(self.bytes.size() + kGrowth);
    self.next_output_byte = reinterpret_cast<JOCTET*>(self.bytes.data() + self.bytes.size() - kGrowth);
    self.free_in_buffer = kGrowth;
    return TRUE;
  }

  std::string bytes;
};

}  // namespace

StoredImage DecodeJpeg(std::string_view bytes, bool wants_grey) {
  Complaints complaints;
  jpeg_progress_mgr progress{.progress_monitor = LimitScans};
  jpeg_decompress_struct decoder{.err = &complaints};
  const std::unique_ptr<jpeg_decompress_struct, void (*)(j_decompress_ptr)> owner(&decoder, jpeg_destroy_decompress);
  jpeg_create_decompress(&decoder);
  decoder.progress = &progress;
  jpeg_mem_src(&decoder, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
  jpeg_save_markers(&decoder, kExifMarker, UINT16_MAX);
  jpeg_read_header(&decoder, TRUE);
  if (decoder.data_precision != 8)
    Fail(ErrorCode::kBadFile, {"a JPEG with samples of ", decoder.data_precision, " bits is not supported"});
  const bool has_inks = decoder.out_color_space == JCS_CMYK;
  if (decoder.out_color_space == JCS_UNKNOWN)
    Fail(ErrorCode::kBadFile, {"a JPEG with ", decoder.num_components, " components is not supported"});
  if (wants_grey && decoder.jpeg_color_space == JCS_YCbCr) decoder.out_color_space = JCS_GRAYSCALE;
  StoredImage stored{
      BlankImage(decoder.image_height, decoder.image_width, decoder.out_color_space == JCS_GRAYSCALE ? 1 : 3),
      OrientationOf(decoder)};
  Image& image = stored.image;

  jpeg_start_decompress(&decoder);
  std::vector<uint8_t> inks(has_inks ? 4 * image.width : 0);
  for (int64_t row = 0; row < image.height; ++row) {
    uint8_t* colours = image.row(row);
    JSAMPROW target = has_inks ? inks.data() : colours;
    jpeg_read_scanlines(&decoder, &target, 1);
    // Files follow Adobe in storing 255 for no ink.
    for (size_t at = 0; at < inks.size(); at += 4) {
      for (const uint8_t ink : std::span(inks).subspan(at, 3)) *colours++ = UnderInk(ink, inks[at + 3]);
    }
  }
  if (!HasAllScans(decoder, complaints.lacks_end_marker))
    Fail(ErrorCode::kBadFile, {"bad JPEG: it ends before its last scan"});
  return stored;
}

std::string EncodeJpeg(const Image& image, int quality) {
  TN_REQUIRE(quality >= 1 && quality <= 100, "the quality of a JPEG must be from 1 to 100, not ", quality);
  Complaints complaints;
  Destination destination;
  jpeg_compress_struct encoder{.err = &complaints};
  const std::unique_ptr<jpeg_compress_struct, void (*)(j_compress_ptr)> owner(&encoder, jpeg_destroy_compress);
  jpeg_create_compress(&encoder);
  encoder.dest = &destination;
  encoder.image_width = static_cast<JDIMENSION>(image.width);
  encoder.image_height = static_cast<JDIMENSION>(image.height);
  encoder.input_components = image.channels;
  encoder.in_color_space = image.channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
  jpeg_set_defaults(&encoder);
  jpeg_set_quality(&encoder, quality, TRUE);
  jpeg_start_compress(&encoder, TRUE);
  for (int64_t row = 0; row < image.height; ++row) {
    auto* source = const_cast<JSAMPROW>(image.row(row));  // libjpeg only reads it.
    jpeg_write_scanlines(&encoder, &source, 1);
  }
  jpeg_finish_compress(&encoder);
  return std::move(destination.bytes.erase(destination.bytes.size() - destination.free_in_buffer));
}

}  // namespace tn
