// Arrays are dense, so a column or a transpose is a copy, and a write into it does not reach its source. The wrappers
// remember what they were copied from, so that a program which counts on such a write gets an error.
#pragma once

#include <memory>
#include <vector>

#include "bindings/python/call.h"

namespace tn::python {

// What the wrappers of an array and of its views know together. It holds no array, and the GIL guards it.
class Contents {
 public:
  Contents() = default;
  Contents(const Contents&) = delete;
  Contents& operator=(const Contents&) = delete;
  ~Contents();

  // `part` says which elements were copied, in a form that only the Python package reads. None stands for all.
  // `acts_as_view` is for an array in NumPy's style that NumPy would have made a view.
  static std::shared_ptr<Contents> CopiedFrom(const std::shared_ptr<Contents>& source, nb::handle part,
                                              bool acts_as_view);

  bool is_copy() const { return !sources_.empty(); }

  // Raises, once, if a write that may have been meant for these contents went into a copy.
  void NoteUse();
  // Called before an operator writes its result here, and after it has used its inputs.
  void NoteOutput();
  // Called once that result has been submitted.
  void NoteWrite() const;

  // The parts whose copies were written.
  std::vector<nb::object> missed_writes;

 private:
  enum class History : uint8_t { kUsed, kUnused, kOverwrittenUnused };

  struct Source {
    std::weak_ptr<Contents> contents;
    nb::object part;
    bool acts_as_view;

    void MissWrite() const;
  };

  History history_ = History::kUsed;
  std::vector<Source> sources_;  // The first is the direct one, and the others are what that is a view of in NumPy.
};

// What an operator's results are to its first input.
enum class CopyKind : uint8_t {
  kComputed,
  kRearranged,
  kViewInNumPy,  // Rearranged too.
};

CopyKind CopyKindOf(TnOperatorId op);

// `results` is a new wrapper, or a list of them.
void NoteCopies(nb::handle results, nb::handle source, CopyKind kind);

// The handles of arrays that a call is about to overwrite.
std::vector<TnHandle> UnwrapOutputs(const nb::tuple& arrays);
// Once the call has succeeded.
void NoteWrites(const nb::tuple& arrays);

void BindCopies(nb::module_& module);

}  // namespace tn::python
