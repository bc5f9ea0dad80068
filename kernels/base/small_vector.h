#pragma once

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <memory>
#include <utility>

namespace tn {

// A vector that keeps its first `kInline` elements in place, so that an operator call rarely touches the heap.
template <class T, int kInline>
class SmallVector {
 public:
  using value_type = T;

  SmallVector() noexcept : data_(InlineData()) {}
  SmallVector(std::initializer_list<T> items) : SmallVector(items.begin(), items.end()) {}
  SmallVector(const T* first, const T* last) : SmallVector() { append(first, last); }
  SmallVector(const SmallVector& other) : SmallVector(other.begin(), other.end()) {}
  SmallVector(SmallVector&& other) noexcept : SmallVector() { Take(other); }
  ~SmallVector() { Reset(); }

  SmallVector& operator=(const SmallVector& other) {
    if (this != &other) {
      clear();
      append(other.begin(), other.end());
    }
    return *this;
  }
  SmallVector& operator=(SmallVector&& other) noexcept {
    if (this != &other) {
      Reset();
      Take(other);
    }
    return *this;
  }

  int size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* data() { return data_; }
  const T* data() const { return data_; }
  T* begin() { return data_; }
  const T* begin() const { return data_; }
  T* end() { return data_ + size_; }
  const T* end() const { return data_ + size_; }
  T& operator[](int index) { return data_[index]; }
  const T& operator[](int index) const { return data_[index]; }
  T& back() { return data_[size_ - 1]; }
  const T& back() const { return data_[size_ - 1]; }

  // The arguments must not refer to an element of this vector.
  template <class... Args>
  T& emplace_back(Args&&... args) {
    if (size_ == capacity_) reserve(2 * capacity_);
    T* item = ::new (static_cast<void*>(end())) T{std::forward<Args>(args)...};
    ++size_;
    return *item;
  }
  void push_back(T item) {
    if (size_ == capacity_) reserve(2 * capacity_);
    std::construct_at(end(), std::move(item));
    ++size_;
  }
  void append(const T* first, const T* last) {
    reserve(size_ + static_cast<int>(last - first));
    for (; first != last; ++first, ++size_) std::construct_at(end(), *first);
  }
  void insert(int index, T item) {
    push_back(std::move(item));
    std::rotate(begin() + index, end() - 1, end());
  }
  void erase(int index) {
    std::move(begin() + index + 1, end(), begin() + index);
    truncate(size_ - 1);
  }
  void truncate(int size) {
    std::destroy(begin() + size, end());
    size_ = size;
  }
  void clear() { truncate(0); }

  void reserve(int capacity) {
    if (capacity > capacity_) Grow(capacity);
  }

  friend bool operator==(const SmallVector& a, const SmallVector& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end(), [](const T& x, const T& y) { return x == y; });
  }

 private:
  T* InlineData() { return reinterpret_cast<T*>(inline_); }

  [[gnu::noinline]] void Grow(int capacity) {
    T* grown = std::allocator<T>().allocate(capacity);
    const int size = size_;
    std::uninitialized_move(begin(), end(), grown);
    Reset();
    data_ = grown;
    size_ = size;
    capacity_ = capacity;
  }

  void Reset() {
    clear();
    if (capacity_ != kInline) std::allocator<T>().deallocate(data_, capacity_);
    data_ = InlineData();
    capacity_ = kInline;
  }

  void Take(SmallVector& other) {
    if (other.capacity_ == kInline) {
      for (T& item : other) std::construct_at(data_ + size_++, std::move(item));
      other.clear();
    } else {
      data_ = std::exchange(other.data_, other.InlineData());
      size_ = std::exchange(other.size_, 0);
      capacity_ = std::exchange(other.capacity_, kInline);
    }
  }

  T* data_;
  int size_ = 0;
  int capacity_ = kInline;
  alignas(T) std::byte inline_[kInline * sizeof(T)];  // NOLINT(bugprone-sizeof-expression): T may be a pointer.
};

}  // namespace tn
