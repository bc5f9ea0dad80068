// Arrays are dense, so a column or a transpose is a copy, and a write into it does not reach its source. The wrappers
// remember what they were copied from, so that a write which nothing could ever read is an error.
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

  static std::shared_ptr<Contents> CopiedFrom(const std::shared_ptr<Contents>& source);

  bool is_copy() const { return is_copy_; }

  // Raises, once, if an operator wrote its result into a copy of these contents, and nothing read that.
  void NoteUse();
  // Called before an operator writes its result here, and after it has used its inputs.
  void NoteOutput();

 private:
  enum class History : uint8_t { kUsed, kUnused, kOverwrittenUnused };

  History history_ = History::kUsed;
  bool is_copy_ = false;
  bool missed_a_write_ = false;
  std::weak_ptr<Contents> source_;
};

// Whether an operator's results are only its first input's elements in another arrangement.
bool Rearranges(TnOperatorId op);

// `results` is a new wrapper, or a list of them.
void NoteCopies(nb::handle results, nb::handle source);

// The handles of arrays that a call is about to overwrite.
std::vector<TnHandle> UnwrapOutputs(const nb::tuple& arrays);

void BindCopies(nb::module_& module);

}  // namespace tn::python
