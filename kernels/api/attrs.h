#pragma once

#include <concepts>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "kernels/base/shape.h"

namespace tn {

enum class AttrType : uint8_t { kBool, kInt, kFloat, kInts, kFloats, kChoice, kDType, kDevice, kHint };

// The value of one attribute. Which fields matter follows from the attribute's type.
struct AttrValue {
  AttrValue() = default;
  template <std::integral T>
  AttrValue(T number)
      : is_none(false), is_integer(true), integer(static_cast<int64_t>(number)), real(static_cast<double>(number)) {}
  AttrValue(double number) : is_none(false), real(number) {}
  AttrValue(DType dtype) : AttrValue(static_cast<int>(dtype)) {}
  AttrValue(Ints list) : is_none(false), ints(std::move(list)) {}
  AttrValue(std::vector<double> list) : is_none(false), reals(std::move(list)) {}
  AttrValue(const char* name) : AttrValue(std::string_view(name)) {}
  AttrValue(std::string_view name) : is_none(false), choice(name) {}

  bool is_none = true;
  bool is_integer = false;  // A float attribute given as an integer stays exact beyond 2^53.
  int64_t integer = 0;
  double real = 0;
  std::string_view choice;  // Points to static text.
  Ints ints;
  std::vector<double> reals;
};

// Declares an attribute. It is plain data, so that operator records compile quickly.
struct AttrDef {
  std::string_view name;
  AttrType type;
  const char* default_text;  // nullptr: required. "None": optional, with no value.
  const char* doc;
  std::string_view choices = {};  // For kChoice, separated by '|'.
};

// As the `choices` of an integer: None is a value of its own, and not the default.
inline constexpr std::string_view kOrNone = "None";

// Parses the text forms that MXNet writes: "(3, 3)", "[3L,3L]", "3", "True", "1e-05", "None", "float32", "cpu(0)".
AttrValue ParseAttr(const AttrDef& def, std::string_view text);

// An operator's attribute declarations, with their defaults parsed.
class AttrSchema {
 public:
  AttrSchema() = default;
  AttrSchema(std::initializer_list<AttrDef> defs);

  AttrSchema With(std::initializer_list<AttrDef> more) const;

  std::span<const AttrDef> defs() const { return defs_; }
  const AttrValue& default_value(int index) const { return defaults_[index]; }
  // The position of `name`, or -1.
  int Find(std::string_view name) const;

 private:
  std::vector<AttrDef> defs_;
  std::vector<AttrValue> defaults_;
};

// The attributes of one call: those that were given, over the schema's defaults.
class Attrs {
 public:
  explicit Attrs(const AttrSchema& schema) : schema_(&schema) {}

  // Both throw for a name that the schema lacks.
  void Set(std::string_view name, AttrValue value);
  void Parse(std::string_view name, std::string_view text);
  // Takes the value of every attribute that both schemas have.
  void Inherit(const Attrs& other);
  void RequireComplete() const;

  const AttrSchema& schema() const { return *schema_; }
  const AttrValue& at(int index) const;
  const AttrValue& operator[](std::string_view name) const { return at(IndexOf(name)); }

  bool Has(std::string_view name) const { return !(*this)[name].is_none; }
  // For code that serves several operators: whether this one has the attribute, with a value.
  bool Offers(std::string_view name) const { return schema_->Find(name) >= 0 && Has(name); }
  bool Bool(std::string_view name) const { return (*this)[name].integer != 0; }
  int64_t Int(std::string_view name) const { return (*this)[name].integer; }
  double Float(std::string_view name) const { return (*this)[name].real; }
  const Ints& IntList(std::string_view name) const { return (*this)[name].ints; }
  std::string_view Choice(std::string_view name) const { return (*this)[name].choice; }
  DType Type(std::string_view name, DType if_none = DType::kFloat32) const {
    return Has(name) ? static_cast<DType>(Int(name)) : if_none;
  }

 private:
  int IndexOf(std::string_view name) const;
  void SetAt(int index, AttrValue&& value);

  const AttrSchema* schema_;
  std::vector<std::pair<int, AttrValue>> given_;
};

}  // namespace tn
