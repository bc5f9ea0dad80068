#include "bindings/python/handle.h"

namespace tn::python {

void BindDiagnostics(nb::module_& module) {
  module.def("memory_usage", [](TnDeviceType type, int32_t index) {
    const TnDevice device{type, index};
    TnMemoryUsage usage{.size = sizeof usage};
    CallQuick(TnMemoryGetUsage, &device, &usage);
    return nb::make_tuple(usage.handle_bytes, usage.object_bytes, usage.cache_bytes, usage.tape_bytes,
                          usage.queue_bytes, usage.pool_bytes);
  });
  module.def("snapshot", [] { return Create(snapshot_class, TnSnapshotCreate); });
  module.def("snapshot_subtract", [](nb::handle later, nb::handle earlier) {
    return Create(snapshot_class, TnSnapshotSubtract, snapshot_class.Unwrap(later), snapshot_class.Unwrap(earlier));
  });
  module.def("snapshot_find_leaks", [](nb::handle later, nb::handle earlier) {
    return Create(snapshot_class, TnSnapshotFindLeaks, snapshot_class.Unwrap(later), snapshot_class.Unwrap(earlier));
  });
  module.def("snapshot_totals", [](nb::handle snapshot) {
    int64_t handles = 0;
    int64_t bytes = 0;
    CallQuick(TnSnapshotGetTotals, snapshot_class.Unwrap(snapshot), &handles, &bytes);
    return nb::make_tuple(handles, bytes);
  });
  module.def("snapshot_text", [](nb::handle snapshot, TnSnapshotForm form) {
    return GetText(TnSnapshotDescribe, snapshot_class.Unwrap(snapshot), form);
  });
  module.def("write_report", [](nb::handle path) { Call(TnMemoryWriteReport, ToText(path).c_str()); });
  module.def("profile_save", [](nb::handle path) { Call(TnProfileSave, ToText(path).c_str()); });
  module.def("profile_summary", [] { return GetText(TnProfileSummarize); });
  module.def("profile_clear", [] { CallQuick(TnProfileClear); });
}

}  // namespace tn::python
