#include "kernels/base/text.h"

#include <array>
#include <charconv>
#include <cmath>

namespace tn {
namespace {

void AppendReal(std::string& text, double number) {
  std::array<char, 32> digits{};
  text.append(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr);
}

void AppendShape(std::string& text, const Shape& shape) {
  text += '(';
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (axis > 0) text += ", ";
    text += shape[axis] == kNoInt ? "None" : std::to_string(shape[axis]);
  }
  text += shape.rank() == 1 ? ",)" : ")";
}

void AppendBytes(std::string& text, int64_t bytes) {
  constexpr std::array kUnits = {" KiB (", " MiB (", " GiB (", " TiB ("};
  if (bytes < 1024) {
    text += std::to_string(bytes) + " bytes";
    return;
  }
  size_t unit = 0;
  double scaled = static_cast<double>(bytes) / 1024;
  for (; scaled >= 1024 && unit + 1 < kUnits.size(); ++unit) scaled /= 1024;
  AppendReal(text, std::round(scaled * 10) / 10);
  text += kUnits[unit] + std::to_string(bytes) + " bytes)";
}

template <class Number>
std::optional<Number> Parse(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return number;
}

}  // namespace

void Piece::AppendTo(std::string& text) const {
  switch (kind_) {
    case Kind::kText:
      text.append(static_cast<const char*>(pointer_), static_cast<size_t>(integer_));
      break;
    case Kind::kInteger:
      text += std::to_string(integer_);
      break;
    case Kind::kReal:
      AppendReal(text, real_);
      break;
    case Kind::kBytes:
      AppendBytes(text, integer_);
      break;
    case Kind::kShape:
      AppendShape(text, *static_cast<const Shape*>(pointer_));
      break;
    case Kind::kSpec:
      text += NameOf(static_cast<const ArraySpec*>(pointer_)->dtype);
      AppendShape(text, static_cast<const ArraySpec*>(pointer_)->shape);
      break;
  }
}

std::string Text(std::initializer_list<Piece> pieces) {
  std::string text;
  for (const Piece& piece : pieces) piece.AppendTo(text);
  return text;
}

void AppendItem(std::string& list, std::initializer_list<Piece> item) {
  if (!list.empty()) list += ", ";
  list += Text(item);
}

std::string_view Trim(std::string_view text) {
  const auto is_space = [](char c) { return c == ' ' || (c >= '\t' && c <= '\r'); };
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

std::string LowerCase(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  return lower;
}

std::string_view TakeField(std::string_view& text, char separator) {
  const std::string_view field = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), field.size() + 1));
  return field;
}

std::optional<int64_t> ParseInteger(std::string_view text) { return Parse<int64_t>(text); }
std::optional<double> ParseReal(std::string_view text) { return Parse<double>(text); }

}  // namespace tn
