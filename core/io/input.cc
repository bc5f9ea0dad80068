#include "core/io/input.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <system_error>
#include <vector>

#include "core/engine/interruption.h"

namespace tn {
namespace {

constexpr int64_t kWindowBytes = 4096;

}  // namespace

void FailWithErrno(int number, const char* action, const std::string& path) {
  Fail(number == ENOENT ? ErrorCode::kFileNotFound : ErrorCode::kIo,
       {"cannot ", action, " '", path, "': ", std::generic_category().message(number)});
}

Input Input::FromFile(const std::string& path) {
  Input input;
  input.name_ = "'" + path + "'";
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) FailWithErrno(errno, "open", path);
  // Checked before opening, which would block on a pipe.
  if (!S_ISREG(status.st_mode))
    input.Reject({S_ISDIR(status.st_mode) ? "it is a folder" : "it is not a regular file"}, ErrorCode::kIo);
  input.file_.reset(std::fopen(path.c_str(), "rbe"));
  if (!input.file_ || fstat(fileno(input.file_.get()), &status) != 0) FailWithErrno(errno, "open", path);
  input.path_ = path;
  input.state_ = FileState(status);
  input.size_ = status.st_size;
  return input;
}

Input Input::FromBytes(std::span<const std::byte> bytes, std::string name) {
  Input input;
  input.name_ = std::move(name);
  input.bytes_ = bytes.data();
  input.size_ = std::ssize(bytes);
  return input;
}

void Input::Reject(std::initializer_list<Piece> cause, ErrorCode code) const {
  Fail(code, {"cannot load ", name_, ": ", Text(cause)});
}

void Input::RejectAsChanged() const { Reject({"it changed after it was opened; open it again"}); }

void Input::RequireUnchanged() const {
  if (!file_) return;
  struct stat status{};
  if (fstat(fileno(file_.get()), &status) != 0) Reject({std::generic_category().message(errno)}, ErrorCode::kIo);
  const FileState now(status);
  if (!now.WasWrittenSince(state_)) return;
  struct stat at_path{};
  const bool was_renamed = stat(path_.c_str(), &at_path) != 0 || at_path.st_ino != status.st_ino;
  if (now.WasWrittenSince(state_, was_renamed)) RejectAsChanged();
}

// A write sets the file's time before it changes any byte, so the check follows the read.
void Input::ReadFromFile(void* to, int64_t offset, int64_t bytes) const {
  for (int64_t done = 0; done < bytes;) {
    const int64_t got = pread(fileno(file_.get()), static_cast<char*>(to) + done, bytes - done, offset + done);
    if (got < 0 && errno == EINTR) continue;
    if (got < 0) Reject({std::generic_category().message(errno)}, ErrorCode::kIo);
    if (got == 0) RejectAsChanged();
    done += got;
  }
  RequireUnchanged();
}

void Input::Seek(int64_t position) {
  if (position < 0 || position > size_) Reject({"offset ", position, " is outside its ", size_, " bytes"});
  position_ = position;
}

void Input::Need(uint64_t bytes, Piece what) const {
  if (bytes <= static_cast<uint64_t>(remaining())) return;
  Reject({"it is truncated or corrupt: ", what, " needs ", std::to_string(bytes), " bytes at offset ", position_,
          ", but only ", remaining(), " remain"});
}

void Input::Read(void* to, int64_t bytes, Piece what) {
  Need(bytes, what);
  if (bytes == 0) return;
  CheckInterruption();
  if (!file_) {
    std::memcpy(to, bytes_ + position_, bytes);
  } else if (bytes >= kWindowBytes) {
    ReadFromFile(to, position_, bytes);
  } else {
    if (position_ < window_offset_ || position_ + bytes > window_offset_ + std::ssize(window_)) {
      window_ = ReadAt(position_, std::min(kWindowBytes, remaining()), what);
      window_offset_ = position_;
    }
    std::memcpy(to, window_.data() + (position_ - window_offset_), bytes);
  }
  position_ += bytes;
}

std::string Input::ReadText(uint64_t bytes, Piece what) {
  Need(bytes, what);
  std::string text(bytes, '\0');
  Read(text.data(), std::ssize(text), what);
  return text;
}

std::string Input::ReadAt(int64_t offset, int64_t bytes, Piece what) const {
  if (offset < 0 || bytes < 0 || offset > size_ || bytes > size_ - offset)
    Reject({"it is truncated or corrupt: ", what, " needs ", bytes, " bytes at offset ", offset, " of ", size_});
  if (bytes == 0) return {};
  CheckInterruption();
  if (!file_) return {reinterpret_cast<const char*>(bytes_ + offset), static_cast<size_t>(bytes)};
  std::string text(bytes, '\0');
  ReadFromFile(text.data(), offset, bytes);
  return text;
}

bool Input::Has(std::string_view magic, int64_t offset) {
  if (size_ - offset < std::ssize(magic)) return false;
  const int64_t before = position_;
  Seek(offset);
  const bool found = ReadText(magic.size(), "its signature") == magic;
  Seek(before);
  return found;
}

void Input::CheckSpec(const ArraySpec& spec, Piece what) const {
  try {
    Validate(spec);
  } catch (const Error& error) {
    Reject({what, " is corrupt: ", error.what()});
  }
}

NDArray Input::ReadArray(const ArraySpec& spec, Piece what, std::endian order) {
  CheckSpec(spec, what);
  Need(spec.bytes(), what);
  NDArray array = NDArray::Allocate(spec, {}, "a file");
  std::vector<std::byte> buffer(std::min(spec.bytes(), kTransferBytes));
  ForEachPiece(array, [&](const NDArray& piece) {
    Read(buffer.data(), piece.spec().bytes(), what);
    const int64_t width = SizeOf(spec.dtype);
    for (int64_t at = 0; order == std::endian::big && width > 1 && at < piece.spec().bytes(); at += width) {
      std::reverse(buffer.begin() + at, buffer.begin() + at + width);
    }
    piece.CopyFromHost(buffer.data());
  });
  return array;
}

}  // namespace tn
