#include "core/engine/profiler.h"

#include <unistd.h>

#include <chrono>
#include <map>
#include <vector>

#include "core/text/json_writer.h"
#include "core/text/table.h"
#include "kernels/base/text.h"

namespace tn {
namespace {

constexpr size_t kMostRuns = 1 << 18;
constexpr double kNanosInAMicro = 1e3;

struct Run {
  std::string name;
  std::string first;
  int64_t thread;
  int64_t start;
  int64_t duration;
  int64_t live_bytes;
  int64_t cached_bytes;
};

struct Total {
  int64_t count = 0;
  int64_t duration = 0;
  int64_t longest = 0;
};

struct Profile {
  std::deque<Run> runs;  // The latest.
  std::map<std::string, Total> totals;
};

ForkSafeMutex& Mutex() {
  static ForkSafeMutex& mutex = *new ForkSafeMutex;
  return mutex;
}

Profile& Recorded() {
  static Profile& profile = *new Profile;
  return profile;
}

Profile Copied() {
  const std::scoped_lock lock(Mutex());
  return Recorded();
}

void WriteRun(JsonWriter& json, const Run& run, int64_t epoch) {
  const auto event = [&](const char* name, const char* phase, int64_t time, FunctionRef<void()> write_rest) {
    json.Object([&] {
      json.Key("name").String(name);
      json.Key("ph").String(phase);
      json.Key("ts").Real(static_cast<double>(time - epoch) / kNanosInAMicro);
      json.Key("pid").Integer(getpid());
      json.Key("tid").Integer(run.thread);
      write_rest();
    });
  };
  event(run.name.c_str(), "X", run.start, [&] {
    json.Key("cat").String("operator");
    json.Key("dur").Real(static_cast<double>(run.duration) / kNanosInAMicro);
    json.Key("args").Object([&] { json.Key("array").String(run.first); });
  });
  event("memory", "C", run.start + run.duration, [&] {
    json.Key("args").Object([&] {
      json.Key("live_bytes").Integer(run.live_bytes);
      json.Key("cached_bytes").Integer(run.cached_bytes);
    });
  });
}

}  // namespace

int64_t ProfiledRun::Now() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void ProfiledRun::Finish() const noexcept {
  const int64_t duration = Now() - start_;
  const PoolStats memory = pool_.stats();
  try {
    Run run{Text({name_, through_host_ ? " (through the host)" : ""}),
            Text({*first_}),
            gettid(),
            start_,
            duration,
            memory.live_bytes,
            memory.cached_bytes};
    const std::scoped_lock lock(Mutex());
    Profile& profile = Recorded();
    Total& total = profile.totals[run.name];
    total = {total.count + 1, total.duration + duration, std::max(total.longest, duration)};
    if (profile.runs.size() == kMostRuns) profile.runs.pop_front();
    profile.runs.push_back(std::move(run));
  } catch (const std::bad_alloc&) {
    return;  // The kernel has done its work, which a gap in the profile must not undo.
  }
}

std::string ProfileAsJson() {
  const Profile profile = Copied();
  int64_t epoch = INT64_MAX;
  for (const Run& run : profile.runs) epoch = std::min(epoch, run.start);
  JsonWriter json;
  json.Object([&] {
    json.Key("traceEvents").Array([&] {
      for (const Run& run : profile.runs) WriteRun(json, run, epoch);
    });
  });
  return json.text();
}

std::string ProfileAsTable() {
  const Profile profile = Copied();
  std::multimap<int64_t, Row, std::greater<>> by_time;
  for (const auto& [name, total] : profile.totals) {
    const auto micros = [](int64_t nanos) { return Decimal(static_cast<double>(nanos) / kNanosInAMicro, 1); };
    by_time.emplace(total.duration, Row{micros(total.duration), Text({total.count}),
                                        micros(total.duration / total.count), micros(total.longest), name});
  }
  std::vector<Row> rows{{"total us", "runs", "mean us", "longest us", "operator"}};
  for (auto& [duration, row] : by_time) rows.push_back(std::move(row));
  return Aligned(rows, 4);
}

void ClearProfile() {
  const std::scoped_lock lock(Mutex());
  Recorded().runs.clear();
  Recorded().totals.clear();
}

}  // namespace tn
