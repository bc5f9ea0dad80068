#include "capi/src/diagnostics.h"

#include <cstdio>
#include <unordered_map>
#include <unordered_set>

#include "capi/src/call.h"
#include "core/diagnostics/report.h"
#include "core/engine/engine.h"
#include "core/engine/profiler.h"
#include "core/io/output.h"
#include "core/ndarray/storage.h"
#include "core/runtime/settings.h"

namespace tn {
namespace {

MemoryItem ItemOf(const HandleTable::Entry& entry) {
  MemoryItem item{.holder = Holder::kHandle, .description = NounOf(entry.handle), .scope = entry.scope};
  if (entry.origin) {
    item.site = entry.origin->site;
    item.operation = entry.origin->operation;
  }
  if (entry.scope_origin) item.scope_site = entry.scope_origin->site;
  return item;
}

void WriteFile(std::string_view path, const std::string& text) {
  Output output{std::string(path)};
  output.WriteText(text);
  output.Commit();
}

void WriteReport(std::string_view path) {
  Engine::Get().Drain();
  const MemorySnapshot now = TakeSnapshot();
  const std::string report = (path.ends_with(".html") ? HtmlReport : TextReport)(now, HistoryUpTo(now));
  if (path != "stderr") return WriteFile(path, report);
  static_cast<void>(std::fputs(report.c_str(), stderr));
}

[[gnu::destructor]] void ReportAtExit() {
  try {
    if (const std::string path = GetSetting("exit_report"); path != "none") WriteReport(path);
  } catch (...) {
    // The user asked for a report, and there is no caller to tell.
    static_cast<void>(std::fprintf(stderr, "Tenure's report at exit failed: %s\n", CurrentError().message));
  }
}

}  // namespace

MemorySnapshot TakeSnapshot() {
  // They keep their buffers alive, so that no other can take the address of one.
  const std::vector<HandleTable::Entry> entries = HandleTable::Get().Entries();
  MemorySnapshot snapshot;
  std::unordered_map<Storage*, size_t> charged;
  for (const HandleTable::Entry& entry : entries) {
    if (IsOfKind(entry.handle, HandleKind::kSnapshot)) continue;
    MemoryItem& item = snapshot.items.emplace_back(ItemOf(entry));
    if (!IsOfKind(entry.handle, HandleKind::kNDArray)) continue;
    const NDArray& array = static_cast<const Variable*>(entry.object.get())->data;
    const Buffer* buffer = array.storage().buffer();
    item.description = Text({array.spec()});
    if (!entry.origin && buffer != nullptr) item.operation = buffer->purpose();
    // The handle that was made with the storage answers for it; once that is gone, a view does.
    size_t& payer = charged.try_emplace(&array.storage(), snapshot.items.size() - 1).first->second;
    if (buffer != nullptr && buffer->note() != nullptr && buffer->note()->origin == entry.origin)
      payer = snapshot.items.size() - 1;
  }
  std::unordered_set<const Buffer*> counted;
  for (const auto& [storage, payer] : charged) {  // NOLINT(*-iteration-order): no step depends on another.
    snapshot.items[payer].bytes = storage->bytes();
    counted.insert(storage->buffer());
  }
  ForEachPool([&](BufferPool& pool) {
    pool.ForEachBuffer([&](const Buffer& buffer) {
      if (!counted.contains(&buffer)) snapshot.items.push_back(ItemOf(buffer));
    });
  });
  return snapshot;
}

}  // namespace tn

using namespace tn;

TnStatus TnSnapshotCreate(const TnCallContext* call, TnSnapshotHandle* out) {
  Clear(out);
  return Guard(call, [&](const Call& c) {
    Required(out, "out");
    Engine::Get().Drain();
    *out = c.Publish(std::make_shared<MemorySnapshot>(TakeSnapshot()));
  });
}

TnStatus TnSnapshotSubtract(const TnCallContext* call, TnSnapshotHandle later, TnSnapshotHandle earlier,
                            TnSnapshotHandle* out) {
  Clear(out);
  return Guard(call, [&](const Call& c) {
    Required(out, "out");
    *out = c.Publish(
        std::make_shared<MemorySnapshot>(Resolve<MemorySnapshot>(later)->Minus(*Resolve<MemorySnapshot>(earlier))));
  });
}

TnStatus TnSnapshotFindLeaks(const TnCallContext* call, TnSnapshotHandle later, TnSnapshotHandle earlier,
                             TnSnapshotHandle* out) {
  Clear(out);
  return Guard(call, [&](const Call& c) {
    Required(out, "out");
    *out = c.Publish(std::make_shared<MemorySnapshot>(
        Resolve<MemorySnapshot>(later)->LeakedSince(*Resolve<MemorySnapshot>(earlier))));
  });
}

TnStatus TnSnapshotGetTotals(const TnCallContext* call, TnSnapshotHandle snapshot, int64_t* handles, int64_t* bytes) {
  return Guard(call, [&](const Call&) {
    const auto resolved = Resolve<MemorySnapshot>(snapshot);
    Required(handles, "handles") = resolved->handles();
    Required(bytes, "bytes") = resolved->bytes();
  });
}

TnStatus TnSnapshotDescribe(const TnCallContext* call, TnSnapshotHandle snapshot, TnSnapshotForm form, char* buffer,
                            int64_t capacity, int64_t* length) {
  return Guard(call, [&](const Call&) {
    const auto resolved = Resolve<MemorySnapshot>(snapshot);
    TN_REQUIRE(form >= TN_SNAPSHOT_TABLE && form <= TN_SNAPSHOT_SITES, "unknown form ", form);
    if (form == TN_SNAPSHOT_TABLE) return ReturnText(resolved->AsTable(), buffer, capacity, length);
    ReturnText(form == TN_SNAPSHOT_ITEMS ? Listing(*resolved) : Listing(resolved->BySite()), buffer, capacity, length);
  });
}

TnStatus TnSnapshotFree(TnSnapshotHandle snapshot) { return FreeHandle(snapshot, HandleKind::kSnapshot); }

TnStatus TnMemoryWriteReport(const TnCallContext* call, const char* path) {
  return Guard(call, [&](const Call&) { WriteReport(RequiredText(path, "path")); });
}

TnStatus TnProfileSave(const TnCallContext* call, const char* path) {
  return Guard(call, [&](const Call&) {
    Engine::Get().Drain();
    WriteFile(RequiredText(path, "path"), ProfileAsJson());
  });
}

TnStatus TnProfileSummarize(const TnCallContext* call, char* buffer, int64_t capacity, int64_t* length) {
  return Guard(call, [&](const Call&) { ReturnText(ProfileAsTable(), buffer, capacity, length); });
}

TnStatus TnProfileClear(const TnCallContext* call) {
  return Guard(call, [](const Call&) { ClearProfile(); });
}
