#pragma once

#include <atomic>
#include <cstdint>

namespace tn {

// How products and convolutions of float32 arrays may be computed.
enum class Precision : uint8_t {
  kStrict,   // As sums of float32 products of their elements.
  kFloat32,  // Also through Winograd's transforms.
  kBfloat16  // Also with factors that are rounded to bfloat16, if the processor multiplies those; on a GPU, to TF32.
};

// A plug-in has a copy of its own, and must read the launch's instead.
inline constinit std::atomic<Precision> precision = Precision::kFloat32;

}  // namespace tn
