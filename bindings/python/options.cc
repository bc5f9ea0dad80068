#include "bindings/python/options.h"

#include <array>
#include <bit>
#include <charconv>
#include <cstring>
#include <span>

namespace tn::python {
namespace {

constexpr size_t kUsualOptions = 12;

// The shortest text that gives a number back.
class Digits {
 public:
  template <class Number>
  explicit Digits(Number number)
      : length_(std::to_chars(digits_.data(), digits_.data() + digits_.size(), number).ptr - digits_.data()) {}

  std::string_view text() const { return {digits_.data(), length_}; }

 private:
  std::array<char, 32> digits_{};
  size_t length_;
};

// Finding a float's digits is slow, and a loop passes the same few floats again and again. So the latest are kept.
// The result is valid until the next call. The caller holds the GIL.
std::string_view TextOfFloat(double number) {
  struct Known {
    uint64_t bits = 0;
    Digits digits{0.0};
  };
  constexpr int kIndexBits = 7;
  constexpr uint64_t kMixer = 0x9E3779B97F4A7C15;  // 2^64 over the golden ratio.
  static std::array<Known, 1 << kIndexBits> latest;
  const auto bits = std::bit_cast<uint64_t>(number);
  Known& known = latest[bits * kMixer >> (64 - kIndexBits)];
  if (known.bits != bits) known = {bits, Digits(number)};
  return known.digits.text();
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
    text_ += TextOfFloat(PyFloat_AS_DOUBLE(value.ptr()));
  } else if (PyLong_Check(value.ptr()) && nb::try_cast(value, integer, false)) {
    text_ += Digits(integer).text();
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
    text_.reserve(kUsualText);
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
  options_.reserve(kUsualOptions);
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
