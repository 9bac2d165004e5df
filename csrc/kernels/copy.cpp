#include "kernels/copy.h"

namespace tg::kernels {

Tensor on_host(const Tensor& tensor) {
  if (tensor.device() == Device::Cpu) return tensor;
  Tensor result = Tensor::empty(tensor.shape(), tensor.dtype());
  copy(tensor, result);
  return result;
}

Tensor copied(const Tensor& tensor, DType dtype) {
  Tensor result = Tensor::empty(tensor.shape(), dtype, tensor.device());
  copy(tensor, result);
  return result;
}

Tensor as_real_pairs(const Tensor& tensor) {
  Strides strides = tensor.strides();
  for (int64_t& stride : strides) stride *= 2;
  return {Ref<Storage>::share(tensor.storage()), tensor.byte_offset(), tensor.shape() + Shape{2},
          strides + Strides{1}, real_dtype(tensor.dtype())};
}

Staged::Staged(const Tensor& target, DType dtype, Start start) {
  if (!target || (target.is_contiguous() && target.dtype() == dtype)) {
    staged_ = target;
  } else {
    staged_ = start == kCopy ? copied(target, dtype) : Tensor::empty(target.shape(), dtype, target.device());
    target_ = target;
  }
}

void Staged::commit() const {
  if (target_) copy(staged_, target_);
}

}  // namespace tg::kernels
