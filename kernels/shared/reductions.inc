// The reductions, written once for every device and vector width. A device includes this in its namespace, with
// TN_LANE_FUNCTION defined as the qualifiers that its arithmetic needs, after kernel_call.h and number_ranges.h.

// An operation reduces the terms that `Term` makes of the elements. `Partial` reduces its partial results.
struct Plain {
  template <class V>
  static TN_LANE_FUNCTION V Term(V x) {
    return x;
  }
};

struct Sum : Plain {
  using Partial = Sum;
  template <class T>
  static constexpr T kIdentity = 0;
  template <class V>
  TN_LANE_FUNCTION V operator()(V a, V b) const {
    return a + b;
  }
};

struct SumOfSquares : Sum {
  template <class V>
  static TN_LANE_FUNCTION V Term(V x) {
    return x * x;
  }
};

// For float64, whose squares have no wider type to go to. A power of two changes no digit.
constexpr double kNormScale = 0x1p600;

template <bool kShrinks>
struct SumOfScaledSquares : Sum {
  template <class V>
  static TN_LANE_FUNCTION V Term(V x) {
    const V scaled = x * V(kShrinks ? 1 / kNormScale : kNormScale);
    return scaled * scaled;
  }
};

// The sums of the squares of the same values: as they are, shrunk and grown.
struct SquareSums {
  static TN_LANE_FUNCTION bool IsInRange(double sum) { return sum >= 1e-280 && !std::isinf(sum); }

  TN_LANE_FUNCTION double Norm() const {
    if (IsInRange(plain)) return std::sqrt(plain);
    return plain > 1 ? std::sqrt(shrunk) * kNormScale : std::sqrt(grown) / kNormScale;
  }

  double plain;
  double shrunk;
  double grown;
};

struct SumOfNumbers : Sum {
  template <class V>
  static TN_LANE_FUNCTION V Term(V x) {
    return Select(x >= x, x, V(0));  // NOLINT(misc-redundant-expression): not NaN.
  }
};

struct SumOfMagnitudes : Sum {
  template <class V>
  static TN_LANE_FUNCTION V Term(V x) {
    return Abs(x);
  }
};

struct Product : Plain {
  using Partial = Product;
  template <class T>
  static constexpr T kIdentity = 1;
  template <class V>
  TN_LANE_FUNCTION V operator()(V a, V b) const {
    return a * b;
  }
};

struct ProductOfNumbers : Product {
  template <class V>
  static TN_LANE_FUNCTION V Term(V x) {
    return Select(x >= x, x, V(1));  // NOLINT(misc-redundant-expression): not NaN.
  }
};

struct Min : Plain {
  using Partial = Min;
  template <class T>
  static constexpr T kIdentity =
      std::is_integral_v<T> ? std::numeric_limits<T>::max() : std::numeric_limits<T>::infinity();
  template <class V>
  TN_LANE_FUNCTION V operator()(V a, V b) const {
    return Minimum(a, b);
  }
};

struct Max : Plain {
  using Partial = Max;
  template <class T>
  static constexpr T kIdentity =
      std::is_integral_v<T> ? std::numeric_limits<T>::min() : -std::numeric_limits<T>::infinity();
  template <class V>
  TN_LANE_FUNCTION V operator()(V a, V b) const {
    return Maximum(a, b);
  }
};

// The elements that make one result.
inline int64_t TermCount(const KernelCall& call) {
  return call.input(0).shape.elements() / call.output(0).shape.elements();
}

// The compute type of both the input and the result, or float64 if theirs differ.
inline DType AccumulatorType(const KernelCall& call) {
  const DType compute = ComputeType(call.output(0).dtype);
  return compute == ComputeType(call.input(0).dtype) ? compute : DType::kFloat64;
}

// Whether the results are integers that might not fit their type.
template <class Op>
bool CanOverflowIntegers(const KernelCall& call) {
  const DType result = call.output(0).dtype;
  if (IsFloating(result) || std::is_same_v<Op, Min> || std::is_same_v<Op, Max>) return false;
  const bool is_plain_sum = std::is_same_v<Op, Sum> || std::is_same_v<Op, SumOfNumbers>;
  return !is_plain_sum || !SumsAlwaysFit(call.input(0).dtype, TermCount(call), result);
}
