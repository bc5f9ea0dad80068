#include "kernels/api/attrs.h"

#include <algorithm>
#include <cmath>

#include "kernels/api/device.h"
#include "kernels/base/error.h"

namespace tn {
namespace {

using Parsed = std::optional<AttrValue>;

std::optional<int64_t> ParseWhole(std::string_view text) {
  if (text.ends_with('L')) text.remove_suffix(1);  // Python 2 wrote its long integers so.
  if (const auto integer = ParseInteger(text)) return integer;
  const auto real = ParseReal(text);
  if (real && std::abs(*real) <= 0x1p53 && *real == std::trunc(*real)) return static_cast<int64_t>(*real);
  return std::nullopt;
}

Parsed ParseBool(std::string_view text) {
  if (text == "True" || text == "true" || text == "1") return AttrValue(true);
  if (text == "False" || text == "false" || text == "0") return AttrValue(false);
  return std::nullopt;
}

Parsed ParseFloat(std::string_view text) {
  if (const auto integer = ParseInteger(text); integer && text != "-0") return AttrValue(*integer);
  if (const auto real = ParseReal(text)) return AttrValue(*real);
  return ParseBool(text);
}

std::string_view WithoutBrackets(std::string_view text) {
  const bool bracketed =
      (text.starts_with('(') && text.ends_with(')')) || (text.starts_with('[') && text.ends_with(']'));
  return bracketed ? Trim(text.substr(1, text.size() - 2)) : text;
}

Parsed ParseInts(std::string_view text) {
  Ints list;
  for (text = WithoutBrackets(text); !text.empty();) {
    const std::string_view item = Trim(TakeField(text, ','));
    const auto number = item == "None" ? kNoInt : ParseWhole(item);
    if (!number) return std::nullopt;
    list.push_back(*number);
  }
  return AttrValue(std::move(list));
}

Parsed ParseFloats(std::string_view text) {
  std::vector<double> list;
  list.reserve(std::count(text.begin(), text.end(), ',') + 1);
  std::string_view previous;  // An optimizer's list of rates is mostly one number over and over.
  for (text = WithoutBrackets(text); !text.empty();) {
    const std::string_view item = Trim(TakeField(text, ','));
    const auto number = !list.empty() && item == previous ? list.back() : ParseReal(item);
    if (!number) return std::nullopt;
    list.push_back(*number);
    previous = item;
  }
  return AttrValue(std::move(list));
}

Parsed ParseChoice(std::string_view choices, std::string_view text) {
  while (!choices.empty()) {
    const std::string_view choice = TakeField(choices, '|');
    if (choice == text) return AttrValue(choice);
  }
  return std::nullopt;
}

Parsed ParseDevice(std::string_view text) {
  if (text.empty()) return AttrValue();  // As old symbols write "any".
  if (!text.ends_with(')')) return std::nullopt;
  text.remove_suffix(1);
  const std::string_view kind = TakeField(text, '(');
  const auto index = ParseInteger(text);
  if (!index || *index < 0 || *index > INT32_MAX || (kind != "cpu" && kind != "gpu")) return std::nullopt;
  return AttrValue(Ints{static_cast<int64_t>(kind == "cpu" ? DeviceType::kCpu : DeviceType::kGpu), *index});
}

Parsed ParseByType(const AttrDef& def, std::string_view text) {
  switch (def.type) {
    case AttrType::kBool:
      return ParseBool(text);
    case AttrType::kInt:
      if (const auto number = ParseWhole(text)) return AttrValue(*number);
      return std::nullopt;
    case AttrType::kFloat:
      return ParseFloat(text);
    case AttrType::kInts:
      return ParseInts(text);
    case AttrType::kFloats:
      return ParseFloats(text);
    case AttrType::kChoice:
      return ParseChoice(def.choices, text);
    case AttrType::kDType:
      if (const auto dtype = DTypeNamed(text)) return AttrValue(*dtype);
      return std::nullopt;
    case AttrType::kDevice:
      return ParseDevice(text);
    case AttrType::kHint:
      break;
  }
  return AttrValue();
}

// Names are short, and the linker makes equal literals one, so this is quicker than a call of memcmp.
bool IsSameName(std::string_view a, std::string_view b) {
  return a.size() == b.size() &&
         (a.data() == b.data() || std::mismatch(a.begin(), a.end(), b.begin()).first == a.end());
}

std::string Expectation(const AttrDef& def) {
  switch (def.type) {
    case AttrType::kBool:
      return "True or False";
    case AttrType::kInt:
      return "an integer";
    case AttrType::kInts:
      return "a tuple of integers";
    case AttrType::kFloats:
      return "a tuple of numbers";
    case AttrType::kChoice:
      return Text({"one of ", def.choices});
    case AttrType::kDType:
      return "one of float32|float64|float16|bfloat16|int8|uint8|int32|int64|bool";
    case AttrType::kDevice:
      return "a device such as cpu(0)";
    default:
      return "a number";
  }
}

// Apart, so that a lookup that succeeds needs no room for the message.
[[noreturn, gnu::noinline]] void FailAsUnknown(const AttrSchema& schema, std::string_view name) {
  std::string known;
  for (const AttrDef& def : schema.defs()) AppendItem(known, {def.name});
  Fail(ErrorCode::kInvalidArgument,
       {"unknown attribute '", name, "'; ", known.empty() ? "there are none" : "the attributes are ", known});
}

}  // namespace

AttrValue ParseAttr(const AttrDef& def, std::string_view text) {
  text = Trim(text);
  if (text == "None") return {};
  Parsed value = ParseByType(def, text);
  if (!value) {
    Fail(ErrorCode::kInvalidArgument, {"attribute '", def.name, "' must be ", Expectation(def), ", not '", text, "'"});
  }
  return *std::move(value);
}

AttrSchema::AttrSchema(std::initializer_list<AttrDef> defs) : AttrSchema(AttrSchema().With(defs)) {}

AttrSchema AttrSchema::With(std::initializer_list<AttrDef> more) const {
  AttrSchema schema = *this;
  for (const AttrDef& def : more) {
    schema.defs_.push_back(def);
    schema.defaults_.push_back(def.default_text == nullptr ? AttrValue() : ParseAttr(def, def.default_text));
  }
  return schema;
}

int AttrSchema::Find(std::string_view name) const {
  for (const AttrDef& def : defs_) {
    if (IsSameName(def.name, name)) return static_cast<int>(&def - defs_.data());
  }
  return -1;
}

int Attrs::IndexOf(std::string_view name) const {
  const int index = schema_->Find(name);
  if (index < 0) FailAsUnknown(*schema_, name);
  return index;
}

const AttrValue& Attrs::at(int index) const {
  for (const auto& [position, value] : given_) {
    if (position == index) return value;
  }
  return schema_->default_value(index);
}

void Attrs::SetAt(int index, AttrValue&& value) {
  const auto old = std::ranges::find(given_, index, &std::pair<int, AttrValue>::first);
  if (old != given_.end()) given_.erase(old);
  if (value.is_none && schema_->defs()[index].choices != kOrNone) return;  // None asks for the default.
  if (given_.empty()) given_.reserve(std::min<size_t>(schema_->defs().size(), 4));
  given_.emplace_back(index, std::move(value));
}

void Attrs::Set(std::string_view name, AttrValue value) { SetAt(IndexOf(name), std::move(value)); }

void Attrs::Parse(std::string_view name, std::string_view text) {
  const int index = IndexOf(name);
  SetAt(index, ParseAttr(schema_->defs()[index], text));
}

void Attrs::Inherit(const Attrs& other) {
  for (int from = 0; from < std::ssize(other.schema_->defs()); ++from) {
    const int index = schema_->Find(other.schema_->defs()[from].name);
    if (index >= 0) SetAt(index, AttrValue(other.at(from)));
  }
}

void Attrs::RequireComplete() const {
  for (int index = 0; index < std::ssize(schema_->defs()); ++index) {
    const AttrDef& def = schema_->defs()[index];
    TN_REQUIRE(def.default_text != nullptr || !at(index).is_none, "attribute '", def.name, "' is required");
  }
}

}  // namespace tn
