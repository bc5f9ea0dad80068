#include "bindings/python/options.h"

#include <array>
#include <charconv>
#include <cstring>
#include <span>

namespace tn::python {
namespace {

template <class Number>
void AppendNumber(std::string& text, Number number) {
  std::array<char, 32> digits{};
  text.append(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr);
}

bool IsSequence(nb::handle value) { return PyTuple_Check(value.ptr()) || PyList_Check(value.ptr()); }

}  // namespace

Options::Options(const nb::dict& values) {
  for (const auto [key, value] : values) Add(keys_.emplace_front(ToText(key)).c_str(), value);
}

void Options::Append(nb::handle value) {
  int64_t integer = 0;
  if (PyBool_Check(value.ptr())) {
    text_ += value.is(Py_True) ? "True" : "False";
  } else if (PyFloat_Check(value.ptr())) {
    AppendNumber(text_, PyFloat_AS_DOUBLE(value.ptr()));
  } else if (PyLong_Check(value.ptr()) && nb::try_cast(value, integer, false)) {
    AppendNumber(text_, integer);
  } else if (value.is_none()) {
    text_ += "None";
  } else {
    text_ += ToText(PyUnicode_Check(value.ptr()) ? nb::borrow(value) : FromBase("_attribute_text")(value));
  }
}

void Options::Add(const char* key, nb::handle value) {
  if (value.is_none()) return;
  if (IsSequence(value)) {
    // As Python and MXNet write a tuple, since the text of a symbol's attributes is kept.
    text_ += '(';
    size_t count = 0;
    for (const nb::handle item : value) {
      if (count++ > 0) text_ += ", ";
      Append(item);
    }
    text_ += count == 1 ? ",)" : ")";
  } else {
    Append(value);
  }
  text_ += '\0';
  options_.push_back({key, nullptr});
}

const TnOption* Options::data() {
  const char* value = text_.c_str();
  for (TnOption& option : options_) {
    option.value = value;
    value += std::strlen(value) + 1;
  }
  return options_.data();
}

std::string_view Options::Find(std::string_view key, std::string_view otherwise) {
  for (const TnOption& option : std::span(data(), options_.size())) {
    if (option.key == key) return option.value;
  }
  return otherwise;
}

}  // namespace tn::python
