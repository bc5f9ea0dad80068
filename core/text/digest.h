#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace tn {

// A digest of all the bytes that were added: xxHash's XXH3, of 128 bits, which is the same on every machine.
// It tells data apart that differs by accident. It is no defence against someone who looks for a collision.
class Digest {
 public:
  using Value = std::array<uint64_t, 2>;

  Digest();
  Digest(const Digest&) = delete;
  Digest& operator=(const Digest&) = delete;
  ~Digest();

  // How the bytes are divided between calls makes no difference, so add a part's length if that can vary.
  Digest& Add(std::span<const std::byte> bytes);
  Digest& Add(std::string_view text) { return Add(std::as_bytes(std::span(text))); }

  // The high half comes first.
  Value value() const;
  // The same, as 32 hexadecimal digits.
  std::string Hex() const;

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace tn
