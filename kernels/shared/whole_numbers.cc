#include "kernels/shared/whole_numbers.h"

#include <algorithm>

#include "kernels/base/error.h"
#include "kernels/shared/scalar_math.h"

namespace tn {

void WholeNumberReader::ReadFloats(const std::byte* values, int64_t count, int64_t* results) const {
  VisitFloating(stored_, [&]<class T>(T) {
    const T* floats = reinterpret_cast<const T*>(values);
    std::transform(floats, floats + count, results, *this);
  });
}

int64_t WholeNumberReader::ReadUnusual(double value) const {
  if (value != std::trunc(value)) Fail(ErrorCode::kOutOfRange, {noun_, " ", value, " is not a whole number"});
  if (Accepts(value) || saturates_) return scalar::ToInteger(value);
  Fail(ErrorCode::kOutOfRange,
       {noun_, " ", value, " is too large for ", stored_, ", which rounds whole numbers beyond ", largest_,
        "; keep it in an integer type, such as int64, from the start"});
}

}  // namespace tn
