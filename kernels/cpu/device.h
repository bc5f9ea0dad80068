#pragma once

#include "kernels/api/device.h"

namespace tn::cpu {

Device& HostDevice();

}  // namespace tn::cpu
