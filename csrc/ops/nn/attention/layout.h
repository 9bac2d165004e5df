// How attention and its rotary embedding lay out their results.
#pragma once

#include "autograd/op.h"

namespace tg {

// Shaped and ordered like x, with rows of `width` that are contiguous. Heads that were split from a wider
// dimension can then be merged again without a copy.
inline Spec rows_like(const Tensor& x, int64_t width) {
  const Shape rows = x.shape().without_last(1);
  Strides strides = dense_strides_like(rows, x.strides().without_last(1));
  for (int64_t& stride : strides) stride *= width;
  return {rows + Shape{width}, x.dtype(), strides + Strides{1}};
}

}  // namespace tg
