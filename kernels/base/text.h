#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "kernels/base/shape.h"

namespace tn {

// A byte count, shown as "1.5 MiB (1572864 bytes)".
struct ByteSize {
  int64_t bytes;
};

// One part of a message. It borrows its value and has no destructor, so the many checks that can fail stay small.
class Piece {
 public:
  Piece(const char* text) : Piece(std::string_view(text)) {}
  Piece(const std::string& text) : Piece(std::string_view(text)) {}
  Piece(std::string_view text) : kind_(Kind::kText), pointer_(text.data()), integer_(std::ssize(text)) {}
  template <std::integral T>
  Piece(T number) : kind_(Kind::kInteger), integer_(static_cast<int64_t>(number)) {}
  Piece(double number) : kind_(Kind::kReal), real_(number) {}
  Piece(DType dtype) : Piece(NameOf(dtype)) {}
  Piece(ByteSize size) : kind_(Kind::kBytes), integer_(size.bytes) {}
  Piece(const Shape& shape) : kind_(Kind::kShape), pointer_(&shape) {}
  Piece(const ArraySpec& spec) : kind_(Kind::kSpec), pointer_(&spec) {}

  void AppendTo(std::string& text) const;

 private:
  enum class Kind : uint8_t { kText, kInteger, kReal, kBytes, kShape, kSpec };

  Kind kind_;
  const void* pointer_ = nullptr;
  union {
    int64_t integer_ = 0;
    double real_;
  };
};

std::string Text(std::initializer_list<Piece> pieces);

// Appends `item` to a comma-separated list.
void AppendItem(std::string& list, std::initializer_list<Piece> item);

std::string_view Trim(std::string_view text);
// Only ASCII letters change, whatever the locale.
std::string LowerCase(std::string_view text);

// Removes from `text`, and returns, what stands before the first `separator`, or all of it.
std::string_view TakeField(std::string_view& text, char separator);

// Whole-string parsers that ignore the locale.
std::optional<int64_t> ParseInteger(std::string_view text);
std::optional<double> ParseReal(std::string_view text);

}  // namespace tn
