#include "core/io/zip.h"

#include <zlib.h>

#include "core/io/inflate.h"
#include "core/io/output.h"

namespace tn {
namespace {

constexpr uint32_t kUse64 = 0xFFFFFFFF;  // The real value is in a zip64 record.
constexpr uint16_t kZip64Version = 45;
constexpr uint16_t kZip64Extra = 1;
constexpr uint16_t kEncrypted = 1;
constexpr uint16_t kSizesFollow = 1 << 3;
constexpr uint16_t kUtf8Names = 1 << 11;
constexpr uint16_t kStored = 0;
constexpr uint16_t kDeflated = 8;

// The records, as they stand in a file.
#pragma pack(push, 1)
struct Member {
  uint16_t version = kZip64Version;
  uint16_t flags = kSizesFollow | kUtf8Names;
  uint16_t method = kStored;
  uint32_t time = 0x21 << 16;  // The earliest date, so that equal arrays give equal files.
  uint32_t checksum = 0;
  uint32_t compressed = kUse64;
  uint32_t size = kUse64;
  uint16_t name_length = 0;
  uint16_t extra_length = 0;
};
struct LocalHeader {
  uint32_t signature = 0x04034B50;
  Member member;
};
struct Descriptor {
  uint32_t signature = 0x08074B50;
  uint32_t checksum;
  int64_t compressed;
  int64_t size;
};
struct DirectoryEntry {
  uint32_t signature = 0x02014B50;
  uint16_t made_by = kZip64Version;
  Member member;
  uint16_t comment_length = 0;
  uint16_t disk = 0;
  uint16_t internal_attributes = 0;
  uint32_t external_attributes = 0;
  uint32_t offset = kUse64;
};
struct End64 {
  uint32_t signature = 0x06064B50;
  int64_t bytes_that_follow = 44;
  uint16_t made_by = kZip64Version;
  uint16_t version = kZip64Version;
  uint64_t disks = 0;
  int64_t count_on_disk;
  int64_t count;
  int64_t directory_size;
  int64_t directory_offset;
};
struct End64Locator {
  uint32_t signature = 0x07064B50;
  uint32_t disk = 0;
  int64_t offset;
  uint32_t disks = 1;
};
struct End {
  uint32_t signature = 0x06054B50;
  uint32_t disks = 0;
  uint16_t count_on_disk = 0;
  uint16_t count = 0;
  uint32_t directory_size = 0;
  uint32_t directory_offset = 0;
  uint16_t comment_length = 0;
};
#pragma pack(pop)

struct Entry {
  std::string name;
  Member member;
  int64_t size;
  int64_t compressed;
  int64_t offset;
};

template <class Record>
Record ReadRecord(Input& input, int64_t offset) {
  input.Seek(offset);
  const auto record = input.Read<Record>("a zip record");
  if (record.signature != Record().signature)
    input.Reject({"it is corrupt: there is no zip record at offset ", offset});
  return record;
}

struct Directory {
  int64_t count;
  int64_t offset;
  int64_t end;  // Where the records that follow it stand.
};

Directory FindDirectory(Input& input) {
  const int64_t from = std::max<int64_t>(0, input.size() - int64_t{sizeof(End)} - UINT16_MAX);  // A comment may follow.
  input.Seek(from);
  const size_t found = input.ReadText(input.remaining(), "its end").rfind("PK\5\6");
  if (found == std::string::npos) input.Reject({"it is truncated: the zip directory is missing"});
  const int64_t end_at = from + static_cast<int64_t>(found);
  const auto end = ReadRecord<End>(input, end_at);
  if (input.remaining() != end.comment_length)
    input.Reject({"it is truncated or corrupt: ", input.remaining(), " bytes follow the zip directory, not ",
                  int64_t{end.comment_length}});
  const int64_t locator_at = end_at - int64_t{sizeof(End64Locator)};
  if (locator_at < 0 || !input.Has("PK\6\7", locator_at)) return {end.count, end.directory_offset, end_at};
  const auto end64 = ReadRecord<End64>(input, ReadRecord<End64Locator>(input, locator_at).offset);
  return {end64.count, end64.directory_offset, locator_at - int64_t{sizeof(End64)}};
}

Entry ReadEntry(Input& input) {
  const auto record = ReadRecord<DirectoryEntry>(input, input.position());
  Entry entry{input.ReadText(record.member.name_length, "a name"), record.member, record.member.size,
              record.member.compressed, record.offset};
  const int64_t extras_end = input.position() + record.member.extra_length;
  while (input.position() + 4 <= extras_end) {
    const auto [kind, length] = input.Read<std::array<uint16_t, 2>>("a zip record");
    const int64_t next = input.position() + length;
    for (int64_t* field : {&entry.size, &entry.compressed, &entry.offset}) {
      if (kind == kZip64Extra && *field == kUse64) *field = input.Read<int64_t>("a zip record");
    }
    input.Seek(next);
  }
  input.Seek(extras_end + record.comment_length);
  return entry;
}

std::vector<std::byte> ReadContents(Input& input, const Entry& entry) {
  if ((entry.member.flags & kEncrypted) != 0 || (entry.member.method != kStored && entry.member.method != kDeflated)) {
    input.Reject({"'", entry.name, "' is encrypted, or compressed by a method other than deflate"},
                 ErrorCode::kNotSupported);
  }
  const Member local = ReadRecord<LocalHeader>(input, entry.offset).member;
  // No checksum covers a name, but it is stored twice.
  if (input.ReadText(local.name_length, "a name") != entry.name)
    input.Reject({"it is corrupt: '", entry.name, "' has another name at offset ", entry.offset});
  input.Seek(input.position() + local.extra_length);
  std::vector<std::byte> bytes(entry.compressed);
  input.Read(bytes.data(), entry.compressed, entry.name);
  if (entry.member.method == kDeflated) {
    Input deflated = Input::FromBytes(bytes, input.name());
    bytes = Inflate(deflated, Framing::kRaw, entry.size);
  }
  if (std::ssize(bytes) != entry.size ||
      crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()) != entry.member.checksum) {
    input.Reject({"'", entry.name, "' is corrupt: its size or checksum is wrong"});
  }
  return bytes;
}

void WriteNameAndSizes(Output& output, const std::string& name, std::initializer_list<int64_t> sizes) {
  output.WriteText(name);
  output.Write<std::array<uint16_t, 2>>({kZip64Extra, static_cast<uint16_t>(8 * sizes.size())});
  for (const int64_t size : sizes) output.Write<int64_t>(size);
}

}  // namespace

void ReadZip(Input& input, FunctionRef<void(std::string_view, Input&)> visit) {
  const Directory directory = FindDirectory(input);
  int64_t next_entry = directory.offset;
  int64_t unclaimed = input.size();  // Members that overlap could otherwise ask for far more than the file holds.
  if (directory.count < 0) input.Reject({"it is corrupt: it claims ", directory.count, " members"});
  for (int64_t index = 0; index < directory.count; ++index) {
    input.Seek(next_entry);
    const Entry entry = ReadEntry(input);
    next_entry = input.position();
    if (entry.compressed < 0 || entry.compressed > unclaimed)
      input.Reject({"it is truncated or corrupt: '", entry.name, "' does not fit"});
    unclaimed -= entry.compressed;
    const std::vector<std::byte> contents = ReadContents(input, entry);
    Input member = Input::FromBytes(contents, Text({"'", entry.name, "' in ", input.name()}));
    visit(entry.name, member);
  }
  if (next_entry != directory.end) {
    input.Reject({"it is corrupt: ", directory.end - next_entry, " bytes follow the ", directory.count,
                  " members that its directory claims"});
  }
}

void WriteZip(Output& output, const std::vector<std::string>& names, FunctionRef<void(size_t)> write_member) {
  std::vector<Entry> entries;
  for (const std::string& name : names) {
    TN_REQUIRE(name.size() <= UINT16_MAX, "a name of ", name.size(), " bytes is too long for a zip file");
    Entry entry{
        name, {.name_length = static_cast<uint16_t>(name.size()), .extra_length = 4 + 2 * 8}, 0, 0, output.position()};
    output.Write<LocalHeader>({.member = entry.member});
    WriteNameAndSizes(output, name, {0, 0});
    const int64_t start = output.position();
    entry.member.checksum = output.ChecksumOf([&] { write_member(entries.size()); });
    entry.size = output.position() - start;
    output.Write<Descriptor>({.checksum = entry.member.checksum, .compressed = entry.size, .size = entry.size});
    entries.push_back(std::move(entry));
  }
  const int64_t directory = output.position();
  for (Entry& entry : entries) {
    entry.member.extra_length = 4 + 3 * 8;
    output.Write<DirectoryEntry>({.member = entry.member});
    WriteNameAndSizes(output, entry.name, {entry.size, entry.size, entry.offset});
  }
  if (entries.empty()) return output.Write<End>({});  // NumPy knows an empty archive only in this form.
  const int64_t end = output.position();
  const int64_t count = std::ssize(entries);
  output.Write<End64>(
      {.count_on_disk = count, .count = count, .directory_size = end - directory, .directory_offset = directory});
  output.Write<End64Locator>({.offset = end});
  output.Write<End>(
      {.count_on_disk = UINT16_MAX, .count = UINT16_MAX, .directory_size = kUse64, .directory_offset = kUse64});
}

}  // namespace tn
