#include <cstring>

#include "core/data/source.h"
#include "core/io/csv.h"
#include "kernels/cpu/convert.h"

namespace tn {
namespace {

using Range = CsvColumns::Range;

// Option `kind`_columns, which must hold one sample of `kind`_shape.
std::optional<Range> ChosenColumns(const SourceOptions& options, const std::string& kind) {
  const Ints& range = options.attrs.IntList(kind + "_columns");
  if (range.empty()) return std::nullopt;
  TN_REQUIRE(range.size() == 2 && range[0] >= 0 && range[0] < range[1], kind,
             "_columns must be (begin, end), counted from 0 and without the end");
  const int64_t needed = options.SampleShape(kind + "_shape").elements();
  TN_REQUIRE(range[1] - range[0] == needed, kind, "_columns has ", range[1] - range[0], " columns, but ", kind,
             "_shape asks for ", needed);
  return Range{range[0], range[1]};
}

bool HasLabelFile(const SourceOptions& options) {
  return !options.Path("label_csv").empty() && options.Path("label_csv") != "NULL";
}

// Those of the data, and then those of the labels if they are in the same file.
CsvColumns ColumnsOfDataFile(const SourceOptions& options) {
  const int64_t count = options.SampleShape("data_shape").elements();
  const auto data = ChosenColumns(options, "data");
  const auto label = HasLabelFile(options) ? std::nullopt : ChosenColumns(options, "label");
  if (!label) return data ? CsvColumns{{*data}} : CsvColumns::All(count);
  if (data) return {{*data, *label}};
  const int64_t all = count + (label->end - label->begin);
  TN_REQUIRE(label->end <= all, "label_columns ends at ", label->end, ", but the data and the labels have only ", all,
             " columns; give data_columns too");
  return {{{0, label->begin}, {label->end, all}, *label}, all};
}

class CsvSource final : public Source {
 public:
  explicit CsvSource(const SourceOptions& options)
      : Source(options), data_(Input::FromFile(options.RequiredPath("data_csv")), ColumnsOfDataFile(options), dtype) {
    count = data_.row_count();
    data_shape = options.SampleShape("data_shape");
    const auto chosen = ChosenColumns(options, "label");
    if (HasLabelFile(options) || chosen) label_shape = options.SampleShape("label_shape");
    if (label_shape == Shape{1}) label_shape = {};
    if (!HasLabelFile(options)) return;
    labels_.emplace(Input::FromFile(options.Path("label_csv")),
                    chosen ? CsvColumns{{*chosen}} : CsvColumns::All(label_shape.elements()), dtype,
                    data_.has_decimal_commas());
    TN_REQUIRE(labels_->row_count() == count, "the data has ", count, " rows, but the labels have ",
               labels_->row_count());
  }

  void Load(int64_t index, RandomStream /*random*/, std::byte* data, std::byte* label) const override {
    std::vector<AttrValue> row = data_.Row(index);
    if (labels_) {
      for (AttrValue& value : labels_->Row(index)) row.push_back(std::move(value));
    }
    if (std::ssize(row) == data_shape.elements()) row.emplace_back(0);
    Store(std::span(row).first(data_shape.elements()), data);
    Store(std::span(row).subspan(data_shape.elements()), label);
  }

 private:
  void Store(std::span<const AttrValue> values, std::byte* to) const {
    for (const AttrValue& value : values) cpu::ConvertScalar(value, std::exchange(to, to + SizeOf(dtype)), dtype);
  }

  CsvTable data_;
  std::optional<CsvTable> labels_;
};

}  // namespace

SourceKind CsvKind() {
  using enum AttrType;
  return {.name = "CSVIter",
          .paths = "data_csv label_csv",
          .attrs = ReaderAttrs({{"batch_size", kInt, nullptr, ""},
                                {"shuffle", kBool, "False", ""},
                                {"data_shape", kInts, nullptr, ""},
                                {"label_shape", kInts, "(1,)", ""},
                                {"data_columns", kInts, "()", ""},
                                {"label_columns", kInts, "()", ""}}),
          .pads = true,
          .reshuffles = true,
          .open = [](const SourceOptions& options) -> std::unique_ptr<Source> {
            return std::make_unique<CsvSource>(options);
          }};
}

}  // namespace tn
