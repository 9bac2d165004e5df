#include "core/tensor.h"

namespace tg {

Tensor::Tensor(Ref<Storage> storage, int64_t byte_offset, Shape shape, Strides strides, DType dtype)
    : storage_(std::move(storage)),
      byte_offset_(byte_offset),
      numel_(count_elements(shape)),
      shape_(std::move(shape)),
      strides_(std::move(strides)),
      dtype_(dtype),
      device_(storage_ ? storage_->device() : Device::Cpu) {
  int64_t step = 1;
  for (int d = rank() - 1; d >= 0 && numel_ > 0; --d) {
    is_contiguous_ &= shape_[d] == 1 || strides_[d] == step;
    step *= shape_[d];
  }
}

Tensor Tensor::empty(const Shape& shape, DType dtype, Device device) {
  Tensor tensor;
  tensor.numel_ = count_elements(shape);
  tensor.shape_ = shape;
  tensor.strides_ = contiguous_strides(shape);
  tensor.dtype_ = dtype;
  tensor.device_ = device;
  tensor.storage_ = Storage::create(tensor.numel_ * item_size(dtype), device);
  return tensor;
}

Tensor Tensor::empty(const Shape& shape, const Strides& strides, DType dtype, Device device) {
  if (count_elements(shape) == 0) return {Storage::create(0, device), 0, shape, strides, dtype};
  const Extent extent = extent_of(shape, strides);
  const int64_t size = item_size(dtype);
  return {Storage::create(extent.length() * size, device), -extent.lowest * size, shape, strides, dtype};
}

bool Tensor::is_dense() const { return is_contiguous_ || has_strides(dense_strides_like(shape_, strides_)); }

bool Tensor::has_strides(const Strides& trailing) const {
  for (int d = -trailing.size(); d < 0; ++d) {
    if (size(d) > 1 && stride(d) != trailing.at(d)) return false;
  }
  return true;
}

bool Tensor::may_overlap(const Tensor& other) const {
  if (numel_ == 0 || other.numel_ == 0 || device_ != other.device_) return false;
  // Two storages can hold the same memory only when one of them borrows it.
  if (storage_.get() != other.storage_.get() && !storage_->is_borrowed() && !other.storage_->is_borrowed()) {
    return false;
  }
  const auto address_range = [](const Tensor& tensor) {
    const Extent extent = extent_of(tensor.shape_, tensor.strides_);
    const int64_t size = item_size(tensor.dtype_);
    const auto start = reinterpret_cast<intptr_t>(tensor.bytes());
    return std::pair(start + extent.lowest * size, start + (extent.highest + 1) * size);
  };
  const auto [begin, end] = address_range(*this);
  const auto [other_begin, other_end] = address_range(other);
  return begin < other_end && other_begin < end;
}

bool Tensor::is_same_view(const Tensor& other) const {
  return bytes() == other.bytes() && dtype_ == other.dtype_ && device_ == other.device_ &&
         shape_ == other.shape_ && has_strides(other.strides_);
}

Tensor Tensor::restrided(Shape shape, Strides strides, int64_t element_shift) const {
  Tensor view(storage_, byte_offset_, std::move(shape), std::move(strides), dtype_);
  if (view.numel_ > 0) view.byte_offset_ += element_shift * item_size(dtype_);
  return view;
}

Tensor Tensor::expanded(const Shape& shape) const {
  Strides strides(shape.size(), 0);
  for (int d = -rank(); d < 0; ++d) {
    if (size(d) == shape.at(d)) strides.at(d) = stride(d);
  }
  return restrided(shape, std::move(strides));
}

Tensor Tensor::permuted(const Dims& order) const {
  Shape shape = shape_;
  Strides strides = strides_;
  for (int d = -order.size(); d < 0; ++d) {
    shape.at(d) = size(order.at(d));
    strides.at(d) = stride(order.at(d));
  }
  return restrided(std::move(shape), std::move(strides));
}

Tensor Tensor::transposed(int a, int b) const {
  Shape shape = shape_;
  Strides strides = strides_;
  std::swap(shape.at(a), shape.at(b));
  std::swap(strides.at(a), strides.at(b));
  return restrided(std::move(shape), std::move(strides));
}

Tensor Tensor::with_dim_last(int dim) const {
  Shape shape = shape_;
  Strides strides = strides_;
  std::rotate(&shape.at(dim), &shape.at(dim) + 1, shape.end());
  std::rotate(&strides.at(dim), &strides.at(dim) + 1, strides.end());
  return restrided(std::move(shape), std::move(strides));
}

Tensor Tensor::narrowed(int dim, int64_t start, int64_t length) const {
  Shape shape = shape_;
  shape.at(dim) = length;
  return restrided(std::move(shape), strides_, start * stride(dim));
}

Tensor Tensor::selected(int dim, int64_t index) const {
  Shape shape = shape_;
  Strides strides = strides_;
  shape.erase(dim < 0 ? dim + rank() : dim);
  strides.erase(dim < 0 ? dim + rank() : dim);
  return restrided(std::move(shape), std::move(strides), index * stride(dim));
}

Tensor Tensor::viewed(const Shape& shape) const {
  if (count_elements(shape) != numel_) return {};
  if (is_contiguous_) return restrided(shape, contiguous_strides(shape));
  std::optional<Strides> strides = reshaped_strides(shape_, strides_, shape);
  return strides ? restrided(shape, std::move(*strides)) : Tensor();
}

void Promotion::add(const Tensor& operand, int rank) {
  const DType dtype = operand.is_number() ? default_dtype_like(operand.dtype()) : operand.dtype();
  std::optional<DType>& slot = by_standing_[operand.is_number() ? kNumber
                                            : rank == 0         ? kSingle
                                                                : kDimensioned];
  slot = slot ? promote(*slot, dtype) : dtype;
}

DType Promotion::result() const {
  std::optional<DType> lower;
  for (const std::optional<DType>& higher : by_standing_) {
    if (!higher) continue;
    if (!lower || category(*lower) <= category(*higher)) {
      lower = higher;
    } else if (is_floating(*higher)) {
      lower = complex_dtype(*higher);
    }
  }
  return lower.value_or(DType::Bool);
}

DType result_dtype(const Tensor& a, const Tensor& b) {
  Promotion promotion;
  promotion.add(a);
  promotion.add(b);
  return promotion.result();
}

}  // namespace tg
