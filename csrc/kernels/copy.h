// Copies between layouts and dtypes, and the helpers that let a kernel assume contiguous operands.
#pragma once

#include "core/tensor.h"

namespace tg::kernels {

// Broadcasts and converts `from` into `to`. They must not overlap.
void copy(const Tensor& from, const Tensor& to);

void fill_zero(const Tensor& tensor);

// vector[i] = start + i step, computed in int64 or double.
template <class T>
void fill_range(T start, T step, const Tensor& vector);

// A fresh contiguous copy.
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
