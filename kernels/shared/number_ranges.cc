#include "kernels/shared/number_ranges.h"

#include <cmath>

#include "kernels/base/error.h"

namespace tn {
namespace {

struct FloatFormat {
  int digits;
  int lowest_exponent;  // Of a normal number.
  double largest;
};

constexpr FloatFormat FormatOf(DType dtype) {
  switch (dtype) {
    case DType::kFloat16:
      return {11, -14, 65504};
    case DType::kBfloat16:
      return {8, -126, 0x1.FEp127};
    case DType::kFloat32:
      return {24, -126, std::numeric_limits<float>::max()};
    default:
      return {53, -1022, std::numeric_limits<double>::max()};
  }
}

}  // namespace

WholeRange WholeRangeOf(DType dtype) {
  switch (dtype) {
    case DType::kBool:
      return {0, 1};
    case DType::kUint8:
      return {0, UINT8_MAX};
    case DType::kInt8:
      return {INT8_MIN, INT8_MAX};
    case DType::kInt32:
      return {INT32_MIN, INT32_MAX};
    case DType::kInt64:
      return {INT64_MIN, INT64_MAX};
    default:
      const int64_t highest = (int64_t{1} << FormatOf(dtype).digits) - 1;
      return {-highest, highest};
  }
}

double LargestFinite(DType dtype) { return FormatOf(dtype).largest; }

double SmallestPositive(DType dtype) {
  return dtype == DType::kFloat16 ? SpacingAt(dtype, 0) : std::ldexp(1., FormatOf(dtype).lowest_exponent);
}

double SpacingAt(DType dtype, double value) {
  const FloatFormat format = FormatOf(dtype);
  const int exponent = value == 0 ? format.lowest_exponent : std::max(std::ilogb(value), format.lowest_exponent);
  return std::ldexp(1., exponent - format.digits + 1);
}

double RoundedTo(DType dtype, double value) {
  if (dtype == DType::kFloat64 || !std::isfinite(value)) return value;
  if (dtype == DType::kFloat32 && std::abs(value) <= LargestFinite(dtype)) return static_cast<float>(value);
  const double spacing = SpacingAt(dtype, value);
  const double rounded = std::nearbyint(value / spacing) * spacing;
  return std::abs(rounded) <= LargestFinite(dtype) ? rounded : std::copysign(HUGE_VAL, value);
}

std::optional<int64_t> AsWhole(const AttrValue& number) {
  if (number.is_integer) return number.integer;
  if (CanTruncate(number.real) && number.real == std::trunc(number.real)) return static_cast<int64_t>(number.real);
  return std::nullopt;
}

bool Holds(DType dtype, const AttrValue& number) {
  if (IsFloating(dtype)) return std::isinf(RoundedTo(dtype, number.real)) == std::isinf(number.real);
  const std::optional<int64_t> whole = AsWhole(number);
  return whole && WholeRangeOf(dtype).Contains(*whole);
}

void RequireHolds(DType dtype, const AttrValue& number, std::string_view name) {
  TN_REQUIRE(Holds(dtype, number), name, " is ", number.is_integer ? Piece(number.integer) : Piece(number.real),
             ", which ", dtype, " cannot hold; use a type that can");
}

void RequireHoldsPositions(DType dtype, int64_t length) {
  TN_REQUIRE(length - 1 <= WholeRangeOf(dtype).highest, dtype, " cannot hold the indices of ", length,
             " elements; ask for dtype='int64'");
}

void FailToHoldPosition(DType dtype, int64_t position) {
  Fail(ErrorCode::kInvalidArgument,
       {"the index is ", position, ", which ", dtype, " cannot hold; cast the array to float64 first"});
}

void FailToTruncate(double value, DType dtype) {
  Fail(ErrorCode::kInvalidArgument, {"cannot convert ", value, " to ", dtype});
}

bool SumsAlwaysFit(DType from, int64_t terms, DType to) {
  const WholeRange each = WholeRangeOf(from);
  const WholeRange all = WholeRangeOf(to);
  return __int128_t{each.lowest} * terms >= all.lowest && __int128_t{each.highest} * terms <= all.highest;
}

void RequireHoldsTotals(DType dtype, std::span<const int64_t> wrapped, std::span<const double> estimates) {
  const WholeRange range = WholeRangeOf(dtype);
  for (size_t i = 0; i < wrapped.size(); ++i) {
    // An overflow moves a result by a multiple of 2^64. An estimate is NaN only for a huge product with a factor of 0.
    const bool overflowed = std::abs(estimates[i] - static_cast<double>(wrapped[i])) > 0x1p62;
    if (overflowed || !range.Contains(wrapped[i])) FailToHoldTotal(dtype, estimates[i]);
  }
}

void FailToHoldTotal(DType dtype, double total) {
  Fail(ErrorCode::kInvalidArgument,
       {"a result is ", total, ", which ", dtype, " cannot hold; cast the array to a wider type first"});
}

}  // namespace tn
