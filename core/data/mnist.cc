#include <vector>

#include "core/data/source.h"
#include "core/formats/arrays/idx.h"
#include "kernels/cpu/runtime/convert.h"

namespace tn {
namespace {

class MnistSource final : public Source {
 public:
  explicit MnistSource(const SourceOptions& options) : Source(options) {
    const Shape images = Read(options.RequiredPath("image"), 3, pixels_);
    const Shape labels = Read(options.RequiredPath("label"), 1, labels_);
    TN_REQUIRE(images[0] == labels[0], "there are ", images[0], " images, but ", labels[0], " labels");
    TN_REQUIRE(IsFloating(dtype), "dtype must be a floating type, not ", dtype);
    const int largest = labels_.empty() ? 0 : std::ranges::max(labels_);
    TN_REQUIRE(largest <= (label_dtype == DType::kBool   ? 1
                           : label_dtype == DType::kInt8 ? INT8_MAX
                                                         : UINT8_MAX),
               "the label ", largest, " of '", options.Path("label"), "' does not fit ", label_dtype);
    count = images[0];
    data_shape = options.attrs.Bool("flat") ? Shape{images[1] * images[2]} : Shape{1, images[1], images[2]};
  }

  void Load(int64_t index, RandomStream /*random*/, std::byte* data, std::byte* label) const override {
    const int64_t size = data_shape.elements();
    std::vector<float> values(size);
    for (int64_t at = 0; at < size; ++at) values[at] = static_cast<float>(pixels_[index * size + at]) / 256;
    cpu::ConvertRow(values.data(), DType::kFloat32, data, dtype, size);
    cpu::ConvertRow(&labels_[index], DType::kUint8, label, label_dtype, 1);
  }

 private:
  static Shape Read(const std::string& path, int rank, std::vector<uint8_t>& bytes) {
    Input input = Input::FromFile(path);
    const NDArray array = ReadIdx(input);
    if (array.shape().rank() != rank || array.dtype() != DType::kUint8)
      input.Reject({"it holds ", array.spec(), ", not uint8 of ", rank, " dimensions"});
    bytes.resize(array.spec().bytes());
    array.CopyToHost(bytes.data());
    return array.shape();
  }

  std::vector<uint8_t> pixels_;
  std::vector<uint8_t> labels_;
};

}  // namespace

SourceKind MnistKind() {
  using enum AttrType;
  return {.name = "MNISTIter",
          .paths = "image label",
          // Programs have long passed the two shapes, which MXNet does not read either.
          .attrs = ReaderAttrs({{"batch_size", kInt, "128", ""},
                                {"shuffle", kBool, "True", ""},
                                {"flat", kBool, "False", ""},
                                {"last_batch_handle", kChoice, "discard", "", "discard|pad"},
                                {"silent", kHint, "None", ""},
                                {"input_shape", kHint, "None", ""},
                                {"data_shape", kHint, "None", ""}}),
          .reshuffles = false,
          .open = [](const SourceOptions& options) -> std::unique_ptr<Source> {
            return std::make_unique<MnistSource>(options);
          }};
}

}  // namespace tn
