#include "core/formats/arrays/idx.h"

#include "core/io/inflate.h"

namespace tn {
namespace {

constexpr uint8_t kInt16Code = 0x0B;
constexpr int64_t kLongestHeader = 4 + 4 * kMaxRank;

struct Header {
  ArraySpec spec;
  int64_t element_size;  // In the file.

  int64_t data_bytes() const { return spec.shape.elements() * element_size; }
};

Header ReadHeader(Input& input) {
  const auto magic = input.Read<std::array<uint8_t, 4>>("the header");
  constexpr std::pair<uint8_t, DType> kTypes[] = {{0x08, DType::kUint8},       {0x09, DType::kInt8},
                                                  {kInt16Code, DType::kInt32}, {0x0C, DType::kInt32},
                                                  {0x0D, DType::kFloat32},     {0x0E, DType::kFloat64}};
  const auto* type = std::find_if(std::begin(kTypes), std::end(kTypes), [&](auto t) { return t.first == magic[2]; });
  if (magic[0] != 0 || magic[1] != 0 || type == std::end(kTypes) || magic[3] == 0 || magic[3] > kMaxRank) {
    input.Reject({"it is not an IDX file: its signature is unknown"});
  }
  Header header{{{}, type->second}, type->first == kInt16Code ? 2 : SizeOf(type->second)};
  while (header.spec.shape.rank() < magic[3])
    header.spec.shape.push_back(__builtin_bswap32(input.Read<uint32_t>("the shape")));
  input.CheckSpec(header.spec, "the shape");
  return header;
}

NDArray ReadPlain(Input& input) {
  const Header header = ReadHeader(input);
  const std::string what = Text({"an array of shape ", header.spec.shape});
  input.Need(header.data_bytes(), what);
  if (input.remaining() > header.data_bytes()) input.Reject({"it goes on after ", what});
  if (header.element_size != 2) return input.ReadArray(header.spec, what, std::endian::big);
  std::vector<int32_t> widened(header.spec.shape.elements());
  for (int32_t& value : widened) value = static_cast<int16_t>(__builtin_bswap16(input.Read<uint16_t>(what)));
  return NDArray::FromHost(header.spec, {}, widened.data(), "a file");
}

}  // namespace

NDArray ReadIdx(Input& input) {
  if (!input.Has("\x1f\x8b")) return ReadPlain(input);
  // The header is inflated first, so that the rest can be held to the size that it states.
  std::vector<std::byte> bytes = Inflate(input, Framing::kGzip, kLongestHeader);
  Input start = Input::FromBytes(bytes, input.name());
  const int64_t data_bytes = ReadHeader(start).data_bytes();
  bytes = Inflate(input, Framing::kGzip, start.position() + data_bytes);
  Input plain = Input::FromBytes(bytes, input.name());
  return ReadPlain(plain);
}

}  // namespace tn
