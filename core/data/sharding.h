#pragma once

#include <memory>

#include "core/data/reader.h"
#include "core/distributed/kv_store.h"

namespace tn {

// This rank's range of the samples, if there are other ranks and all their readers hold the same ones; or else null.
// All ranks must call it.
std::shared_ptr<Reader> ShardOf(const Reader& reader, KVStore& store);

}  // namespace tn
