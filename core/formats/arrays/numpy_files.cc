#include "core/formats/arrays/numpy_files.h"

#include "core/autograd/invoke.h"
#include "core/io/output.h"
#include "core/io/zip.h"

namespace tn {
namespace {

constexpr int64_t kHeaderAlignment = 64;
constexpr std::pair<DType, std::string_view> kTypes[] = {
    {DType::kFloat32, "f4"}, {DType::kFloat64, "f8"}, {DType::kFloat16, "f2"}, {DType::kUint8, "u1"},
    {DType::kInt8, "i1"},    {DType::kInt32, "i4"},   {DType::kInt64, "i8"},   {DType::kBool, "b1"}};

// The header is the text of a Python dict. Returns it from the value of `key` on.
std::string_view ValueOf(const Input& input, std::string_view header, const char* key) {
  const size_t colon = header.find(':', header.find(key));
  const std::string_view value = colon == std::string_view::npos ? "" : Trim(header.substr(colon + 1));
  if (value.empty()) input.Reject({"its header has no ", key});
  return value;
}

Shape ShapeOf(const Input& input, std::string_view header) {
  const std::string_view value = ValueOf(input, header, "shape");
  try {
    TN_REQUIRE(value.starts_with('(') && value.find(')') != std::string_view::npos, "the shape is not a tuple");
    return ParseAttr({"shape", AttrType::kInts, nullptr, ""}, value.substr(0, value.find(')') + 1)).ints;
  } catch (const Error& error) {
    input.Reject({"its header is corrupt: ", error.what()});
  }
}

NDArray ReadMember(Input& input) {
  if (input.ReadText(kNpyMagic.size(), "the signature") != kNpyMagic) input.Reject({"it is not a NumPy array"});
  const uint8_t version = input.Read<std::array<uint8_t, 2>>("the version")[0];
  if (version < 1 || version > 3) input.Reject({"it has the unknown version ", version}, ErrorCode::kNotSupported);
  const std::string header = input.ReadText(
      version == 1 ? input.Read<uint16_t>("the header") : input.Read<uint32_t>("the header"), "the header");

  std::string_view rest = ValueOf(input, header, "descr");
  const char quote = rest.front();
  rest.remove_prefix(1);
  const std::string_view code = TakeField(rest, quote);  // A byte order, and then a type.
  const auto* type = std::find_if(std::begin(kTypes), std::end(kTypes), [&](auto t) {
    return code.size() == 3 && std::string_view("<>|=").find(code[0]) != std::string_view::npos &&
           code.ends_with(t.second);
  });
  if (type == std::end(kTypes)) {
    input.Reject({"its type, ", quote == '[' ? "a record" : code.substr(0, 16), ", is not supported"},
                 ErrorCode::kNotSupported);
  }
  ArraySpec spec{ShapeOf(input, header), type->first};
  const std::string_view order = ValueOf(input, header, "fortran_order");
  if (!order.starts_with("True") && !order.starts_with("False"))
    input.Reject({"its header is corrupt: fortran_order is neither True nor False"});
  const bool column_major = order.starts_with("True") && spec.shape.rank() > 1;
  if (column_major) std::reverse(spec.shape.begin(), spec.shape.end());
  const Variable array{
      input.ReadArray(spec, "the array", code.front() == '>' ? std::endian::big : std::endian::little)};
  if (input.remaining() > 0) {
    input.Reject(
        {input.remaining(), " bytes follow its array of ", spec,
         input.Has(kNpyMagic, input.position()) ? ", and begin another array; save several arrays as .npz" : ""});
  }
  return column_major ? InvokeExactly({}, "transpose", {&array}).data : array.data;
}

void WriteMember(Output& output, const NDArray& array) {
  const auto* type =
      std::find_if(std::begin(kTypes), std::end(kTypes), [&](auto t) { return t.first == array.dtype(); });
  if (type == std::end(kTypes))
    Fail(ErrorCode::kNotSupported, {"NumPy's files cannot hold ", array.dtype(), "; cast it, or use safetensors"});
  std::string header =
      Text({"{'descr': '<", type->second, "', 'fortran_order': False, 'shape': ", array.shape(), ", }"});
  const int64_t prefix = std::ssize(kNpyMagic) + 4;
  header.resize(CeilDiv(prefix + std::ssize(header) + 1, kHeaderAlignment) * kHeaderAlignment - prefix, ' ');
  header.back() = '\n';
  output.WriteText(kNpyMagic);
  output.Write<std::array<uint8_t, 2>>({1, 0});
  output.Write<uint16_t>(static_cast<uint16_t>(header.size()));
  output.WriteText(header);
  output.WriteArray(array);
}

std::string DefaultName(size_t index) { return Text({"arr_", index}); }

}  // namespace

NamedArrays ReadNpy(Input& input) { return {{ReadMember(input)}, {}}; }

void WriteNpy(Output& output, const NamedArrays& list) {
  TN_REQUIRE(list.arrays.size() == 1 && list.names.empty(), "a .npy file holds one array and no name; use .npz");
  WriteMember(output, list.arrays[0]);
}

NamedArrays ReadNpz(Input& input) {
  NamedArrays list;
  bool unnamed = true;
  ReadZip(input, [&](std::string_view name, Input& member) {
    list.arrays.push_back(ReadMember(member));
    if (name.ends_with(".npy")) name.remove_suffix(4);
    unnamed = unnamed && name == DefaultName(list.names.size());
    list.names.emplace_back(name);
  });
  if (unnamed) list.names.clear();
  return list;
}

void WriteNpz(Output& output, const NamedArrays& list) {
  std::vector<std::string> names;
  names.reserve(list.arrays.size());
  while (names.size() < list.arrays.size())
    names.push_back((list.names.empty() ? DefaultName(names.size()) : list.names[names.size()]) + ".npy");
  WriteZip(output, names, [&](size_t index) { WriteMember(output, list.arrays[index]); });
}

}  // namespace tn
