#include "kernels/half_product.h"

#include <cstring>

#include "core/allocator.h"
#include "kernels/blocks.h"
#include "kernels/isa.h"

namespace tg::kernels {
namespace {

constexpr int64_t kBlockDepth = 256;  // in floats or in pairs
constexpr int64_t kBlockColumns = 64;
constexpr int64_t kLine = 64 / sizeof(float);
constexpr int64_t kSlack = 2 * kLine;  // the most that `roomy` adds

// An odd number of cache lines, so that the rows of a block do not evict each other. Rows of one tile's width
// are read whole, so they can touch, and then need no packing.
int64_t roomy(int64_t length) {
  if (length == simd_table().tile_vectors * simd_table().vector_bytes / 4) return length;
  return (ceil_div(length, kLine) | 1) * kLine;
}

// The first (rows, columns) of a matrix in float32: the matrix itself, or a copy in the same order.
simd::Matrix<const float> widened(StoredMatrix from, int64_t rows, int64_t columns, float* buffer) {
  if (!is_half(from.dtype))
    return {reinterpret_cast<const float*>(from.data), from.row_stride, from.column_stride};
  if (from.column_stride != 1) {
    const auto flipped = widened({from.data, from.dtype, from.column_stride, 1}, columns, rows, buffer);
    return {flipped.data, 1, flipped.row_stride};
  }
  const int64_t stride = roomy(columns);
  convert_runs(from.data, from.dtype, from.row_stride, buffer, DType::Float32, stride, rows, columns);
  return {buffer, stride, 1};
}

// The first (rows, depth) of a bfloat16 matrix as (rows, depth / 2) pairs: the matrix itself, or a copy in
// the same order.
simd::Matrix<const float> paired_across(StoredMatrix from, int64_t rows, int64_t depth, float* buffer) {
  const auto* values = reinterpret_cast<const uint16_t*>(from.data);
  if (from.column_stride != 1) {
    simd_table().pairs.pair_rows(values, from.column_stride, buffer, roomy(rows), depth, rows);
    return {buffer, 1, roomy(rows)};
  }
  if (depth % 2 == 0 && from.row_stride % 2 == 0 && reinterpret_cast<uintptr_t>(values) % sizeof(float) == 0)
    return {reinterpret_cast<const float*>(values), from.row_stride / 2, 1};
  const int64_t pairs = ceil_div(depth, 2);
  const int64_t stride = roomy(pairs);
  for (int64_t r = 0; r < rows; ++r) {
    buffer[r * stride + pairs - 1] = 0;
    std::memcpy(buffer + r * stride, values + r * from.row_stride, depth * sizeof(uint16_t));
  }
  return {buffer, stride, 1};
}

simd::Matrix<const float> paired_down(StoredMatrix from, int64_t depth, int64_t columns, float* buffer) {
  const auto flipped =
      paired_across({from.data, from.dtype, from.column_stride, from.row_stride}, columns, depth, buffer);
  return {flipped.data, flipped.column_stride, flipped.row_stride};
}

}  // namespace

void multiply_halves(int64_t m, int64_t n, int64_t k, StoredMatrix a, StoredMatrix b, const float* bias,
                     StoredMatrix c) {
  const bool pairs = a.dtype == b.dtype && multiplies_pairs(a.dtype);
  const int64_t terms = pairs ? 2 : 1;  // in each step of a tile
  const auto left_block = pairs ? paired_across : widened;
  const auto right_block = pairs ? paired_down : widened;
  const auto multiply = pairs ? simd_table().pairs.multiply : loops<float>().multiply;

  const int64_t most_steps = ceil_div(k, terms * ceil_div(k, terms * kBlockDepth));
  const bool is_narrowed = is_half(c.dtype);
  const Scratch<float> sums(is_narrowed ? m * ceil_div(n, kBlockColumns) * kBlockColumns : 0);
  const Scratch<float> left(is_half(a.dtype) ? (m + kSlack) * (most_steps + kSlack) : 0);
  const Scratch<float> right((most_steps + kSlack) * (kBlockColumns + kSlack));
  for (int64_t inner = 0; inner < k; inner += terms * most_steps) {
    const int64_t depth = std::min(terms * most_steps, k - inner);
    const simd::Matrix<const float> rows = left_block(a.starting_at(0, inner), m, depth, left.data());
    for (int64_t column = 0; column < n; column += kBlockColumns) {
      const int64_t columns = std::min(kBlockColumns, n - column);
      std::byte* corner = c.starting_at(0, column).data;
      // Sums that are finished in one go can all take the same place.
      float* target =
          is_narrowed ? sums.data() + (depth < k ? column * m : 0) : reinterpret_cast<float*>(corner);
      multiply({m, columns, ceil_div(depth, terms), rows,
                right_block(b.starting_at(inner, column), depth, columns, right.data()), target,
                is_narrowed ? kBlockColumns : c.row_stride, inner > 0, bias ? bias + column : nullptr});
      if (is_narrowed && inner + depth == k)
        convert_runs(target, DType::Float32, kBlockColumns, corner, c.dtype, c.row_stride, m, columns);
    }
  }
}

}  // namespace tg::kernels
