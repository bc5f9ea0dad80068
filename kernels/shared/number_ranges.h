// Which numbers each type can hold. Shape rules and the kernels of every device use these to refuse a wrong value.
#pragma once

#include <span>

#include "kernels/api/attrs.h"

namespace tn {

struct WholeRange {
  constexpr bool Contains(int64_t value) const { return value >= lowest && value <= highest; }

  int64_t lowest;
  int64_t highest;
};

// The run of whole numbers that a type holds. For a floating type, those to which no other whole number rounds.
WholeRange WholeRangeOf(DType dtype);

// The next four take a floating type.
double LargestFinite(DType dtype);
// The smallest number that keeps all the type's digits or, for float16 whose range is short, any at all.
double SmallestPositive(DType dtype);
// The distance between the type's values at the size of `value`.
double SpacingAt(DType dtype, double value);
// The nearest value of the type, which may be infinite.
double RoundedTo(DType dtype, double value);

// The number as an int64, if it is exactly one.
std::optional<int64_t> AsWhole(const AttrValue& number);

// An integer type must hold the number exactly. A floating type may round it, but not from finite to infinite.
bool Holds(DType dtype, const AttrValue& number);
// `name` says what the number is, such as "the scalar".
void RequireHolds(DType dtype, const AttrValue& number, std::string_view name);

// Throws unless every position along an axis of `length` elements can be stored as `dtype`.
void RequireHoldsPositions(DType dtype, int64_t length);
[[noreturn]] void FailToHoldPosition(DType dtype, int64_t position);

// Whether a float can be cast to an integer type. A cast to 8 bits goes through int32, and then wraps.
template <class T>
constexpr bool CanTruncate(T value, DType to = DType::kInt64) {
  const T limit = to == DType::kInt64 ? T(0x1p63) : T(0x1p31);
  return value + limit > -1 && value < limit;
}
[[noreturn]] void FailToTruncate(double value, DType dtype);

// Whether no sum of `terms` integers of type `from` can leave the range of `to`.
bool SumsAlwaysFit(DType from, int64_t terms, DType to);
// Throws unless `dtype` holds each sum or product. `wrapped` was computed in int64, which overflows silently, and
// `estimates` in float64, which shows whether it did.
void RequireHoldsTotals(DType dtype, std::span<const int64_t> wrapped, std::span<const double> estimates);
[[noreturn]] void FailToHoldTotal(DType dtype, double total);

}  // namespace tn
