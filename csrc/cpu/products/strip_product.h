// One thread's part of a matrix product whose operands the tiles cannot read well as they lie: those in 16
// bits, those to be rounded to 16 bits, and a wide transposed one on the left.
#pragma once

#include "core/tensor.h"
#include "cpu/simd/table.h"

namespace tg::kernels::cpu {

// A matrix whose dtype is known only at run time.
struct StoredMatrix {
  std::byte* data;
  DType dtype;
  int64_t row_stride, column_stride;

  StoredMatrix starting_at(int64_t row, int64_t column) const {
    return {data + (row * row_stride + column * column_stride) * item_size(dtype), dtype, row_stride,
            column_stride};
  }
};

// c (m, n) = a (m, k) b (k, n) + bias, summed in float32. Each operand is paired or widened one block at a
// time, which stays in cache, so those in 16 bits need contiguous rows or columns.
void multiply_in_strips(int64_t m, int64_t n, int64_t k, StoredMatrix a, StoredMatrix b, const float* bias,
                        StoredMatrix c);

// The same through rounded_product.h. Both operands need contiguous rows or columns.
void multiply_in_strips(int64_t m, int64_t n, int64_t k, StoredMatrix a, StoredMatrix b, const float* bias,
                        StoredMatrix c, const simd::RoundedLoops& loops);

}  // namespace tg::kernels::cpu
