#pragma once

// Marks a function that GPU kernels call too. They may call any constexpr function without it.
#ifdef __CUDACC__
#define TN_HOST_DEVICE __host__ __device__
#else
#define TN_HOST_DEVICE
#endif
