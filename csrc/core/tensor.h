// A strided array with no gradient: storage, offset, shape, strides and dtype.
#pragma once

#include <cstring>
#include <span>

#include "core/dtype.h"
#include "core/error.h"
#include "core/shape.h"
#include "core/storage.h"

namespace tg {

class Tensor {
 public:
  Tensor() = default;  // undefined: stands for an optional operand that was left out
  // The caller vouches that the layout stays inside the storage.
  Tensor(Ref<Storage> storage, int64_t byte_offset, Shape shape, Strides strides, DType dtype);

  static Tensor empty(const Shape& shape, DType dtype, Device device = Device::Cpu);
  static Tensor empty(const Shape& shape, const Strides& strides, DType dtype, Device device = Device::Cpu);

  // A plain number as an operand. It is 0-d and on the host, and yields to the dtype of any real tensor of
  // its category.
  template <class T>
  static Tensor number(T value) {
    Tensor tensor = empty({}, dtype_of<T>());
    *tensor.data<T>() = value;
    tensor.is_number_ = true;
    return tensor;
  }

  template <class T>
  static Tensor from(std::span<const T> values, const Shape& shape) {
    Tensor tensor = empty(shape, dtype_of<T>());
    if (std::ssize(values) != tensor.numel())
      fail("cannot give ", values.size(), " values the shape ", shape);
    std::copy(values.begin(), values.end(), tensor.data<T>());
    return tensor;
  }

  explicit operator bool() const { return static_cast<bool>(storage_); }
  const Shape& shape() const { return shape_; }
  const Strides& strides() const { return strides_; }
  int rank() const { return shape_.size(); }
  int64_t size(int64_t dim) const { return shape_.at(dim); }
  int64_t stride(int64_t dim) const { return strides_.at(dim); }
  int64_t numel() const { return numel_; }
  DType dtype() const { return dtype_; }
  Device device() const { return device_; }
  int64_t byte_offset() const { return byte_offset_; }
  Storage& storage() const { return *storage_; }
  bool is_number() const { return is_number_; }
  void mark_as_number() { is_number_ = true; }
  // Whether an op chose these strides for speed, where the program expects contiguous ones. See Var::value.
  bool is_provisional() const { return is_provisional_; }
  void mark_as_provisional() { is_provisional_ = true; }

  std::byte* bytes() const { return storage_->data() + byte_offset_; }
  template <class T>
  T* data() const {
    return reinterpret_cast<T*>(bytes());
  }
  // Null for an undefined tensor.
  template <class T>
  T* data_or_null() const {
    return storage_ ? data<T>() : nullptr;
  }

  bool is_contiguous() const { return is_contiguous_; }
  // Contiguous in some order of its dimensions.
  bool is_dense() const;
  bool overlaps_itself() const { return !is_contiguous_ && tg::overlaps_itself(shape_, strides_); }
  bool has_strides(const Strides& trailing) const;
  // Whether the two address ranges meet.
  bool may_overlap(const Tensor& other) const;
  // Whether each position is the same memory in both.
  bool is_same_view(const Tensor& other) const;

  // Views. They check nothing: ops do.
  Tensor restrided(Shape shape, Strides strides, int64_t element_shift = 0) const;
  Tensor expanded(const Shape& shape) const;
  Tensor permuted(const Dims& order) const;
  Tensor transposed(int a = -2, int b = -1) const;
  Tensor with_dim_last(int dim) const;
  Tensor narrowed(int dim, int64_t start, int64_t length) const;
  Tensor selected(int dim, int64_t index) const;
  // Undefined when the strides do not allow it.
  Tensor viewed(const Shape& shape) const;

 private:
  Ref<Storage> storage_;
  int64_t byte_offset_ = 0;
  int64_t numel_ = 0;
  Shape shape_;
  Strides strides_;
  DType dtype_ = DType::Float32;
  Device device_ = Device::Cpu;
  bool is_contiguous_ = true;
  bool is_number_ = false;
  bool is_provisional_ = false;
};

// The tensors that an op or kernel works on.
class Operands {
 public:
  Operands() = default;
  Operands(std::initializer_list<const Tensor*> tensors) : tensors_(tensors) {}

  void add(const Tensor& tensor) { tensors_.push_back(&tensor); }
  int size() const { return tensors_.size(); }
  const Tensor& operator[](int i) const { return *tensors_[i]; }

 private:
  SmallVector<const Tensor*, 8> tensors_;
};

// PyTorch's promotion: within a category, tensors with dimensions outrank 0-d ones, which outrank numbers.
class Promotion {
 public:
  void add(const Tensor& operand) { add(operand, operand.rank()); }
  // As if it had this rank.
  void add(const Tensor& operand, int rank);
  DType result() const;

 private:
  enum Standing : uint8_t { kNumber, kSingle, kDimensioned, kStandingCount };

  std::optional<DType> by_standing_[kStandingCount];
};

// The dtype of an arithmetic op on these two.
DType result_dtype(const Tensor& a, const Tensor& b);

}  // namespace tg
