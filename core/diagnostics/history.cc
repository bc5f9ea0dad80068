#include "core/diagnostics/history.h"

#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <map>

#include "core/memory/devices.h"
#include "kernels/base/text.h"

namespace tn {
namespace {

constexpr size_t kMostSamples = 512;
constexpr size_t kMostSites = 1024;  // Later ones count only in the totals.
constexpr double kFirstInterval = 0.002;
constexpr double kRestPerCost = 50;  // So sampling takes 2% of the time at most.
constexpr size_t kWindows = 3;
constexpr size_t kLeastInAWindow = 2;

double Seconds() { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

int64_t ResidentBytes() {
  std::array<char, 128> text{};
  std::FILE* file = std::fopen("/proc/self/statm", "re");
  if (file == nullptr) return 0;
  std::string_view fields(text.data(), std::fread(text.data(), 1, text.size(), file));
  static_cast<void>(std::fclose(file));
  TakeField(fields, ' ');
  return ParseInteger(TakeField(fields, ' ')).value_or(0) * sysconf(_SC_PAGESIZE);
}

struct Recording {
  void Add(const MemorySnapshot& by_site, int64_t pooled) {
    if (history.samples.empty()) start = Seconds();
    MemoryHistory::Sample sample{Seconds() - start, {}, pooled, ResidentBytes()};
    for (const MemoryItem& item : by_site.items) {
      sample.live.at(static_cast<size_t>(item.holder)) += item.bytes;
      if (!positions.contains(item.key())) {
        if (history.sites.size() == kMostSites) continue;
        history.sites.push_back(item);
        positions.emplace(item.key(), history.sites.size() - 1);
      }
      sample.amounts.push_back({positions.find(item.key())->second, item.count, item.bytes});
    }
    history.samples.push_back(std::move(sample));
    if (history.samples.size() < kMostSamples) return;
    for (size_t kept = 1; kept < kMostSamples / 2; ++kept) history.samples[kept] = std::move(history.samples[2 * kept]);
    history.samples.resize(kMostSamples / 2);
    interval = history.samples.back().seconds / static_cast<double>(history.samples.size());
  }

  MemoryHistory history;
  std::map<std::tuple<std::string, std::string, Holder>, int, std::less<>> positions;
  double start = 0;
  double interval = kFirstInterval;
};

constinit std::atomic<double> next_sample = 0;

ForkSafeMutex& Mutex() {
  static ForkSafeMutex& mutex = *new ForkSafeMutex;
  return mutex;
}

Recording& Recorded() {
  static Recording& recording = *new Recording;
  return recording;
}

}  // namespace

void SampleIfDue(FunctionRef<MemorySnapshot()> take) noexcept {
  const double now = Seconds();
  double due = next_sample.load(std::memory_order_relaxed);
  // Other threads are put off for a second, by when this one has set the real time.
  if (now < due || !next_sample.compare_exchange_strong(due, now + 1)) return;
  try {
    const MemorySnapshot by_site = take().BySite();
    const int64_t pooled = SumOfPoolStats().cached_bytes;
    const std::scoped_lock lock(Mutex());
    Recorded().Add(by_site, pooled);
    next_sample = now + std::max(Recorded().interval, kRestPerCost * (Seconds() - now));
  } catch (const std::bad_alloc&) {
    return;  // The history has a gap.
  }
}

MemoryHistory HistoryUpTo(const MemorySnapshot& now) {
  Recording copy = [] {
    const std::scoped_lock lock(Mutex());
    return Recorded();
  }();
  copy.Add(now.BySite(), SumOfPoolStats().cached_bytes);
  return std::move(copy.history);
}

void ClearHistory() {
  const std::scoped_lock lock(Mutex());
  Recorded() = {};
  next_sample = 0;
}

std::vector<MemoryHistory::Growth> MemoryHistory::GrowingSites() const {
  const size_t window = samples.size() / kWindows;
  if (window < kLeastInAWindow) return {};
  std::vector<std::vector<int64_t>> bytes(sites.size(), std::vector<int64_t>(samples.size()));
  auto counts = bytes;
  for (size_t time = 0; time < samples.size(); ++time) {
    for (const Amount& amount : samples[time].amounts) {
      bytes[amount.site][time] = amount.bytes;
      counts[amount.site][time] = amount.count;
    }
  }
  const auto rise = [&](const std::vector<int64_t>& series) -> int64_t {
    const auto least = [&](size_t index) {
      const auto part = std::span(series).subspan(index * window, window);
      return *std::min_element(part.begin(), part.end());
    };
    if (least(0) >= least(1) || least(1) >= least(2)) return 0;
    return *std::max_element(series.begin(), series.end()) - series.front();
  };
  std::vector<Growth> growing;
  for (size_t site = 0; site < sites.size(); ++site) {
    Growth growth{sites[site], bytes[site]};
    growth.increase.bytes = rise(bytes[site]);
    growth.increase.count = rise(counts[site]);
    if (growth.increase.bytes > 0 || growth.increase.count > 0) growing.push_back(std::move(growth));
  }
  std::stable_sort(growing.begin(), growing.end(),
                   [](const Growth& a, const Growth& b) { return a.increase.bytes > b.increase.bytes; });
  return growing;
}

}  // namespace tn
