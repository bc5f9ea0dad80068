#include "bindings/python/copies.h"

#include <algorithm>
#include <utility>

#include "bindings/python/handle.h"
#include "bindings/python/operator_table.h"

namespace tn::python {
namespace {

// Bounds the cost of a loop that writes into a copy of each column. The latest writes still show the mistake.
constexpr size_t kMissedWritesKept = 64;

[[noreturn]] void RejectMissedWrite() {
  PyErr_SetString(FromBase("StateError").ptr(),
                  "an earlier write into a slice or a transpose of this array did not change it, because those are "
                  "copies; assign to the array with one index, as in x[:, 0] = y or x[:, 0] += y, or call copy() on "
                  "the slice to keep the array as it is");
  throw nb::python_error();
}

}  // namespace

// A copy that was only ever an output, as in out=x[:, 0], can have been meant for nothing but its source.
Contents::~Contents() {
  if (history_ != History::kOverwrittenUnused || sources_[0].acts_as_view) return;
  try {
    sources_[0].MissWrite();
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): a destructor has no way to report it.
  }
}

std::shared_ptr<Contents> Contents::CopiedFrom(const std::shared_ptr<Contents>& source, nb::handle part,
                                               bool acts_as_view) {
  source->history_ = History::kUsed;
  auto copy = std::make_shared<Contents>();
  copy->history_ = History::kUnused;
  copy->sources_.push_back({source, nb::borrow(part), acts_as_view});
  for (const Source& further : source->sources_) {
    if (acts_as_view && further.acts_as_view && !further.contents.expired()) copy->sources_.push_back(further);
  }
  return copy;
}

void Contents::NoteUse() {
  history_ = History::kUsed;
  if (missed_writes.empty()) return;
  missed_writes.clear();
  RejectMissedWrite();
}

void Contents::NoteOutput() {
  const bool was_unused = history_ != History::kUsed;
  NoteUse();
  if (was_unused) history_ = History::kOverwrittenUnused;
}

void Contents::NoteWrite() const {
  for (const Source& source : sources_) {
    if (source.acts_as_view) source.MissWrite();
  }
}

void Contents::Source::MissWrite() const {
  const std::shared_ptr<Contents> source = contents.lock();
  if (!source) return;
  std::vector<nb::object>& parts = source->missed_writes;
  if (std::ranges::any_of(parts, [&](const nb::object& each) { return each.is(part); })) return;
  if (parts.size() == kMissedWritesKept) parts.erase(parts.begin());
  parts.push_back(part);
}

CopyKind CopyKindOf(TnOperatorId op) {
  static const OperatorTable<CopyKind> kinds{
      {CopyKind::kRearranged, "slice slice_axis slice_like split Reshape reshape_like Flatten diag"},
      {CopyKind::kViewInNumPy, "transpose SwapAxis reverse squeeze expand_dims _split_v2"}};
  return kinds.Find(op, CopyKind::kComputed);
}

void NoteCopies(nb::handle results, nb::handle source, CopyKind kind) {
  if (!array_class.Includes(source)) return;  // A symbol stands for an array while tracing.
  const auto note = [&](nb::handle copy) {
    const bool acts_as_view = kind == CopyKind::kViewInNumPy && numpy_class.Includes(copy);
    ContentsOf(copy) = Contents::CopiedFrom(SharedContentsOf(source), nb::handle(Py_None), acts_as_view);
  };
  if (!PyList_Check(results.ptr())) return note(results);
  for (const nb::handle copy : results) note(copy);
}

std::vector<TnHandle> UnwrapOutputs(const nb::tuple& arrays) {
  std::vector<TnHandle> handles;
  handles.reserve(arrays.size());
  for (const nb::handle array : arrays) {
    if (Contents* contents = ContentsOf(array).get()) contents->NoteOutput();
    handles.push_back(array_class.Peek(array));
  }
  return handles;
}

void NoteWrites(const nb::tuple& arrays) {
  for (const nb::handle array : arrays) {
    if (const Contents* contents = ContentsOf(array).get()) contents->NoteWrite();
  }
}

void BindCopies(nb::module_& module) {
  using namespace nb::literals;
  module.def(
      "note_copy",
      [](nb::handle copy, nb::handle source, nb::handle part, bool is_view_in_numpy) {
        ContentsOf(copy) =
            Contents::CopiedFrom(SharedContentsOf(source), part, is_view_in_numpy && numpy_class.Includes(copy));
      },
      "copy"_a, "source"_a, "part"_a.none(), "is_view_in_numpy"_a);
  // Whether `array` is a copy that no other wrapper shows, apart from `other`.
  module.def(
      "is_lone_copy",
      [](nb::handle array, nb::handle other) {
        const std::shared_ptr<Contents>& contents = ContentsOf(array);
        const bool shares = !other.is(array) && array_class.Includes(other) && ContentsOf(other) == contents;
        return contents && contents->is_copy() && contents.use_count() == (shares ? 2 : 1);
      },
      "array"_a, "other"_a.none());
  module.def("take_missed_writes", [](nb::handle array) {
    nb::list parts;
    if (const std::shared_ptr<Contents>& contents = ContentsOf(array)) {
      for (const nb::object& part : std::exchange(contents->missed_writes, {})) parts.append(part);
    }
    return parts;
  });
  module.def("restore_missed_writes", [](nb::handle array, const nb::list& parts) {
    for (const nb::handle part : parts) SharedContentsOf(array)->missed_writes.push_back(nb::borrow(part));
  });
  module.def("note_use", [](nb::handle array) { array_class.Unwrap(array); });
}

}  // namespace tn::python
