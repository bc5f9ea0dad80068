#pragma once

#include "kernels/api/device.h"

namespace tn::cuda {

// Comes before any call of CUDA.
void WatchForFork();

// Opens a GPU for the rest of the process.
Device& OpenDevice(int index);

}  // namespace tn::cuda
