// Dividing two-dimensional work between threads, and ranges into blocks that fit a cache.
#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/base/shape.h"

namespace tn::cpu {

struct Span {
  int64_t size() const { return end - begin; }

  // Part `index` of `parts` nearly equal ones, which begin at multiples of `unit` from this one's beginning.
  Span Part(int64_t index, int64_t parts, int64_t unit = 1) const {
    const int64_t units = CeilDiv(size(), unit);
    const auto start = [&](int64_t part) { return std::min(begin + CeilDiv(units * part, parts) * unit, end); };
    return {start(index), start(index + 1)};
  }

  // Visits as few nearly equal parts as have at most `most` items, which is a multiple of `unit`.
  template <class Visitor>
  void ForEachBlock(int64_t most, int64_t unit, const Visitor& visit) const {
    if (size() <= most) return visit(*this);
    const int64_t parts = CeilDiv(size(), most);
    for (int64_t index = 0; index < parts; ++index) visit(Part(index, parts, unit));
  }

  int64_t begin;
  int64_t end;
};

// The division of a table into at most `most_jobs` rectangles that finishes soonest.
class Grid {
 public:
  struct Axis {
    int64_t size;
    int64_t unit;
    int64_t overhead;  // What a job spends on each of its rows or columns, counted in cells.
  };

  Grid(Axis rows, Axis columns, int64_t most_jobs) : rows_(rows), columns_(columns) {
    const auto share = [](const Axis& axis, int64_t parts) {
      return Span{0, axis.size}.Part(0, parts, axis.unit).size();
    };
    int64_t least = INT64_MAX;
    for (int64_t down = 1; down <= std::min(most_jobs, CeilDiv(rows.size, rows.unit)); ++down) {
      const int64_t across = std::min(most_jobs / down, CeilDiv(columns.size, columns.unit));
      const int64_t height = share(rows, down);
      const int64_t width = share(columns, across);
      const int64_t cost = height * width + height * rows.overhead + width * columns.overhead;
      if (cost >= least) continue;
      least = cost;
      down_ = down;
      across_ = across;
    }
  }

  int jobs() const { return static_cast<int>(down_ * across_); }
  // The bands of rows, and the one that a job is in. No rectangle is larger than that of job 0.
  int64_t bands() const { return down_; }
  int64_t BandOf(int job) const { return job / across_; }
  Span RowsOf(int job) const { return Span{0, rows_.size}.Part(BandOf(job), down_, rows_.unit); }
  Span ColumnsOf(int job) const { return Span{0, columns_.size}.Part(job % across_, across_, columns_.unit); }

 private:
  Axis rows_;
  Axis columns_;
  int64_t down_ = 1;
  int64_t across_ = 1;
};

}  // namespace tn::cpu
