#pragma once

#include <string>
#include <string_view>

namespace tn {

// What an error calls an operator. Users reach some only through classes or other operators, and have never seen their
// names. `subject` is an operator's name, which a space and the name of a graph's node may follow.
std::string NameForUsers(std::string_view subject);

}  // namespace tn
