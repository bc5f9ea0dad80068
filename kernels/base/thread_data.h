#pragma once

#include <exception>

namespace tn {

// glibc allocates a loaded library's thread-local data at a thread's first use of it, and aborts if it cannot. Throwing
// and reporting an error are such uses, and that error may be that memory has run out. So a thread calls this before
// any work, to get our data and the C++ library's while there is still room.
inline void AllocateThreadData() noexcept {
  thread_local volatile int exceptions_at_first_call = -1;
  if (exceptions_at_first_call < 0) exceptions_at_first_call = std::uncaught_exceptions();
}

}  // namespace tn
