#include "core/data/sharding.h"

#include "core/engine/interruption.h"
#include "kernels/base/text.h"

namespace tn {
namespace {

// The ranks compare after each run of samples. So they stop early if they differ, and none waits long for another.
constexpr int64_t kSamplesInARun = 1024;

bool AllHoldTheSame(const Reader& reader, KVStore& store) {
  const Source& source = reader.source();
  const std::string outline = reader.is_whole()
                                  ? Text({source.count, " samples of ", source.data_shape, " and ", source.label_shape})
                                  : Text({"the part of rank ", store.rank()});
  if (!store.AllGive(outline) || !reader.is_whole()) return false;
  for (int64_t first = 0; first < source.count; first += kSamplesInARun) {
    Digest digest;
    for (int64_t index = first; index < std::min(first + kSamplesInARun, source.count); ++index) {
      CheckInterruption();
      source.Identify(index, digest);
    }
    if (!store.AllGive(digest.Hex())) return false;
  }
  return true;
}

}  // namespace

std::shared_ptr<Reader> ShardOf(const Reader& reader, KVStore& store) {
  if (store.size() == 1 || !AllHoldTheSame(reader, store)) return nullptr;
  return std::make_shared<Reader>(reader, store.rank(), store.size());
}

}  // namespace tn
