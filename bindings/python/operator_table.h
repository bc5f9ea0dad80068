#pragma once

#include <sstream>
#include <unordered_map>

#include "bindings/python/call.h"

namespace tn::python {

// A value for each of some operators, which also serves for their aliases.
template <class Value>
class OperatorTable {
 public:
  // Each value stands beside the names of its operators, which spaces separate.
  OperatorTable(std::initializer_list<std::pair<Value, std::string>> rows) {
    for (const auto& [value, names] : rows) {
      std::istringstream words(names);
      for (std::string name; words >> name;) {
        TnOperatorId id = 0;
        CallQuick(TnOperatorFind, name.c_str(), &id);
        values_[id] = value;
      }
    }
  }

  Value Find(TnOperatorId op, Value otherwise) const {
    const auto found = values_.find(op);
    return found == values_.end() ? otherwise : found->second;
  }

 private:
  std::unordered_map<TnOperatorId, Value> values_;
};

}  // namespace tn::python
