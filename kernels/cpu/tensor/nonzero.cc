// Finding the elements that are not 0. NaN is among them.
#include "kernels/base/error.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/runtime/pieces.h"

namespace tn::cpu {
namespace {

// Calls visit(position, is_nonzero) for each element in turn. float64 tells 0 from the other values of every type.
template <class Visit>
void ForEachElement(Call& call, const Visit& visit) {
  PieceReader<double> reader(StoredElements::OfInput(call, 0));
  reader.ForEach(0, call.input(0).shape.elements(), [&](int64_t first, const double* values, int64_t count) {
    for (int64_t i = 0; i < count; ++i) visit(first + i, values[i] != 0);
  });
}

}  // namespace

void CountNonzero(Call& call) {
  int64_t count = 0;
  ForEachElement(call, [&](int64_t, bool is_nonzero) { count += is_nonzero ? 1 : 0; });
  *call.Write<int64_t>(0) = count;
}

void NonzeroPositions(Call& call) {
  const Shape& shape = call.input(0).shape;
  const int64_t wanted = call.output(0).shape[0];
  auto* positions = call.Write<int64_t>(0);
  int64_t found = 0;
  ForEachElement(call, [&](int64_t position, bool is_nonzero) {
    // Writing every position saves a branch that a processor could not predict.
    if (found < wanted) positions[found] = position;
    found += is_nonzero ? 1 : 0;
  });
  TN_REQUIRE(found >= wanted, "only ", found, " elements are not 0, but ", wanted, " are wanted");
  // The positions fill the start of the result. Going backwards, each is read before its place is needed.
  for (int64_t row = wanted - 1; row >= 0 && shape.rank() > 1; --row) {
    int64_t rest = positions[row];
    for (int axis = shape.rank() - 1; axis > 0; rest /= shape[axis--])
      positions[row * shape.rank() + axis] = rest % shape[axis];
    positions[row * shape.rank()] = rest;
  }
}

}  // namespace tn::cpu
