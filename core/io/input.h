#pragma once

#include <bit>
#include <cstdio>
#include <memory>
#include <span>
#include <string>

#include "core/io/file_state.h"
#include "core/ndarray/ndarray.h"
#include "kernels/base/error.h"

namespace tn {

static_assert(std::endian::native == std::endian::little, "the file formats are read and written in host byte order");

// Throws the error for errno `number`: "cannot ACTION 'PATH': REASON".
[[noreturn]] void FailWithErrno(int number, const char* action, const std::string& path);

// Bytes of a known size, from a file or from memory. Every read is checked against what remains before anything is
// allocated for it, and every error names the source. Bytes that were read after the file changed are never returned.
class Input {
 public:
  static Input FromFile(const std::string& path);
  // `bytes` must outlive the input.
  static Input FromBytes(std::span<const std::byte> bytes, std::string name = "the buffer");

  const std::string& name() const { return name_; }
  int64_t size() const { return size_; }
  // That of a file, when it was opened.
  const FileState& state() const { return state_; }
  int64_t position() const { return position_; }
  int64_t remaining() const { return size_ - position_; }
  void Seek(int64_t position);

  // `what` says, in an error, what was being read.
  void Need(uint64_t bytes, Piece what) const;
  void Read(void* to, int64_t bytes, Piece what);
  std::string ReadText(uint64_t bytes, Piece what);
  NDArray ReadArray(const ArraySpec& spec, Piece what, std::endian order = std::endian::little);
  template <class T>
  T Read(Piece what) {
    T value{};
    Read(&value, sizeof value, what);
    return value;
  }

  // Whether the bytes at `offset` are `magic`. The position stays.
  bool Has(std::string_view magic, int64_t offset = 0);

  // Does not use the position, so many threads may call it at once, also after a fork.
  std::string ReadAt(int64_t offset, int64_t bytes, Piece what) const;

  [[noreturn]] void Reject(std::initializer_list<Piece> cause, ErrorCode code = ErrorCode::kBadFile) const;
  void RequireUnchanged() const;
  [[noreturn]] void RejectAsChanged() const;
  // Rejects a shape that no array can have.
  void CheckSpec(const ArraySpec& spec, Piece what) const;

 private:
  struct Closer {
    void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
  };

  Input() = default;

  void ReadFromFile(void* to, int64_t offset, int64_t bytes) const;

  std::string name_;
  std::string path_;
  std::unique_ptr<std::FILE, Closer> file_;
  FileState state_;
  std::string window_;  // The file's bytes from window_offset_ on, which serve small reads.
  int64_t window_offset_ = 0;
  const std::byte* bytes_ = nullptr;
  int64_t size_ = 0;
  int64_t position_ = 0;
};

// Arrays move to and from files in pieces of this size, so neither needs a second copy of a large one.
inline constexpr int64_t kTransferBytes = 4 << 20;

// Calls visit(piece) for consecutive flat views of at most kTransferBytes.
template <class Visitor>
void ForEachPiece(const NDArray& array, const Visitor& visit) {
  const int64_t count = array.shape().elements();
  const int64_t step = kTransferBytes / SizeOf(array.dtype());
  for (int64_t first = 0; first < count; first += step) visit(array.View(first, {std::min(step, count - first)}));
}

}  // namespace tn
