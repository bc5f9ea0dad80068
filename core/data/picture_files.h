#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/data/source.h"
#include "core/formats/images/image.h"

namespace tn {

// Labelled pictures by number. Thread-safe.
class PictureFiles {
 public:
  static std::unique_ptr<PictureFiles> FromRecords(const SourceOptions& options);
  // Each folder in `path_root` is a class. Classes and files are in the order of their names.
  static std::unique_ptr<PictureFiles> FromFolders(const SourceOptions& options);

  PictureFiles() = default;
  PictureFiles(const PictureFiles&) = delete;
  PictureFiles& operator=(const PictureFiles&) = delete;
  virtual ~PictureFiles() = default;

  virtual int64_t count() const = 0;
  // For an error.
  virtual std::string NameOf(int64_t index) const = 0;
  // Fills `labels`, which has the size that every picture's must have.
  virtual Image Read(int64_t index, int channels, std::vector<float>& labels) const = 0;
  virtual void RequireUnchanged(std::span<const int64_t> indices) const = 0;
  // Adds the picture's labels and its bytes, without decoding it.
  virtual void Identify(int64_t index, Digest& digest) const = 0;
};

}  // namespace tn
