// What a kind of reader has to provide: samples by number.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>

#include "core/text/digest.h"
#include "kernels/api/attrs.h"
#include "kernels/base/philox.h"

namespace tn {

struct SourceOptions {
  // Empty if it was not given.
  std::string Path(const std::string& name) const { return paths.contains(name) ? paths.at(name) : ""; }
  std::string RequiredPath(const std::string& name) const;
  // Attribute `name` as the shape of a sample.
  Shape SampleShape(std::string_view name) const;
  DType data_type() const { return attrs.Type("dtype"); }
  DType label_type() const { return attrs.Type("label_dtype", data_type()); }

  Attrs attrs;
  std::map<std::string, std::string> paths;
};

class Source {
 public:
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  virtual ~Source() = default;

  // Writes one sample as `dtype` and `label_dtype`. Many threads may call it at once.
  virtual void Load(int64_t index, RandomStream random, std::byte* data, std::byte* label) const = 0;
  // Adds all that tells this sample from any other, and nothing random. By default that is what Load writes.
  virtual void Identify(int64_t index, Digest& digest) const;
  // Throws if a file that these samples come from has changed. Load does so too; this is for samples read ahead.
  virtual void RequireUnchanged(std::span<const int64_t> /*indices*/) const {}

  int64_t count = 0;
  Shape data_shape;
  Shape label_shape;
  DType dtype;
  DType label_dtype;

 protected:
  explicit Source(const SourceOptions& options) : dtype(options.data_type()), label_dtype(options.label_type()) {}
};

struct SourceKind {
  std::string_view name;
  std::string_view paths;  // The options that name files, separated by spaces.
  AttrSchema attrs;        // Made with ReaderAttrs.
  bool reshuffles;         // For each pass, and not just once.
  int batches_ahead = 0;   // The default of prefetch_buffer.
  std::unique_ptr<Source> (*open)(const SourceOptions&);
};

// The options that every reader has, and then `own`, which must have batch_size and shuffle.
AttrSchema ReaderAttrs(std::initializer_list<AttrDef> own);

SourceKind CsvKind();
SourceKind MnistKind();
SourceKind ImageRecordKind();
SourceKind ImageFolderKind();

}  // namespace tn
