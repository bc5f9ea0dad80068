#include "core/text/digest.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace tn {

struct Digest::State {
  XXH3_state_t hash{};
};

Digest::Digest() : state_(std::make_unique<State>()) { XXH3_128bits_reset(&state_->hash); }

Digest::~Digest() = default;

Digest& Digest::Add(std::span<const std::byte> bytes) {
  XXH3_128bits_update(&state_->hash, bytes.data(), bytes.size());
  return *this;
}

Digest::Value Digest::value() const {
  const XXH128_hash_t result = XXH3_128bits_digest(&state_->hash);
  return {result.high64, result.low64};
}

std::string Digest::Hex() const {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (const uint64_t half : value()) {
    for (int shift = 60; shift >= 0; shift -= 4) text += kDigits[(half >> shift) % kDigits.size()];
  }
  return text;
}

}  // namespace tn
