#include "core/formats/images/decoders.h"

namespace tn {

// The block is laid out as a TIFF file: a byte order, the offset of a directory, and there a count and the entries.
int ExifOrientation(std::string_view exif) {
  constexpr std::string_view kJpegPrefix("Exif\0\0", 6);  // Some programs write it in the other formats too.
  constexpr uint64_t kOrientationTag = 0x112;
  constexpr uint64_t kLongType = 4;
  constexpr uint64_t kEntryBytes = 12;
  if (exif.starts_with(kJpegPrefix)) exif.remove_prefix(kJpegPrefix.size());
  const bool is_big_endian = exif.starts_with("MM");
  if (!is_big_endian && !exif.starts_with("II")) return 1;
  const auto number = [&](uint64_t offset, uint64_t bytes) {
    uint64_t value = 0;
    for (uint64_t at = 0; at < bytes && offset + bytes <= exif.size(); ++at)
      value = value << 8 | static_cast<uint8_t>(exif[offset + (is_big_endian ? at : bytes - 1 - at)]);
    return value;
  };
  const uint64_t directory = number(4, 4);
  for (uint64_t index = 0; index < number(directory, 2); ++index) {
    const uint64_t entry = directory + 2 + index * kEntryBytes;
    if (number(entry, 2) == kOrientationTag)
      return static_cast<int>(number(entry + 8, number(entry + 2, 2) == kLongType ? 4 : 2));
  }
  return 1;
}

}  // namespace tn
