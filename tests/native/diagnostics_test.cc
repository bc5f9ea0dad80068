#include <thread>

#include "core/diagnostics/report.h"
#include "tests/native/support.h"

using namespace tenure;
using namespace tenure::test;

namespace {

using Snapshot = Owner<TnSnapshotFree>;

Snapshot TakeSnapshot() { return Snapshot(detail::Create(TnSnapshotCreate, nullptr)); }

std::array<int64_t, 5> Usage() {
  WaitAll();
  TnMemoryUsage usage{.size = sizeof usage};
  Check(TnMemoryGetUsage(nullptr, nullptr, &usage));
  return {usage.handle_bytes, usage.object_bytes, usage.cache_bytes, usage.tape_bytes, usage.queue_bytes};
}

}  // namespace

TEST_CASE("live bytes are told apart by what holds them") {
  using Bytes = std::array<int64_t, 5>;
  NDArray weight = NDArray::Zeros({100});
  weight.AttachGradient();
  const Optimizer adam("adam");
  Invoke("negative", {weight}, {}, Call(TN_MODE_RECORDING)).Backward();
  adam.Update({weight});
  CHECK(Usage() == Bytes{400, 1200, 0, 0, 0});

  const Call recording(TN_MODE_RECORDING);
  const NDArray loss = Invoke("sum", {Invoke("exp", {weight}, {}, recording)}, {}, recording);
  CHECK(Usage() == Bytes{404, 1200, 0, 400, 0});
  loss.Backward();
  weight = NDArray();
  CHECK(Usage() == Bytes{4, 800, 0, 0, 0});

  TnMemoryUsage usage{.size = sizeof usage};
  const TnDevice gpu{TN_DEVICE_GPU, 99};
  CHECK_FAILS(TnMemoryGetUsage(nullptr, &gpu, &usage), TN_ERROR_NOT_SUPPORTED, "gpu(99)");
}

TEST_CASE("tracking names the line of a leak, and both ends of a stale use") {
  const Setting tracked("track", "1");
  const NDArray x = Vector({1, 2});
  const TnHandle input = x.get();
  const Snapshot before = TakeSnapshot();
  Call call;
  TnHandle leaked = 0;
  Check(TnInvokeByName(TN_HERE(call), "sqrt", &input, 1, nullptr, 0, &leaked, 1, nullptr));
  const std::string made = call.site;
  CHECK(made == __FILE__ ":" + std::to_string(__LINE__ - 2));

  const Snapshot change(detail::Create(TnSnapshotSubtract, nullptr, TakeSnapshot().get(), before.get()));
  std::string sites = detail::GetText(TnSnapshotDescribe, nullptr, change.get(), TN_SNAPSHOT_SITES);
  std::replace(sites.begin(), sites.end(), '\0', '|');
  CHECK(sites == made + "|sqrt|handle|float32(2,)|1|8|0||");

  Check(TnHandleFree(TN_HERE(call), leaked));
  CHECK_FAILS(TnNDArrayWait(nullptr, leaked), TN_ERROR_INVALID_HANDLE,
              ("made by sqrt at " + made + ", and freed at " + call.site).c_str());
}

TEST_CASE("only steady growth counts as growth, however the samples fall") {
  tn::MemoryHistory history{.sites = {{"leak"}, {"sawtooth"}, {"warm-up"}}};
  for (int64_t time = 0; time < 90; ++time) {
    history.samples.push_back(
        {.seconds = static_cast<double>(time),
         .amounts = {{0, 1, 10 * time + time % 7 * 50}, {1, 1, time % 20 * time}, {2, 1, std::min<int64_t>(time, 9)}}});
  }
  const auto growing = history.GrowingSites();
  REQUIRE(growing.size() == 1);
  CHECK(growing[0].increase.site == "leak");
}

TEST_CASE("snapshots, reports and profiles may be taken while other threads work", "[threads]") {
  const Setting tracked("track", "1");
  const Setting profiled("profile", "1");
  const TemporaryFolder folder;
  const std::jthread worker([](const std::stop_token& stop) {
    const Call call(TN_MODE_RECORDING, 0);
    const NDArray x = Vector({1, 2});
    x.AttachGradient();
    while (!stop.stop_requested()) Invoke("exp", {x}, {}, call).Backward();
  });
  for (int round = 0; round < 10; ++round) {
    TakeSnapshot();
    Check(TnMemoryWriteReport(nullptr, folder.PathOf("report.html").c_str()));
    Check(TnProfileSave(nullptr, folder.PathOf("trace.json").c_str()));
    Check(TnProfileClear(nullptr));
  }
  CHECK(Mentions(folder.Read("report.html"), "Memory over time"));
}
