#pragma once

#include <vector>

#include "core/io/input.h"
#include "kernels/common/attrs.h"

namespace tn {

// The columns that are read. The others may hold anything.
struct CsvColumns {
  struct Range {
    int64_t begin;
    int64_t end;
  };

  static CsvColumns All(int64_t count) { return {{{0, count}}, count}; }

  std::vector<Range> ranges;  // In the order of a row's values.
  int64_t count;              // How many the file has, or 0 for as many as its first row.
};

// A table of numbers as people save one; docs/data.md has the rules. Opening checks every row, and keeps only where
// each begins.
class CsvTable {
 public:
  // `expects_commas` settles whether a comma in a file of one column is a decimal one.
  CsvTable(Input input, CsvColumns columns, DType dtype, bool expects_commas = false);

  int64_t row_count() const { return std::ssize(rows_); }
  bool has_decimal_commas() const { return comma_line_ != 0; }

  // Many threads may call it at once.
  std::vector<AttrValue> Row(int64_t index) const;

 private:
  struct Line {
    int64_t offset;
    int64_t number;
    int64_t length;
  };

  void ChooseDelimiter(const Line& line, std::string_view text);
  void AddRow(const Line& line, std::string_view text);
  void CheckHeadings() const;
  void CheckDecimals(bool expects_commas) const;
  std::vector<std::string_view> FieldsOf(std::string_view text, char delimiter) const;
  bool ChosenAre(const std::vector<std::string_view>& fields, bool (*is_right)(std::string_view)) const;
  std::vector<AttrValue> Parse(const Line& line, const std::vector<std::string_view>& fields) const;

  Input input_;
  std::vector<CsvColumns::Range> ranges_;
  int64_t columns_;         // At first, the least that the ranges need.
  int64_t width_line_ = 0;  // The line that has set columns_, if one has.
  bool is_width_open_;
  DType dtype_;
  char delimiter_ = '\0';  // Not known until the first row.
  std::vector<Line> headings_;
  std::vector<Line> rows_;
  // The first lines that have a decimal comma and a decimal point, or 0.
  int64_t comma_line_ = 0;
  int64_t point_line_ = 0;
  // Whether any has other than three digits after it, and so cannot mark thousands.
  bool comma_is_decimal_ = false;
  bool point_is_decimal_ = false;
};

}  // namespace tn
