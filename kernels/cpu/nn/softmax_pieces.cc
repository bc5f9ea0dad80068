#include "kernels/cpu/nn/softmax_pieces.h"

#include <cmath>

#include "kernels/cpu/runtime/pieces.h"
#include "kernels/cpu/runtime/thread_pool.h"
#include "kernels/cpu/simd/element_rows.h"

namespace tn::cpu {
namespace {

// The most elements of one outer index that the faster kernel for whole lines may convert at once.
constexpr int64_t kMostElementsWhole = 1 << 16;

// Up to kPiece neighbouring lines, which are the columns of a matrix.
class Lines {
 public:
  Lines(StoredElements data, AxisSplit axis, int64_t start, int64_t columns)
      : reader_(data), axis_(axis), start_(start), columns_(columns) {}

  void Softmax(float scale, bool logarithm, const PieceWriter& writer) {
    float peaks[kPiece];  // A NaN that these miss spoils the sum.
    std::fill_n(peaks, columns_, -HUGE_VALF);
    ForEachPiece([&](int64_t, const float* values, int64_t count) {
      ForEachElement(count, [&](int64_t i, int64_t column) { peaks[column] = std::max(peaks[column], values[i]); });
    });

    float results[kPiece];
    const RowFunction exponentiate = FloatRowFunction(Element::kExp);
    const auto shift = [&](const float* values, int64_t count, bool as_powers) {
      ForEachElement(count, [&](int64_t i, int64_t column) { results[i] = (values[i] - peaks[column]) * scale; });
      if (as_powers) exponentiate({.operands = {results}, .steps = {1}, .out = results, .length = count});
    };
    double sums[kPiece];
    std::fill_n(sums, columns_, 0);
    ForEachPiece([&](int64_t, const float* values, int64_t count) {
      shift(values, count, true);
      ForEachElement(count, [&](int64_t i, int64_t column) { sums[column] += results[i]; });
    });

    for (double& sum : std::span(sums, columns_)) sum = logarithm ? std::log(sum) : 1 / sum;
    ForEachPiece([&](int64_t position, const float* values, int64_t count) {
      shift(values, count, !logarithm);
      ForEachElement(count, [&](int64_t i, int64_t column) {
        results[i] = static_cast<float>(logarithm ? results[i] - sums[column] : results[i] * sums[column]);
      });
      writer.Write(position, results, count);
    });
  }

 private:
  // Calls visit(position, values, count) for pieces of whole rows.
  template <class Visitor>
  void ForEachPiece(const Visitor& visit) {
    const int64_t most_rows = columns_ == axis_.inner ? kPiece / columns_ : 1;
    for (int64_t row = 0; row < axis_.length; row += most_rows) {
      const int64_t position = start_ + row * axis_.inner;
      const int64_t count = std::min(most_rows, axis_.length - row) * columns_;
      visit(position, reader_.Read(position, count), count);
    }
  }

  template <class Visitor>
  void ForEachElement(int64_t count, const Visitor& visit) const {
    for (int64_t i = 0; columns_ == 1 && i < count; ++i) visit(i, 0);
    for (int64_t first = 0; columns_ > 1 && first < count; first += columns_) {
      for (int64_t column = 0; column < columns_; ++column) visit(first + column, column);
    }
  }

  PieceReader<float> reader_;
  AxisSplit axis_;
  int64_t start_;
  int64_t columns_;
};

}  // namespace

bool RunSoftmaxInPieces(Call& call, AxisSplit axis, double temperature, bool logarithm) {
  const auto [smaller, larger] = std::minmax({SizeOf(call.input(0).dtype), SizeOf(call.output(0).dtype)});
  if (smaller > 2 || larger > 4 || axis.length * axis.inner <= kMostElementsWhole) return false;
  const StoredElements data = StoredElements::OfInput(call, 0);
  const PieceWriter writer(call, 0);
  const int64_t blocks = CeilDiv(axis.inner, kPiece);
  ParallelFor(axis.outer * blocks, 8 * axis.length * std::min(axis.inner, kPiece), [&](int64_t begin, int64_t end) {
    for (int64_t item = begin; item < end; ++item) {
      const int64_t column = item % blocks * kPiece;
      Lines(data, axis, item / blocks * axis.length * axis.inner + column, std::min(kPiece, axis.inner - column))
          .Softmax(static_cast<float>(1 / temperature), logarithm, writer);
    }
  });
  return true;
}

}  // namespace tn::cpu
