#pragma once

#include "core/io/input.h"

namespace tn {

// Reads MNIST's IDX format, plain or gzipped, whatever the file is called. int16 is widened to int32.
NDArray ReadIdx(Input& input);

}  // namespace tn
