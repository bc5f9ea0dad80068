#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

#include "kernels/base/text.h"

namespace tn {

// The numbers are those of TnStatus.
enum class ErrorCode : uint8_t {
  kInvalidArgument = 1,
  kInvalidHandle = 2,
  kInvalidState = 3,
  kOutOfRange = 4,
  kOutOfMemory = 5,
  kNotSupported = 6,
  kBufferTooSmall = 7,
  kFileNotFound = 8,
  kBadFile = 9,
  kIo = 10,
  kInternal = 11,
  kCallback = 12,
};

class Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}
  ErrorCode code() const { return code_; }

 private:
  ErrorCode code_;
};

[[noreturn, gnu::cold]] void Fail(ErrorCode code, std::initializer_list<Piece> message);

struct ErrorSummary {
  ErrorCode code;
  const char* message;  // Lives as long as the exception does.
};

// Classifies the exception being handled, of whatever type, without allocating. Call it inside a catch block.
ErrorSummary CurrentError() noexcept;

}  // namespace tn

// Throws kInvalidArgument unless `condition` holds. The message's parts are evaluated only then.
#define TN_REQUIRE(condition, ...)                      \
  (__builtin_expect(static_cast<bool>(condition), true) \
       ? void()                                         \
       : ::tn::Fail(::tn::ErrorCode::kInvalidArgument, {__VA_ARGS__}))
