#include "core/data/class_folders.h"

#include <filesystem>

#include "core/engine/interruption.h"
#include "core/formats/images/image.h"
#include "core/io/input.h"

namespace tn {
namespace {

namespace fs = std::filesystem;

// All in lower case, and separated by bars.
constexpr std::string_view kLeftoverNames =
    "__macosx|__pycache__|@eadir|@recycle|@recently-snapshot|#recycle|#snapshot|$recycle.bin|recycler|lost+found|"
    "system volume information|network trash folder|temporary items|paxheader|paxheaders|thumbs.db|ehthumbs.db|"
    "desktop.ini";
constexpr std::string_view kLeftoverEndings = "bak|old|orig|tmp|part|partial|crdownload|download|thm";
constexpr std::string_view kPictureEndings = "jpg|jpeg|jpe|jfif|png|bmp|tif|tiff|webp";
// A camera's raw file has the signature of a TIFF, whose first picture is only a preview.
constexpr std::string_view kOtherFormatEndings =
    "gif|heic|heif|avif|jxl|jp2|j2k|ppm|pgm|pbm|pnm|pam|tga|pcx|exr|hdr|psd|dcm|dng|cr2|cr3|nef|arw|orf|raf|rw2";

bool IsAmong(std::string_view word, std::string_view words) {
  while (!words.empty()) {
    if (TakeField(words, '|') == word) return true;
  }
  return false;
}

std::string EndingOf(std::string_view name) {
  const size_t dot = name.rfind('.');
  return dot == std::string_view::npos ? "" : LowerCase(name.substr(dot + 1));
}

// What archives, desktops and file servers leave behind.
bool IsLeftover(const std::string& name) {
  return name.starts_with('.') || name.starts_with("PaxHeaders.") || IsAmong(LowerCase(name), kLeftoverNames);
}

// A name settles it if it can. Downloads often have no ending, or a wrong one.
bool IsSample(const fs::path& path) {
  const std::string name = path.filename();
  const std::string ending = EndingOf(name);
  if (IsAmong(ending, kPictureEndings)) return true;
  if (name.ends_with('~') || IsAmong(ending, kLeftoverEndings)) return false;
  const Input input = Input::FromFile(path);
  const std::string start = input.ReadAt(0, std::min(input.size(), kImageSignatureBytes), "its signature");
  if (IsAmong(ending, kOtherFormatEndings) || start.starts_with("GIF87a") || start.starts_with("GIF89a"))
    input.Reject({"the picture is not JPEG, PNG, BMP, TIFF or WebP; convert it, or move it out of the class's folder"});
  return HasImageSignature(start);
}

std::vector<std::string> NamesIn(const fs::path& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    if (std::string name = entry->path().filename(); !IsLeftover(name)) names.push_back(std::move(name));
  }
  if (error) FailWithErrno(error.value(), "list", folder);
  std::ranges::sort(names);
  return names;
}

struct stat StatusOf(const fs::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) FailWithErrno(errno, "open", path);
  return status;
}

// `ancestors` are the folders that lead to `folder`, which is given from the root.
void AddPictures(const fs::path& root, const fs::path& folder, std::vector<struct stat> ancestors, ClassFolder& to) {
  const struct stat own = StatusOf(root / folder);
  for (const struct stat& ancestor : ancestors) {
    if (ancestor.st_dev == own.st_dev && ancestor.st_ino == own.st_ino)
      Fail(ErrorCode::kBadFile, {"'", (root / folder).native(), "' is a link to a folder that holds it"});
  }
  ancestors.push_back(own);
  for (const std::string& name : NamesIn(root / folder)) {
    CheckInterruption();
    const fs::path path = folder / name;
    const struct stat status = StatusOf(root / path);
    if (S_ISDIR(status.st_mode)) {
      AddPictures(root, path, ancestors, to);
    } else if (S_ISREG(status.st_mode) && IsSample(root / path)) {
      to.pictures.push_back({path, FileState(status)});
    }
  }
}

}  // namespace

std::vector<ClassFolder> ListClassFolders(const std::string& root) {
  std::vector<ClassFolder> classes;
  for (const std::string& name : NamesIn(root)) {
    if (!S_ISDIR(StatusOf(fs::path(root) / name).st_mode)) continue;
    classes.push_back({.name = name});
    AddPictures(root, name, {StatusOf(root)}, classes.back());
  }
  if (std::ranges::all_of(classes, [](const ClassFolder& each) { return each.pictures.empty(); }))
    Fail(ErrorCode::kBadFile, {"'", root, "' has no folder with pictures in it; each class needs a folder of its own"});
  return classes;
}

}  // namespace tn
