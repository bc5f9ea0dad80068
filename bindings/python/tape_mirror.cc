#include "bindings/python/tape_mirror.h"

#include <array>
#include <unordered_map>

namespace tn::python {
namespace {

// The tape's own references to the objects of one call, which it reports to the collector but does not own.
struct Loan {
  PyObject base;
  std::array<PyObject*, 2> objects;
  int64_t edition;
};

struct Mirror {
  void (*destroy)(void*);
  PyObject* (*object_of)(void*);
  nb::object loan_type;
  // The collector cannot see these references. A handle's object reports its own, and the rest keep entries alive.
  std::unordered_map<TnHandle, nb::object> held_by_handles;
  std::vector<nb::object> held_by_others;
};

Mirror* mirror = nullptr;  // It lives as long as the process.
int64_t edition = 0;
bool is_trusted = false;

int TraverseLoan(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  const Loan& loan = *reinterpret_cast<Loan*>(self);
  if (!is_trusted || loan.edition != edition) return 0;
  for (PyObject* object : loan.objects) Py_VISIT(object);
  return 0;
}

nb::object MakeLoanType() {
  PyType_Slot slots[] = {{Py_tp_traverse, reinterpret_cast<void*>(TraverseLoan)}, {}};
  PyType_Spec spec{"tenure._native.Loan", sizeof(Loan), 0,
                   Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
  return Own(PyType_FromSpec(&spec));
}

nb::object LoanFor(const TnTapeLink& link) {
  nb::object object = Own(PyType_GenericAlloc(reinterpret_cast<PyTypeObject*>(mirror->loan_type.ptr()), 0));
  Loan& loan = *reinterpret_cast<Loan*>(object.ptr());
  loan.objects = {link.user != nullptr ? mirror->object_of(link.user) : nullptr, static_cast<PyObject*>(link.state)};
  loan.edition = edition;
  return object;
}

// It keeps the GIL, so that no Python code can change what it lists.
std::vector<TnTapeLink> ListLinks() {
  std::vector<TnTapeLink> links;
  int64_t count = 0;
  TnStatus status = TN_OK;
  do {
    links.resize(static_cast<size_t>(count));
    is_trusted = true;
    status = TnTapeListLinks(nullptr, mirror->destroy, links.data(), std::ssize(links), &count);
  } while (status == TN_ERROR_BUFFER_TOO_SMALL);
  links.resize(status == TN_OK && is_trusted ? static_cast<size_t>(count) : 0);
  return links;
}

void Clear() {
  is_trusted = false;
  ++edition;
  mirror->held_by_handles.clear();
  mirror->held_by_others.clear();
}

void Build() {
  const std::vector<TnTapeLink> links = ListLinks();
  is_trusted = false;  // Until it is whole.
  std::unordered_map<int64_t, nb::list> entries;
  for (const TnTapeLink& link : links) {
    const auto [entry, is_new] = entries.try_emplace(link.entry);
    if (is_new && (link.user != nullptr || link.state != nullptr)) entry->second.append(LoanFor(link));
  }
  for (const TnTapeLink& link : links) {
    const nb::list& entry = entries.at(link.entry);
    if (link.holder < 0) {
      entries.at(link.holder).append(entry);
    } else if (link.holder > 0) {
      mirror->held_by_handles[link.holder] = entry;
    } else {
      mirror->held_by_others.push_back(entry);
    }
  }
  is_trusted = !links.empty();
}

void OnCollection(nb::handle phase, nb::handle info) {
  constexpr int kOldestGeneration = 2;
  if (nb::cast<int>(info["generation"]) != kOldestGeneration) return;
  Clear();
  if (ToText(phase) == "start") Build();
}

}  // namespace

void MirrorTapeInCollections(void (*destroy)(void*), PyObject* (*object_of)(void* user)) {
  if (mirror != nullptr) return;
  mirror = new Mirror{destroy, object_of, MakeLoanType()};
  nb::module_::import_("gc").attr("callbacks").attr("append")(nb::cpp_function(OnCollection));
}

PyObject* MirroredEntryOf(TnHandle array) {
  if (!is_trusted) return nullptr;
  const auto found = mirror->held_by_handles.find(array);
  return found != mirror->held_by_handles.end() ? found->second.ptr() : nullptr;
}

void DistrustTapeMirror() noexcept { is_trusted = false; }

}  // namespace tn::python
