// Philox4x32-10 (Salmon et al., "Parallel random numbers: as easy as 1, 2, 3", 2011). Each block of four words is a
// pure function of its position, so results cannot depend on how the work is split between threads.
#pragma once

#include <array>
#include <cstdint>

namespace tn {

// Every random operation gets a stream of its own.
struct RandomStream {
  uint64_t seed = 0;
  uint64_t id = 0;
};

inline constexpr int kPhiloxRounds = 10;
inline constexpr std::array<uint32_t, 2> kPhiloxFactors{0xD2511F53, 0xCD9E8D57};
inline constexpr std::array<uint32_t, 2> kPhiloxKeySteps{0x9E3779B9, 0xBB67AE85};

constexpr std::array<uint32_t, 4> Philox(RandomStream stream, uint64_t position) {
  auto c0 = static_cast<uint32_t>(position);
  auto c1 = static_cast<uint32_t>(position >> 32);
  auto c2 = static_cast<uint32_t>(stream.id);
  auto c3 = static_cast<uint32_t>(stream.id >> 32);
  auto k0 = static_cast<uint32_t>(stream.seed);
  auto k1 = static_cast<uint32_t>(stream.seed >> 32);
  constexpr auto kFactors = kPhiloxFactors;  // Copies, which a GPU can read.
  constexpr auto kKeySteps = kPhiloxKeySteps;
  for (int round = 0; round < kPhiloxRounds; ++round) {
    const uint64_t p0 = uint64_t{kFactors[0]} * c0;
    const uint64_t p1 = uint64_t{kFactors[1]} * c2;
    c0 = static_cast<uint32_t>(p1 >> 32) ^ c1 ^ k0;
    c1 = static_cast<uint32_t>(p1);
    c2 = static_cast<uint32_t>(p0 >> 32) ^ c3 ^ k1;
    c3 = static_cast<uint32_t>(p0);
    k0 += kKeySteps[0];
    k1 += kKeySteps[1];
  }
  return {c0, c1, c2, c3};
}

// Uniform on [0, 1).
constexpr float UnitFloat(uint32_t word) { return static_cast<float>(word >> 8) * 0x1p-24F; }
constexpr double UnitDouble(uint64_t word) { return static_cast<double>(word >> 11) * 0x1p-53; }

// Uniform on [0, range). Scaling 128 random bits leaves a bias below 2^-64.
constexpr uint64_t UniformBelow(uint64_t range, uint64_t high, uint64_t low) {
  using Wide = __uint128_t;
  return static_cast<uint64_t>((Wide{high} * range + (Wide{low} * range >> 64)) >> 64);
}

// Real numbers are made in batches whose contents depend only on their index. A batch takes the first word of each of
// its blocks, then the second of each, and so on, which suits vector instructions.
inline constexpr int64_t kRandomBatch = 256;

}  // namespace tn
