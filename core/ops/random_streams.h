// The process's source of random numbers.
#pragma once

#include "kernels/common/philox.h"

namespace tn {

// Streams are handed out at submission, so results follow program order however tasks are scheduled.
RandomStream NextRandomStream();

// Restarts the sequence of random streams. Without it, each process starts from a seed of its own.
void SeedRandom(uint64_t seed);

// Takes a new seed from the system, as the child of fork() must, unless SeedRandom has asked for a fixed sequence.
void RefreshRandomSeed();

}  // namespace tn
