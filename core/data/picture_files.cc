#include "core/data/picture_files.h"

#include <filesystem>

#include "core/io/recordio.h"

namespace tn {
namespace {

namespace fs = std::filesystem;

class Records final : public PictureFiles {
 public:
  explicit Records(const SourceOptions& options) : records_(Input::FromFile(options.RequiredPath("path_imgrec"))) {
    const std::string index = options.Path("path_imgidx");
    offsets_ = index.empty() ? FindRecords(records_) : ReadRecordIndex(Input::FromFile(index));
  }

  int64_t count() const override { return std::ssize(offsets_); }

  Image Read(int64_t index, int channels, std::vector<float>& labels) const override {
    const std::string record = ReadRecordAt(records_, offsets_[index]);
    try {
      const ImageRecord unpacked = UnpackImage(record);
      TN_REQUIRE(unpacked.labels.size() == labels.size(), "it has ", unpacked.labels.size(),
                 " labels, but label_width is ", labels.size());
      labels = unpacked.labels;
      return DecodeImage(unpacked.picture, channels);
    } catch (const Error& error) {
      records_.Reject({"record ", index, ": ", error.what()});
    }
  }

  void Identify(int64_t index, Digest& digest) const override {
    const std::string record = ReadRecordAt(records_, offsets_[index]);
    digest.Add(Text({record.size(), " "})).Add(record);
  }

 private:
  Input records_;
  std::vector<int64_t> offsets_;
};

// Without hidden entries, such as those that file managers leave.
std::vector<std::string> Entries(const std::string& folder) {
  std::vector<std::string> paths;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    if (!entry->path().filename().native().starts_with('.')) paths.push_back(entry->path());
  }
  if (error) {
    Fail(error == std::errc::no_such_file_or_directory ? ErrorCode::kFileNotFound : ErrorCode::kIo,
         {"cannot list '", folder, "': ", error.message()});
  }
  std::sort(paths.begin(), paths.end());
  return paths;
}

class Folders final : public PictureFiles {
 public:
  explicit Folders(const SourceOptions& options) {
    TN_REQUIRE(options.attrs.Int("label_width") == 1, "a folder gives each picture one label");
    float label = 0;
    for (const std::string& folder : Entries(options.RequiredPath("path_root"))) {
      if (std::error_code error; !fs::is_directory(folder, error)) continue;
      for (const std::string& file : Entries(folder)) {
        const std::string name = LowerCase(file);
        if (name.ends_with(".jpg") || name.ends_with(".jpeg") || name.ends_with(".png"))
          files_.emplace_back(file, label);
      }
      ++label;
    }
  }

  int64_t count() const override { return std::ssize(files_); }

  Image Read(int64_t index, int channels, std::vector<float>& labels) const override {
    const Input input = Input::FromFile(files_[index].first);
    const std::string bytes = input.ReadAt(0, input.size(), "the picture");
    labels[0] = files_[index].second;
    try {
      return DecodeImage(bytes, channels);
    } catch (const Error& error) {
      input.Reject({error.what()});
    }
  }

  void Identify(int64_t index, Digest& digest) const override {
    const Input input = Input::FromFile(files_[index].first);
    digest.Add(Text({files_[index].second, " ", input.size(), " "})).Add(input.ReadAt(0, input.size(), "the picture"));
  }

 private:
  std::vector<std::pair<std::string, float>> files_;
};

}  // namespace

std::unique_ptr<PictureFiles> PictureFiles::FromRecords(const SourceOptions& options) {
  return std::make_unique<Records>(options);
}
std::unique_ptr<PictureFiles> PictureFiles::FromFolders(const SourceOptions& options) {
  return std::make_unique<Folders>(options);
}

}  // namespace tn
