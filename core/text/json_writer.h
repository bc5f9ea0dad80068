#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "kernels/base/function_ref.h"
#include "kernels/base/shape.h"

namespace tn {

// Keeps RapidJSON's templates in one translation unit.
class JsonWriter {
 public:
  JsonWriter();
  JsonWriter(const JsonWriter&) = delete;
  JsonWriter& operator=(const JsonWriter&) = delete;
  ~JsonWriter();

  JsonWriter& Key(std::string_view key);
  void String(std::string_view text);
  void Integer(int64_t number);
  void Integers(const Ints& numbers);
  void Real(double number);
  void Bool(bool value);
  void Array(FunctionRef<void()> write_items);
  void Object(FunctionRef<void()> write_members);

  std::string text() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tn
