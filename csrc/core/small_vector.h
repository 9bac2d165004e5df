// A vector that keeps its first N elements inline, so that shapes and operand lists allocate nothing.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <type_traits>
#include <utility>

namespace tg {

template <class T, int N>
class SmallVector {
 public:
  using value_type = T;

  // Plain elements are copied as one block, used or not, so none of its bytes may be left unset.
  SmallVector() {
    if constexpr (kPlain) std::memset(inline_, 0, sizeof inline_);
  }
  explicit SmallVector(int64_t count) : SmallVector() { resize(count); }
  SmallVector(int64_t count, const T& value) : SmallVector() {
    reserve(count);
    while (size_ < count) new (data_ + size_++) T(value);
  }
  template <std::input_iterator Iterator>
  SmallVector(Iterator first, Iterator last) : SmallVector() {
    append(first, last);
  }
  SmallVector(std::initializer_list<T> values) : SmallVector() { append(values.begin(), values.end()); }
  SmallVector(const SmallVector& other) { copy_from(other); }
  SmallVector(SmallVector&& other) noexcept { move_from(other); }
  ~SmallVector() { release(); }

  SmallVector& operator=(const SmallVector& other) {
    if (this != &other) {
      clear();
      copy_from(other);
    }
    return *this;
  }
  SmallVector& operator=(SmallVector&& other) noexcept {
    if (this != &other) {
      release();
      data_ = inline_data();
      capacity_ = N;
      move_from(other);
    }
    return *this;
  }

  int size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* data() { return data_; }
  const T* data() const { return data_; }
  T* begin() { return data_; }
  T* end() { return data_ + size_; }
  const T* begin() const { return data_; }
  const T* end() const { return data_ + size_; }
  T& operator[](int64_t i) { return data_[i]; }
  const T& operator[](int64_t i) const { return data_[i]; }
  T& back() { return data_[size_ - 1]; }
  const T& back() const { return data_[size_ - 1]; }

  // Counts from the end when `i` is negative, as Python does.
  T& at(int64_t i) { return data_[i < 0 ? i + size_ : i]; }
  const T& at(int64_t i) const { return data_[i < 0 ? i + size_ : i]; }

  // The arguments must not refer into this vector.
  template <class... Args>
  T& emplace_back(Args&&... args) {
    if (size_ == capacity_) grow(size_ + 1);
    T* element = new (data_ + size_) T(std::forward<Args>(args)...);
    ++size_;
    return *element;
  }
  void push_back(T value) { emplace_back(std::move(value)); }
  void pop_back() { data_[--size_].~T(); }

  template <class Iterator>
  void append(Iterator first, Iterator last) {
    reserve(size_ + std::distance(first, last));
    for (; first != last; ++first) new (data_ + size_++) T(*first);
  }
  void append(const SmallVector& other) { append(other.begin(), other.end()); }
  void insert(int64_t position, T value) {
    emplace_back(std::move(value));
    for (int i = size_ - 1; i > position; --i) std::swap(data_[i], data_[i - 1]);
  }
  void erase(int64_t position) {
    std::move(begin() + position + 1, end(), begin() + position);
    pop_back();
  }
  void resize(int64_t count) {
    reserve(count);
    while (size_ > count) pop_back();
    while (size_ < count) new (data_ + size_++) T();
  }
  void reserve(int64_t count) {
    if (count > capacity_) grow(count);
  }
  void clear() {
    std::destroy(begin(), end());
    size_ = 0;
  }

  SmallVector first(int64_t count) const { return SmallVector(begin(), begin() + count); }
  SmallVector last(int64_t count) const { return SmallVector(end() - count, end()); }
  SmallVector without_last(int64_t count) const { return first(size_ - count); }

  friend SmallVector operator+(SmallVector head, const SmallVector& tail) {
    head.append(tail);
    return head;
  }
  friend bool operator==(const SmallVector& a, const SmallVector& b) {
    if (a.size_ != b.size_) return false;
    for (int i = 0; i < a.size_; ++i) {
      if (a[i] != b[i]) return false;
    }
    return true;
  }

 private:
  static constexpr bool kPlain = std::is_trivially_copyable_v<T>;

  T* inline_data() { return reinterpret_cast<T*>(inline_); }
  bool is_inline() const { return capacity_ == N; }

  void copy_from(const SmallVector& other) {
    if (kPlain && is_inline() && other.is_inline()) {
      std::memcpy(inline_, other.inline_, sizeof inline_);
      size_ = other.size_;
    } else {
      copy_elements(other);
    }
  }
  [[gnu::noinline]] void copy_elements(const SmallVector& other) { append(other.begin(), other.end()); }

  void move_from(SmallVector& other) {
    size_ = other.size_;
    if (!other.is_inline()) {
      data_ = std::exchange(other.data_, other.inline_data());
      capacity_ = std::exchange(other.capacity_, N);
      other.size_ = 0;
    } else if constexpr (kPlain) {
      std::memcpy(inline_, other.inline_, sizeof inline_);
    } else {
      std::uninitialized_move(other.begin(), other.end(), data_);
      other.clear();
    }
  }

  [[gnu::noinline]] void grow(int64_t needed) {
    if (needed > INT32_MAX / 2) throw std::bad_alloc();
    const int capacity = std::max(static_cast<int>(needed), 2 * capacity_);
    T* grown = std::allocator<T>().allocate(capacity);
    std::uninitialized_move(begin(), end(), grown);
    release();
    data_ = grown;
    capacity_ = capacity;
  }

  void release() {
    std::destroy(begin(), end());
    if (!is_inline()) std::allocator<T>().deallocate(data_, capacity_);
  }

  T* data_ = inline_data();
  int size_ = 0;
  int capacity_ = N;
  alignas(T) unsigned char inline_[N * sizeof(T)];
};

}  // namespace tg
