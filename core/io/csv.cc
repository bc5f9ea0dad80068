#include "core/io/csv.h"

#include <cmath>

#include "kernels/common/function_ref.h"

namespace tn {
namespace {

// In order of preference. A space stands for any run of blanks.
constexpr std::string_view kDelimiters = ";\t|, ";
constexpr std::string_view kPunctuation = kDelimiters.substr(0, kDelimiters.size() - 1);
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr size_t kMostHeadings = 20;
constexpr size_t kLongestQuote = 40;

using Fields = std::vector<std::string_view>;

std::string_view Bare(std::string_view field) {
  constexpr std::string_view kNoBreakSpace = "\xC2\xA0";
  field = Trim(field);
  if (field.size() >= 2 && field.front() == '"' && field.back() == '"') field = Trim(field.substr(1, field.size() - 2));
  while (field.starts_with(kNoBreakSpace)) field.remove_prefix(kNoBreakSpace.size());
  while (field.ends_with(kNoBreakSpace)) field.remove_suffix(kNoBreakSpace.size());
  return field;
}

// Follows the quotes of a line. One in the middle of a value, as in 5" nail, is plain text.
class Quotes {
 public:
  explicit Quotes(std::string_view delimiters) : delimiters_(delimiters) {}

  bool are_open() const { return are_open_; }

  void Add(char letter) {
    if (letter == '"' && (is_at_start_ || is_value_quoted_)) {
      are_open_ = !are_open_;
      is_value_quoted_ = true;
      is_at_start_ = false;
    } else if (!are_open_ && delimiters_.find(letter) != std::string_view::npos) {
      *this = Quotes(delimiters_);
    } else if (letter != ' ' && letter != '\t') {
      is_at_start_ = false;
    }
  }

 private:
  std::string_view delimiters_;
  bool is_at_start_ = true;
  bool is_value_quoted_ = false;
  bool are_open_ = false;
};

// Empty fields after the first `columns` are left out: spreadsheets write them.
Fields Split(std::string_view line, char delimiter, int64_t columns) {
  Fields fields;
  const std::string_view delimiters = delimiter == ' ' ? " \t" : std::string_view(&delimiter, 1);
  Quotes quotes(delimiters);
  size_t start = 0;
  for (size_t at = 0; at <= line.size(); ++at) {
    if (at < line.size()) {
      quotes.Add(line[at]);
      if (quotes.are_open() || delimiters.find(line[at]) == std::string_view::npos) continue;
    }
    if (delimiter != ' ' || at > start) fields.push_back(Bare(line.substr(start, at - start)));
    start = at + 1;
  }
  while (std::ssize(fields) > columns && fields.back().empty()) fields.pop_back();
  return fields;
}

std::optional<AttrValue> NumberIn(std::string_view field) {
  if (const auto integer = ParseInteger(field)) return *integer;
  std::string text(field);
  std::replace(text.begin(), text.end(), ',', '.');
  const auto real = ParseReal(text);
  return real ? std::optional<AttrValue>(*real) : std::nullopt;
}

bool IsNumber(std::string_view field) { return NumberIn(field).has_value(); }

// Such as 1,234 or -12.500.
bool CouldMarkThousands(std::string_view field, size_t mark) {
  const size_t first = field.find_first_not_of("+-");
  const std::string_view after = field.substr(mark + 1);
  return mark > first && mark - first <= 3 && field[first] != '0' && after.size() == 3 &&
         after.find_first_not_of("0123456789") == std::string_view::npos;
}

bool IsBlank(std::string_view line) { return line.find_first_not_of(" \t,;|\"\x1A") == std::string_view::npos; }

// It needs its space, because a spreadsheet's errors, such as #N/A, begin with # too.
bool IsComment(std::string_view line) { return Trim(line).starts_with("# ") || Trim(line) == "#"; }

bool MarksMissingValue(std::string_view field) {
  const std::string word = LowerCase(field);
  const bool is_error = word.starts_with('#') && word.find_last_of("!?#") == word.size() - 1;
  return is_error || word == "na" || word == "n/a" || word == "#n/a" || word == "null" || word == "none" || word == "?";
}

bool Fits(const AttrValue& value, DType dtype) {
  if (IsFloating(dtype)) return true;
  if (!value.is_integer && !(std::trunc(value.real) == value.real && std::abs(value.real) <= 0x1p53)) return false;
  if (dtype == DType::kInt64) return true;
  const double range = dtype == DType::kBool ? 2 : std::ldexp(1, 8 * static_cast<int>(SizeOf(dtype)));
  const double least = dtype == DType::kBool || dtype == DType::kUint8 ? 0 : -range / 2;
  return value.real >= least && value.real < least + range;
}

// A line ends with LF, CRLF or CR, outside quotes. Calls visit(offset, number, text).
void ForEachLine(const Input& input, int64_t start, FunctionRef<void(int64_t, int64_t, std::string_view)> visit) {
  std::string line;
  Quotes quotes(kPunctuation);
  int64_t number = 1;
  int64_t first_number = 1;
  char previous = '\0';
  for (int64_t position = start; position < input.size();) {
    for (const char letter : input.ReadAt(position, std::min(kTransferBytes, input.size() - position), "a line")) {
      ++position;
      if (letter == '\0') input.Reject({"it is not text in UTF-8 or ASCII: line ", number, " has a zero byte"});
      const bool is_break = letter == '\r' || (letter == '\n' && previous != '\r');
      number += is_break;
      if ((letter != '\n' && letter != '\r') || (quotes.are_open() && !IsComment(line))) {
        line += letter;
        quotes.Add(letter);
      } else {
        if (is_break) visit(start, std::exchange(first_number, number), line);
        line.clear();
        quotes = Quotes(kPunctuation);
        start = position;
      }
      previous = letter;
    }
  }
  if (quotes.are_open() && !IsComment(line)) input.Reject({"line ", first_number, " opens a quote that never closes"});
  visit(start, first_number, line);
}

// The delimiters to try for a line of which only some columns are read. Those could be numbers by chance, so the line
// as a whole narrows the choice: to one that makes it all numbers, or else to the punctuation that it has.
std::string LikelyDelimiters(std::string_view line) {
  std::string present;
  for (const char delimiter : kDelimiters) {
    const Fields fields = Split(line, delimiter, std::ssize(line) + 1);
    if (fields.size() == 1) continue;
    if (std::ranges::all_of(fields, IsNumber)) return {delimiter};
    if (delimiter != ' ' || present.empty()) present += delimiter;
  }
  return present.empty() ? std::string(kDelimiters) : present;
}

}  // namespace

CsvTable::CsvTable(Input input, CsvColumns columns, DType dtype, bool expects_commas)
    : input_(std::move(input)),
      ranges_(std::move(columns.ranges)),
      columns_(columns.count),
      is_width_open_(columns.count == 0),
      dtype_(dtype) {
  for (const auto [begin, end] : ranges_) columns_ = std::max(columns_, end);
  if (input_.Has("\xFF\xFE") || input_.Has("\xFE\xFF")) input_.Reject({"it is in UTF-16; save it as CSV in UTF-8"});
  if (input_.Has("\x1f\x8b") || input_.Has("PK\x03\x04"))
    input_.Reject({"it is compressed or a workbook, not CSV text"});
  const int64_t start = input_.Has(kByteOrderMark) ? std::ssize(kByteOrderMark) : 0;
  ForEachLine(input_, start, [&](int64_t offset, int64_t number, std::string_view text) {
    if (IsBlank(text) || IsComment(text)) return;
    const Line line{offset, number, std::ssize(text)};
    if (delimiter_ == '\0') ChooseDelimiter(line, text);
    if (delimiter_ != '\0') AddRow(line, text);
  });
  if (rows_.empty()) ChooseDelimiter({input_.size(), 0, 0}, {});
  CheckHeadings();
  CheckDecimals(expects_commas);
}

// Where columns may hold text, an extra empty one can be the only sign of a delimiter in that text.
Fields CsvTable::FieldsOf(std::string_view text, char delimiter) const {
  return Split(text, delimiter, is_width_open_ ? std::ssize(text) + 1 : columns_);
}

bool CsvTable::ChosenAre(const Fields& fields, bool (*is_right)(std::string_view)) const {
  if (std::ssize(fields) < columns_ || (std::ssize(fields) > columns_ && !is_width_open_)) return false;
  return std::all_of(ranges_.begin(), ranges_.end(), [&](CsvColumns::Range range) {
    return std::all_of(fields.begin() + range.begin, fields.begin() + range.end, is_right);
  });
}

// The first line that is a row in any way decides. Line number 0 is the end of the file.
void CsvTable::ChooseDelimiter(const Line& line, std::string_view text) {
  for (const char delimiter : is_width_open_ ? LikelyDelimiters(text) : std::string(kDelimiters)) {
    const Fields fields = FieldsOf(text, delimiter);
    if (!ChosenAre(fields, IsNumber)) continue;
    delimiter_ = delimiter;
    columns_ = std::ssize(fields);
    if (is_width_open_) width_line_ = line.number;
    return;
  }
  if (line.number != 0) headings_.push_back(line);
  if (line.number != 0 && headings_.size() <= kMostHeadings) return;
  if (headings_.empty()) input_.Reject({"it has no rows"});
  // The last line is the likeliest to be meant as a row, and its commonest delimiter to be the right one.
  const std::string last = input_.ReadAt(headings_.back().offset, headings_.back().length, "a line");
  const char likeliest = *std::max_element(kPunctuation.begin(), kPunctuation.end(), [&](char a, char b) {
    return std::count(last.begin(), last.end(), a) < std::count(last.begin(), last.end(), b);
  });
  Parse(headings_.back(), Split(last, likeliest, columns_));
  input_.Reject({"no line has ", columns_, " numbers"});
}

void CsvTable::AddRow(const Line& line, std::string_view text) {
  const Fields fields = FieldsOf(text, delimiter_);
  Parse(line, fields);
  for (const auto [begin, end] : ranges_) {
    for (const std::string_view field : std::span(fields).subspan(begin, end - begin)) {
      const size_t mark = field.find_first_of(",.");
      if (mark == std::string_view::npos) continue;
      const bool is_comma = field[mark] == ',';
      if (int64_t& first = is_comma ? comma_line_ : point_line_; first == 0) first = line.number;
      (is_comma ? comma_is_decimal_ : point_is_decimal_) |= !CouldMarkThousands(field, mark);
    }
  }
  rows_.push_back(line);
}

// A line that was skipped must not be a row with a mistake in it.
void CsvTable::CheckHeadings() const {
  const auto is_value = [](std::string_view field) {
    return NumberIn(field) || MarksMissingValue(field) ||
           (!field.empty() && field.find_first_not_of("0123456789+-.,%$ '") == std::string_view::npos);
  };
  bool are_columns_named = false;
  for (const Line& line : headings_) {
    const std::string text = input_.ReadAt(line.offset, line.length, "a line");
    // Split by blanks, any title with a year in it would look like a row.
    const Fields fields = Split(text, columns_ == 1 ? ';' : delimiter_, columns_);
    const bool names_columns = ChosenAre(fields, [](std::string_view field) { return !field.empty(); });
    const bool lacks_values = is_width_open_ && are_columns_named && !names_columns;
    are_columns_named |= names_columns;
    if (!lacks_values && std::none_of(fields.begin(), fields.end(), is_value)) continue;
    Parse(line, fields);
    input_.Reject({"line ", line.number, " is neither a heading nor a row like the others"});
  }
}

void CsvTable::CheckDecimals(bool expects_commas) const {
  if (comma_line_ != 0 && point_line_ != 0) {
    input_.Reject({"line ", comma_line_, " has a comma in a number and line ", point_line_,
                   " a point, so one may mark thousands; save it without marks for thousands"});
  }
  if (comma_line_ != 0 && columns_ == 1 && !expects_commas) {
    input_.Reject({"line ", comma_line_,
                   " may be two values, or one with a decimal comma; the shape asks for one, "
                   "so write it with a decimal point"});
  }
  const bool by_semicolons = delimiter_ == ';' && columns_ > 1;  // As where the comma is the decimal mark.
  const bool comma_is_open = comma_line_ != 0 && !comma_is_decimal_ && !by_semicolons && !expects_commas;
  const bool point_is_open = point_line_ != 0 && !point_is_decimal_ && (by_semicolons || expects_commas);
  if (comma_is_open || point_is_open) {
    input_.Reject({"in line ", comma_line_ + point_line_, " and after, the ", comma_is_open ? "comma" : "point",
                   " may mark decimals or thousands; save it with commas between values and decimal points"});
  }
}

std::vector<AttrValue> CsvTable::Parse(const Line& line, const Fields& fields) const {
  const int64_t count = std::ssize(fields);
  if (width_line_ != 0 && count != columns_)
    input_.Reject({"line ", line.number, " has ", count, " values, but line ", width_line_, " has ", columns_});
  if (count < columns_ || (count > columns_ && !is_width_open_)) {
    input_.Reject({"line ", line.number, " has ", count, " values, but the ",
                   is_width_open_ ? "chosen columns need " : "shape asks for ", columns_,
                   count > columns_ ? "; data_columns and label_columns can choose among them" : ""});
  }
  std::vector<AttrValue> values;
  values.reserve(fields.size());
  for (const auto [begin, end] : ranges_) {
    for (int64_t column = begin; column < end; ++column) {
      std::optional<AttrValue> value = NumberIn(fields[column]);
      if (!value || !Fits(*value, dtype_)) {
        input_.Reject({"line ", line.number, ", column ", column + 1, ": '", fields[column].substr(0, kLongestQuote),
                       value ? "' does not fit " : "' is not a number", value ? Piece(dtype_) : Piece("")});
      }
      values.push_back(*std::move(value));
    }
  }
  return values;
}

std::vector<AttrValue> CsvTable::Row(int64_t index) const {
  const Line& line = rows_[index];
  const std::string text = input_.ReadAt(line.offset, line.length, "a line");
  return Parse(line, Split(text, delimiter_, columns_));
}

}  // namespace tn
