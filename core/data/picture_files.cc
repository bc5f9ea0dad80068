#include "core/data/picture_files.h"

#include <filesystem>

#include "core/data/class_folders.h"
#include "core/formats/mxnet/recordio.h"

namespace tn {
namespace {

class Records final : public PictureFiles {
 public:
  explicit Records(const SourceOptions& options) : records_(Input::FromFile(options.RequiredPath("path_imgrec"))) {
    records_.state().AwaitNextTick();
    const std::string index = options.Path("path_imgidx");
    offsets_ = index.empty() ? FindRecords(records_) : ReadRecordIndex(Input::FromFile(index));
    if (offsets_.empty())
      records_.Reject({index.empty() ? "it has no records" : Text({"its index '", index, "' is empty"})});
  }

  int64_t count() const override { return std::ssize(offsets_); }
  std::string NameOf(int64_t index) const override { return Text({"record ", index, " of ", records_.name()}); }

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

  void RequireUnchanged(std::span<const int64_t> /*indices*/) const override { records_.RequireUnchanged(); }

 private:
  Input records_;
  std::vector<int64_t> offsets_;
};

class Folders final : public PictureFiles {
 public:
  explicit Folders(const SourceOptions& options) {
    TN_REQUIRE(options.attrs.Int("label_width") == 1, "a folder gives each picture one label");
    float label = 0;
    for (ClassFolder& folder : ListClassFolders(options.RequiredPath("path_root"))) {
      for (ClassFolder::Picture& picture : folder.pictures) samples_.push_back({std::move(picture), label});
      ++label;
    }
    root_ = std::filesystem::absolute(options.Path("path_root"));  // The working folder may change.
    const auto change_time = [](const Sample& sample) { return sample.picture.state.status_changed_ns(); };
    std::ranges::max_element(samples_, {}, change_time)->picture.state.AwaitNextTick();
  }

  int64_t count() const override { return std::ssize(samples_); }
  std::string NameOf(int64_t index) const override { return "'" + PathOf(index) + "'"; }

  Image Read(int64_t index, int channels, std::vector<float>& labels) const override {
    const Input input = Open(index);
    const std::string bytes = input.ReadAt(0, input.size(), "the picture");
    labels[0] = samples_[index].label;
    try {
      return DecodeImage(bytes, channels);
    } catch (const Error& error) {
      input.Reject({error.what()});
    }
  }

  void Identify(int64_t index, Digest& digest) const override {
    const Input input = Open(index);
    digest.Add(Text({samples_[index].label, " ", input.size(), " "})).Add(input.ReadAt(0, input.size(), "the picture"));
  }

  void RequireUnchanged(std::span<const int64_t> indices) const override {
    for (const int64_t index : indices) Open(index);
  }

 private:
  struct Sample {
    ClassFolder::Picture picture;
    float label;
  };

  std::string PathOf(int64_t index) const { return root_ / samples_[index].picture.path; }

  Input Open(int64_t index) const {
    Input input = Input::FromFile(PathOf(index));
    if (input.state().WasWrittenSince(samples_[index].picture.state)) input.RejectAsChanged();
    return input;
  }

  std::filesystem::path root_;
  std::vector<Sample> samples_;
};

}  // namespace

std::unique_ptr<PictureFiles> PictureFiles::FromRecords(const SourceOptions& options) {
  return std::make_unique<Records>(options);
}
std::unique_ptr<PictureFiles> PictureFiles::FromFolders(const SourceOptions& options) {
  return std::make_unique<Folders>(options);
}

}  // namespace tn
