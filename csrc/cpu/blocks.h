// Lets a loop over float32 or float64 work on a 16-bit tensor, one block at a time, while that is in cache.
#pragma once

#include "core/allocator.h"
#include "core/tensor.h"
#include "cpu/simd/table.h"

namespace tg::kernels::cpu {

// `rows` runs of `width` elements, `stride` apart, from this offset in a tensor on.
struct Runs {
  int64_t first, rows, width, stride;
};

// Converts runs that are `from_stride` apart into runs that are `to_stride` apart.
void convert_runs(const void* from, DType from_dtype, int64_t from_stride, void* to, DType to_dtype,
                  int64_t to_stride, int64_t rows, int64_t width);

// One thread's window on a tensor that must outlive it. When the tensor's dtype is T, nothing is copied.
template <class T>
class Blocks {
 public:
  // No block has more than `capacity` elements. An undefined tensor gives null blocks.
  Blocks(const Tensor& tensor, int64_t capacity)
      : tensor_(tensor),
        is_direct_(!tensor || tensor.dtype() == dtype_of<T>()),
        buffer_(is_direct_ ? 0 : capacity) {}

  // Where to write the runs, before `commit`.
  simd::Matrix<T> place(Runs runs) const {
    if (!is_direct_) return {buffer_.data(), runs.width, 1};
    return {tensor_ ? tensor_.data<T>() + runs.first : nullptr, runs.stride, 1};
  }
  void commit(Runs runs) const {
    if (is_direct_) return;
    convert_runs(buffer_.data(), dtype_of<T>(), runs.width, stored(runs), tensor_.dtype(), runs.stride,
                 runs.rows, runs.width);
  }
  simd::Matrix<const T> read(Runs runs) const {
    if (!is_direct_)
      convert_runs(stored(runs), tensor_.dtype(), runs.stride, buffer_.data(), dtype_of<T>(), runs.width,
                   runs.rows, runs.width);
    const simd::Matrix<T> block = place(runs);
    return {block.data, block.row_stride, 1};
  }

 private:
  std::byte* stored(Runs runs) const { return tensor_.bytes() + runs.first * item_size(tensor_.dtype()); }

  const Tensor& tensor_;
  bool is_direct_;
  Scratch<T> buffer_;
};

}  // namespace tg::kernels::cpu
