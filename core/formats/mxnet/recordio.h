// MXNet's RecordIO. docs/formats.md has the layout.
#pragma once

#include <vector>

#include "core/io/input.h"

namespace tn {

// Where each record begins. It checks the framing of the whole file.
std::vector<int64_t> FindRecords(const Input& input);

// The offsets in an .idx file.
std::vector<int64_t> ReadRecordIndex(const Input& input);

// `*next`, if it is given, becomes the offset after the record.
std::string ReadRecordAt(const Input& input, int64_t offset, int64_t* next = nullptr);

// Returns the file's new size. A failure leaves it at the old one.
int64_t AppendRecord(const std::string& path, std::string_view record);

struct ImageRecord {
  std::vector<float> labels;
  std::string_view picture;  // Part of the record.
};

// Throws kBadFile, without the file's name.
ImageRecord UnpackImage(std::string_view record);

}  // namespace tn
