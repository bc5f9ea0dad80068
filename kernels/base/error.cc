#include "kernels/base/error.h"

#include <new>

namespace tn {

void Fail(ErrorCode code, std::initializer_list<Piece> message) {
  std::string text = Text(message);
  std::replace(text.begin(), text.end(), '\0', '?');  // A zero byte, quoted from a file, would cut the message short.
  throw Error(code, text);
}

ErrorSummary CurrentError() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return {error.code(), error.what()};
  } catch (const std::bad_alloc&) {
    return {ErrorCode::kOutOfMemory, "the process is out of memory"};
  } catch (const std::exception& error) {
    return {ErrorCode::kInternal, error.what()};
  } catch (...) {
    return {ErrorCode::kInternal, "unknown exception"};
  }
}

}  // namespace tn
