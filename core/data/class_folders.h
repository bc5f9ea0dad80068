// Which entries of a folder are classes, and which are their pictures. docs/data.md has the rules.
#pragma once

#include <string>
#include <vector>

#include "core/io/file_state.h"

namespace tn {

struct ClassFolder {
  struct Picture {
    std::string path;  // From the root, so it begins with the class's name.
    FileState state;
  };

  std::string name;
  std::vector<Picture> pictures;  // At any depth.
};

// Classes and pictures are in the order of their names. Throws if there is no picture, or one that cannot be decoded
// because of its format.
std::vector<ClassFolder> ListClassFolders(const std::string& root);

}  // namespace tn
