// Copies between layouts and dtypes, and the helpers that let a kernel assume contiguous operands.
#pragma once

#include "kernels/kernel.h"

namespace tg::kernels {

// Broadcasts and converts `from` into `to`. They must not overlap, and may be on different devices.
TG_KERNEL(void, copy, const Tensor& from, const Tensor& to);

TG_KERNEL(void, fill_zero, const Tensor& tensor);

// vector[i] = start + i step
TG_KERNEL(void, fill_integer_range, int64_t start, int64_t step, const Tensor& vector);
TG_KERNEL(void, fill_real_range, double start, double step, const Tensor& vector);

// Copies each source to its target, which has the same shape.
TG_KERNEL(void, copy_each, const Operands& sources, const Operands& targets);

// The tensor itself if it is on the host, or undefined; otherwise a contiguous copy there, once the GPU is
// done.
Tensor on_host(const Tensor& tensor);

// A fresh contiguous copy, on the same device.
Tensor copied(const Tensor& tensor, DType dtype);

// The tensor itself if it is contiguous in this dtype, or undefined; otherwise a copy that is.
inline Tensor contiguous(const Tensor& tensor, DType dtype) {
  return !tensor || (tensor.is_contiguous() && tensor.dtype() == dtype) ? tensor : copied(tensor, dtype);
}

// A complex tensor as reals, with a last dimension of 2.
Tensor as_real_pairs(const Tensor& tensor);

// A contiguous stand-in of the given dtype for an output, or the output itself when it already is one.
class Staged {
 public:
  enum Start : uint8_t { kBlank, kCopy };
  Staged(const Tensor& target, DType dtype, Start start = kBlank);

  const Tensor& tensor() const { return staged_; }
  template <class T>
  T* data() const {
    return staged_.data_or_null<T>();
  }
  // Hands the result to the output.
  void commit() const;

 private:
  Tensor staged_, target_;
};

}  // namespace tg::kernels
