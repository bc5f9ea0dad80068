// oneDNN and OpenBLAS crash, or stay broken, when an allocation of their own fails. These checks come before calls to
// them, so that a process which has used up its address space gets an error instead.
#pragma once

#include <cstdint>

namespace tn::cpu {

// Throws unless this much could be mapped now. It costs two system calls.
void RequireAddressSpace(int64_t bytes, const char* purpose);

// Throws unless the calling thread's heap has room for a few dozen small objects.
void RequireSmallHeapRoom();

}  // namespace tn::cpu
