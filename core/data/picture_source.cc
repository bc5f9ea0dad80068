#include <unistd.h>

#include <cmath>

#include "core/data/picture_files.h"
#include "core/formats/arrays/array_list.h"
#include "core/io/input.h"
#include "kernels/cpu/nn/resample.h"
#include "kernels/cpu/runtime/convert.h"

namespace tn {
namespace {

constexpr int64_t kLongestSide = 1 << 16;

// Converts the values, and returns the first that the type does not hold. A floating type may round a value, but not
// to infinity, and with `keeps_integers` not a whole number.
std::optional<float> Store(const std::vector<float>& values, std::byte* to, DType dtype, bool keeps_integers) {
  cpu::ConvertRow(values.data(), DType::kFloat32, to, dtype, std::ssize(values));
  if (dtype == DType::kFloat32 || dtype == DType::kFloat64) return std::nullopt;
  std::vector<float> stored(values.size());
  cpu::ConvertRow(to, dtype, stored.data(), DType::kFloat32, std::ssize(values));
  const bool may_round = IsFloating(dtype);
  for (size_t at = 0; at < values.size(); ++at) {
    const float value = values[at];
    if (stored[at] == value) continue;
    if (!may_round || std::isinf(stored[at]) || (keeps_integers && std::trunc(value) == value)) return value;
  }
  return std::nullopt;
}

class PictureSource final : public Source {
 public:
  PictureSource(const SourceOptions& options, std::unique_ptr<PictureFiles> files)
      : Source(options), attrs_(options.attrs), files_(std::move(files)) {
    data_shape = options.SampleShape("data_shape");
    TN_REQUIRE(data_shape.rank() == 3 && (data_shape[0] == 1 || data_shape[0] == 3),
               "data_shape must be (1 or 3, height, width), not ", data_shape);
    for (const int64_t size : {attrs_.Int("resize"), attrs_.Int("pad"), data_shape[1], data_shape[2]})
      TN_REQUIRE(size <= kLongestSide, "a size of ", size, " pixels is too large");
    TN_REQUIRE(attrs_.Int("pad") >= 0, "pad cannot be negative");
    TN_REQUIRE(attrs_.Int("inter_method") >= 0 && attrs_.Int("inter_method") < std::ssize(kMethods),
               "inter_method must be from 0 to 4, not ", attrs_.Int("inter_method"));
    if (attrs_.Int("label_width") != 1) label_shape = {attrs_.Int("label_width")};
    TN_REQUIRE(attrs_.Int("label_width") > 0 && attrs_.Int("label_width") <= INT32_MAX, "label_width must be positive");
    for (int channel = 0; channel < data_shape[0]; ++channel) {
      for (const char* name : {kMeans.at(channel), kDeviations.at(channel), "scale"})
        TN_REQUIRE(std::isfinite(static_cast<float>(attrs_.Float(name))), name, " cannot be ", attrs_.Float(name));
      TN_REQUIRE(attrs_.Float(kDeviations.at(channel)) != 0, kDeviations.at(channel), " cannot be 0");
      TN_REQUIRE(options.Path("mean_img").empty() || attrs_.Float(kMeans.at(channel)) == 0, "give either mean_img or ",
                 kMeans.at(channel));
    }
    count = files_->count();
    PrepareMean(options.Path("mean_img"));
  }

  void Load(int64_t index, RandomStream random, std::byte* data, std::byte* label) const override {
    const auto draws = Philox(random, index);
    std::vector<float> labels;
    std::vector<float> values = Cut(Decode(index, labels), draws);
    const int64_t plane = data_shape[1] * data_shape[2];
    for (int channel = 0; channel < data_shape[0]; ++channel) {
      const auto factor = static_cast<float>(attrs_.Float("scale") / attrs_.Float(kDeviations.at(channel)));
      for (int64_t at = channel * plane; at < (channel + 1) * plane; ++at)
        values[at] = (values[at] - mean_[at]) * factor;
    }
    if (attrs_.Bool("mirror") || (attrs_.Bool("rand_mirror") && draws[2] % 2 == 1)) {
      for (auto row = values.begin(); row != values.end(); row += data_shape[2]) std::reverse(row, row + data_shape[2]);
    }
    if (const auto misfit = Store(values, data, dtype, false)) {
      Fail(ErrorCode::kInvalidArgument,
           {files_->NameOf(index), ": the value ", *misfit, " does not fit ", dtype, "; give another dtype"});
    }
    if (const auto misfit = Store(labels, label, label_dtype, true)) {
      Fail(ErrorCode::kInvalidArgument, {files_->NameOf(index), ": the label ", *misfit, " does not fit ", label_dtype,
                                         "; give a label_dtype such as float32"});
    }
  }

  void Identify(int64_t index, Digest& digest) const override { files_->Identify(index, digest); }
  void RequireUnchanged(std::span<const int64_t> indices) const override { files_->RequireUnchanged(indices); }

 private:
  static constexpr std::array kMethods = {"nearest", "linear", "cubic", "area", "lanczos"};
  static constexpr std::array kMeans = {"mean_r", "mean_g", "mean_b"};
  static constexpr std::array kDeviations = {"std_r", "std_g", "std_b"};

  Image Resize(const Image& image, int64_t height, int64_t width) const {
    Image result = BlankImage(height, width, image.channels);
    cpu::ByteResizer(kMethods.at(attrs_.Int("inter_method")), {image.height, image.width}, {height, width},
                     image.channels)
        .Resize(image.values.data(), result.values.data(), 0, height);
    return result;
  }

  // The picture, large enough to cut a sample from once it is padded.
  Image Decode(int64_t index, std::vector<float>& labels) const {
    labels.resize(label_shape.elements());
    Image image = files_->Read(index, static_cast<int>(data_shape[0]), labels);
    try {
      return Scale(std::move(image));
    } catch (const Error& error) {
      Fail(error.code(), {"cannot scale ", files_->NameOf(index), ": ", error.what()});
    }
  }

  Image Scale(Image image) const {
    if (const int64_t side = attrs_.Int("resize"), shorter = std::min(image.height, image.width); side > 0)
      image = Resize(image, image.height * side / shorter, image.width * side / shorter);
    const int64_t border = 2 * attrs_.Int("pad");
    if (const int64_t height = data_shape[1]; image.height + border < height)
      image = Resize(image, height, image.width * height / image.height);
    if (const int64_t width = data_shape[2]; image.width + border < width)
      image = Resize(image, image.height * width / image.width, width);
    return image;
  }

  // With the channels first.
  std::vector<float> Cut(const Image& image, const std::array<uint32_t, 4>& draws) const {
    const int64_t pad = attrs_.Int("pad");
    const auto start = [&](int64_t spare, uint32_t draw) {
      return (attrs_.Bool("rand_crop") ? draw % (spare + 2 * pad + 1) : (spare + 2 * pad) / 2) - pad;
    };
    const int64_t top = start(image.height - data_shape[1], draws[0]);
    const int64_t left = start(image.width - data_shape[2], draws[1]);
    const auto fill = static_cast<float>(attrs_.Int("fill_value"));
    std::vector<float> values;
    values.reserve(data_shape.elements());
    for (int channel = 0; channel < image.channels; ++channel) {
      for (int64_t row = top; row < top + data_shape[1]; ++row) {
        for (int64_t column = left; column < left + data_shape[2]; ++column) {
          const bool inside = row >= 0 && row < image.height && column >= 0 && column < image.width;
          values.push_back(inside ? static_cast<float>(image.at(row, column, channel)) : fill);
        }
      }
    }
    return values;
  }

  // As in MXNet, a mean image that does not exist yet is computed and saved.
  void PrepareMean(const std::string& path) {
    const ArraySpec spec{data_shape, DType::kFloat32};
    for (int channel = 0; channel < data_shape[0]; ++channel)
      mean_.insert(mean_.end(), data_shape[1] * data_shape[2], static_cast<float>(attrs_.Float(kMeans.at(channel))));
    if (path.empty()) return;
    if (access(path.c_str(), F_OK) == 0) {
      Input input = Input::FromFile(path);
      const NamedArrays list = LoadArrays(input);
      if (list.arrays.size() != 1 || list.arrays[0].spec() != spec) input.Reject({"it must hold one array of ", spec});
      return list.arrays[0].CopyToHost(mean_.data());
    }
    std::vector<double> sums(mean_.size());
    std::vector<float> labels;
    for (int64_t index = 0; index < count; ++index) {
      const std::vector<float> values = Cut(Decode(index, labels), Philox({}, index));
      for (size_t at = 0; at < sums.size(); ++at) sums[at] += values[at];
    }
    for (size_t at = 0; at < sums.size(); ++at) mean_[at] = static_cast<float>(sums[at] / static_cast<double>(count));
    SaveArrays(path, {.arrays = {NDArray::FromHost(spec, {}, mean_.data(), "a reader")}, .names = {"mean_img"}});
  }

  Attrs attrs_;
  std::unique_ptr<PictureFiles> files_;
  std::vector<float> mean_;
};

}  // namespace

SourceKind ImageRecordKind() {
  using enum AttrType;
  return {.name = "ImageRecordIter",
          .paths = "path_imgrec path_imgidx mean_img",
          .attrs = ReaderAttrs({{"batch_size", kInt, nullptr, ""},
                                {"shuffle", kBool, "False", ""},
                                {"data_shape", kInts, nullptr, ""},
                                {"label_width", kInt, "1", ""},
                                {"seed_aug", kInt, "None", ""},
                                {"resize", kInt, "-1", ""},
                                {"inter_method", kInt, "1", ""},
                                {"pad", kInt, "0", ""},
                                {"fill_value", kInt, "255", ""},
                                {"rand_crop", kBool, "False", ""},
                                {"mirror", kBool, "False", ""},
                                {"rand_mirror", kBool, "False", ""},
                                {"mean_r", kFloat, "0", ""},
                                {"mean_g", kFloat, "0", ""},
                                {"mean_b", kFloat, "0", ""},
                                {"std_r", kFloat, "1", ""},
                                {"std_g", kFloat, "1", ""},
                                {"std_b", kFloat, "1", ""},
                                {"scale", kFloat, "1", ""},
                                {"preprocess_threads", kHint, "None", ""},
                                {"verbose", kHint, "None", ""},
                                {"device_id", kHint, "None", ""},
                                {"shuffle_chunk_size", kHint, "None", ""},
                                {"shuffle_chunk_seed", kHint, "None", ""}}),
          .reshuffles = true,
          .batches_ahead = 2,
          .open = [](const SourceOptions& options) -> std::unique_ptr<Source> {
            return std::make_unique<PictureSource>(options, PictureFiles::FromRecords(options));
          }};
}

SourceKind ImageFolderKind() {
  SourceKind kind = ImageRecordKind();
  kind.name = "ImageFolderIter";
  kind.paths = "path_root mean_img";
  kind.open = [](const SourceOptions& options) -> std::unique_ptr<Source> {
    return std::make_unique<PictureSource>(options, PictureFiles::FromFolders(options));
  };
  return kind;
}

}  // namespace tn
