#include "bindings/jni/version.h"

#include <dlfcn.h>
#include <tenure/c_api.h>

#include <array>
#include <climits>
#include <cstdio>
#include <utility>

namespace tn::jni {
namespace {

constexpr TnVersion kBuiltWith{TENURE_VERSION_MAJOR, TENURE_VERSION_MINOR, TENURE_VERSION_PATCH, TN_ABI_VERSION};

const char* LibraryPath() {
  Dl_info info{};
  const bool is_known = dladdr(reinterpret_cast<void*>(&TnGetVersion), &info) != 0 && info.dli_fname != nullptr;
  return is_known ? info.dli_fname : "libtenure";
}

}  // namespace

bool AcceptLibraryVersion(JNIEnv* env) noexcept {
  TnVersion found{};
  if (TnGetVersion(&found) == TN_OK && found.abi >= kBuiltWith.abi &&
      std::pair(found.major, found.minor) >= std::pair(kBuiltWith.major, kBuiltWith.minor)) {
    return true;
  }
  std::array<char, PATH_MAX + 256> message{};
  static_cast<void>(std::snprintf(message.data(), message.size(),
                                  "Tenure's jar is version %d.%d.%d (ABI %d), but %s is the older %d.%d.%d (ABI %d). "
                                  "Upgrade that library, or keep it out of this process so that the jar uses its own",
                                  kBuiltWith.major, kBuiltWith.minor, kBuiltWith.patch, kBuiltWith.abi, LibraryPath(),
                                  found.major, found.minor, found.patch, found.abi));
  if (jclass type = env->FindClass("java/lang/LinkageError")) env->ThrowNew(type, message.data());
  return false;
}

}  // namespace tn::jni
