// The entry to a library that provides the GPUs. Its C++ types cross, so it must come from the runtime's own sources.
#pragma once

#include "kernels/api/device.h"

namespace tn {

// Nothing that it returns is ever destroyed.
class GpuPlugin {
 public:
  // Its devices are simulated on the host, for tests.
  virtual bool is_test_device() const = 0;
  // At least 1. Where there is no driver or no device, it throws an error that says which.
  virtual int CountDevices() = 0;
  // It succeeds at most once for each index.
  virtual Device& Open(int index) = 0;

 protected:
  ~GpuPlugin() = default;
};

}  // namespace tn

// Returns null unless `sources` is the TENURE_SHARED_SOURCES that the plug-in was built with.
extern "C" [[gnu::visibility("default")]] tn::GpuPlugin* TenureGpuPlugin(const char* sources);
