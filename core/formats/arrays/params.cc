#include "core/formats/arrays/params.h"

#include "core/io/input.h"
#include "core/io/output.h"

namespace tn {
namespace {

constexpr uint64_t kListMagic = 0x112;
constexpr uint32_t kVersion1 = 0xF993FAC8;
constexpr uint32_t kVersion2 = 0xF993FAC9;
constexpr uint32_t kVersion3 = 0xF993FACA;  // Rank 0 is a scalar; before it, rank 0 was a placeholder.

// No value for a placeholder, whose record ends with its shape.
std::optional<Shape> ReadShape(Input& input, const std::string& what) {
  const auto version = input.Read<uint32_t>(what);
  const bool versioned = version >= kVersion1 && version <= kVersion3;  // Otherwise it is the rank itself.
  if (version == kVersion2 || version == kVersion3) {
    const auto storage = input.Read<int32_t>(what);
    if (storage == 1 || storage == 2)
      input.Reject({what, " is sparse, which is not supported"}, ErrorCode::kNotSupported);
    if (storage != 0 && storage != -1) input.Reject({what, " has the unknown storage type ", storage});
  }
  const int64_t rank = versioned ? input.Read<int32_t>(what) : int64_t{version};
  if (rank == (version == kVersion3 ? -1 : 0)) return std::nullopt;
  if (rank < 0 || rank > kMaxRank) input.Reject({what, " is corrupt: its rank is ", rank});
  Shape shape;
  while (shape.rank() < rank) shape.push_back(versioned ? input.Read<int64_t>(what) : input.Read<uint32_t>(what));
  if (version == kVersion3 && shape.Contains(-1)) return std::nullopt;
  return shape;
}

NDArray ReadRecord(Input& input, const std::string& what) {
  const std::optional<Shape> shape = ReadShape(input, what);
  if (!shape) return NDArray::Allocate({{0}}, {}, "a file");
  input.Read<int64_t>(what);  // The device that it was saved from.
  const auto number = input.Read<int32_t>(what);
  const std::optional<DType> dtype = DTypeNumbered(number);
  if (!dtype && number >= 8 && number <= 11) {
    constexpr const char* kNames[] = {"int16", "uint16", "uint32", "uint64"};
    input.Reject({what, " has the type ", kNames[number - 8], ", which is not supported"}, ErrorCode::kNotSupported);
  }
  if (!dtype) input.Reject({what, " has the unknown type ", number});
  return input.ReadArray({*shape, *dtype}, what);
}

// All that stands before the data.
std::string RecordHeader(const ArraySpec& spec, bool numpy_shapes) {
  std::string header;
  const auto add = [&](auto value) { header.append(reinterpret_cast<const char*>(&value), sizeof value); };
  add(numpy_shapes ? kVersion3 : kVersion2);
  add(int32_t{0});  // Dense.
  add(int32_t{spec.shape.rank()});
  for (const int64_t dimension : spec.shape) add(dimension);
  add(static_cast<int32_t>(DeviceType::kCpu));
  add(int32_t{0});
  add(static_cast<int32_t>(spec.dtype));
  return header;
}

bool IsScalar(const NDArray& array) { return array.shape().rank() == 0; }

// Zeros may follow, as they do in a buffer that was padded or terminated. Anything else would be data that is lost.
void RequireEnd(Input& input) {
  const int64_t end = input.position();
  while (input.remaining() > 0) {
    if (input.ReadText(std::min(input.remaining(), kTransferBytes), "its end").find_first_not_of('\0') !=
        std::string::npos)
      input.Reject({"it is corrupt: ", input.size() - end, " bytes follow its end at offset ", end});
  }
}

}  // namespace

std::string RecordOf(const NDArray& array) {
  std::string record = RecordHeader(array.spec(), IsScalar(array));
  const size_t start = record.size();
  record.resize(start + array.spec().bytes());
  array.CopyToHost(record.data() + start);
  return record;
}

NamedArrays ReadParams(Input& input) {
  if (input.Has("\xFA\x93\xF9", 1)) {  // A record of any of the versions.
    NamedArrays one{.arrays = {ReadRecord(input, "the array")}};
    RequireEnd(input);
    return one;
  }
  if (input.Read<uint64_t>("the header") != kListMagic)
    input.Reject({"it is not a file of arrays: its signature is unknown"});
  NamedArrays list{.stamp = input.Read<uint64_t>("the header")};
  const auto count = input.Read<uint64_t>("the header");
  if (count > static_cast<uint64_t>(input.remaining()) / sizeof(uint32_t)) {
    input.Reject(
        {"it is truncated or corrupt: ", input.remaining(), " bytes cannot hold ", std::to_string(count), " arrays"});
  }
  while (list.arrays.size() < count) list.arrays.push_back(ReadRecord(input, Text({"array ", list.arrays.size()})));
  const auto names = input.Read<uint64_t>("the number of names");
  if (names != 0 && names != count) input.Reject({"it has ", count, " arrays but ", std::to_string(names), " names"});
  while (list.names.size() < names) list.names.push_back(input.ReadText(input.Read<uint64_t>("a name"), "a name"));
  RequireEnd(input);
  return list;
}

uint64_t ReadStamp(Input& input) {
  input.Seek(0);
  if (input.size() < 2 * int64_t{sizeof(uint64_t)} || input.Read<uint64_t>("the header") != kListMagic) return 0;
  return input.Read<uint64_t>("the header");
}

void WriteParams(Output& output, const NamedArrays& list) {
  // MXNet reads only V3 in NumPy's mode and never otherwise, so it could read no file that mixed the two.
  const bool numpy_shapes = list.numpy_shapes || std::any_of(list.arrays.begin(), list.arrays.end(), IsScalar);
  output.Write<uint64_t>(kListMagic);
  output.Write<uint64_t>(list.stamp);
  output.Write<uint64_t>(list.arrays.size());
  for (const NDArray& array : list.arrays) {
    output.WriteText(RecordHeader(array.spec(), numpy_shapes));
    output.WriteArray(array);
  }
  output.Write<uint64_t>(list.names.size());
  for (const std::string& name : list.names) {
    output.Write<uint64_t>(name.size());
    output.WriteText(name);
  }
}

}  // namespace tn
