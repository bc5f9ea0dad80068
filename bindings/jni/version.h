#pragma once

#include <jni.h>

namespace tn::jni {

// Whether the libtenure that the process has is as new as the one that this binding was built with. If it is not, a
// LinkageError is pending.
bool AcceptLibraryVersion(JNIEnv* env) noexcept;

}  // namespace tn::jni
