#pragma once

#include <memory>

#include "core/memory/buffer_pool.h"
#include "kernels/api/device.h"
#include "kernels/base/shape.h"

namespace tn {

class Storage;

// A dense row-major run of a storage. Copies share the storage. It knows nothing of gradients.
class NDArray {
 public:
  NDArray() = default;
  NDArray(std::shared_ptr<Storage> storage, int64_t byte_offset, ArraySpec spec)
      : storage_(std::move(storage)), byte_offset_(byte_offset), spec_(std::move(spec)) {}

  // The contents are undefined. `purpose` is static text that names what the array is for.
  static NDArray Allocate(ArraySpec spec, DeviceId device, const char* purpose);
  // Zeros, for an array that may never be used: a large one takes no resident memory until then.
  static NDArray Untouched(ArraySpec spec, DeviceId device, const char* purpose);
  // `data` holds spec.bytes() bytes.
  static NDArray FromHost(ArraySpec spec, DeviceId device, const void* data, const char* purpose);

  explicit operator bool() const { return storage_ != nullptr; }
  const ArraySpec& spec() const { return spec_; }
  const Shape& shape() const { return spec_.shape; }
  DType dtype() const { return spec_.dtype; }
  int64_t byte_offset() const { return byte_offset_; }
  Storage& storage() const { return *storage_; }
  std::weak_ptr<Storage> weak_storage() const { return storage_; }
  DeviceId device() const;
  // For an empty array, one that claims nothing.
  Claim ClaimFor(Holder holder) const;

  bool IsWholeStorage() const;
  bool SharesStorageWith(const NDArray& other) const { return storage_ == other.storage_; }
  // No other array, and no queued work, refers to the storage.
  bool IsSoleOwner() const { return storage_.use_count() == 1; }

  // `shape.elements()` elements from element `first` on; the caller has checked the bounds.
  NDArray View(int64_t first, Shape shape) const {
    return {storage_, byte_offset_ + first * SizeOf(dtype()), {std::move(shape), dtype()}};
  }

  // These wait, and raise a failure that the array carries.
  void Wait() const;
  void CopyToHost(void* to) const;
  void CopyFromHost(const void* from) const;
  // Returns the array's address, and from now on keeps the storage plain and up to date for foreign code.
  std::byte* Share() const;

 private:
  std::shared_ptr<Storage> storage_;
  int64_t byte_offset_ = 0;
  ArraySpec spec_;
};

using NDArrays = SmallVector<NDArray, 3>;

// Gives `to` the contents of `from`, which has its spec and is of no further use. Where it can, it swaps their memory.
void MoveContents(NDArray from, const NDArray& to, int64_t submitter);

}  // namespace tn
