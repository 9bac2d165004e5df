#include "kernels/half_product.h"

#include "core/allocator.h"
#include "kernels/blocks.h"
#include "kernels/isa.h"

namespace tg::kernels {
namespace {

constexpr int64_t kBlockDepth = 256;
constexpr int64_t kBlockColumns = 64;

// An odd number of cache lines, so that the rows of a block do not evict each other.
int64_t roomy(int64_t length) {
  constexpr int64_t kLine = 64 / sizeof(float);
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

}  // namespace

void multiply_halves(int64_t m, int64_t n, int64_t k, StoredMatrix a, StoredMatrix b, const float* bias,
                     StoredMatrix c) {
  const int64_t most_depth = ceil_div(k, ceil_div(k, kBlockDepth));
  const bool is_narrowed = is_half(c.dtype);
  const Scratch<float> sums(is_narrowed ? m * ceil_div(n, kBlockColumns) * kBlockColumns : 0);
  const Scratch<float> left(is_half(a.dtype) ? roomy(m) * roomy(most_depth) : 0);
  const Scratch<float> right(roomy(most_depth) * roomy(kBlockColumns));
  for (int64_t inner = 0; inner < k; inner += most_depth) {
    const int64_t depth = std::min(most_depth, k - inner);
    const simd::Matrix<const float> rows = widened(a.starting_at(0, inner), m, depth, left.data());
    for (int64_t column = 0; column < n; column += kBlockColumns) {
      const int64_t columns = std::min(kBlockColumns, n - column);
      std::byte* corner = c.starting_at(0, column).data;
      // Sums that are finished in one go can all take the same place.
      float* target =
          is_narrowed ? sums.data() + (depth < k ? column * m : 0) : reinterpret_cast<float*>(corner);
      loops<float>().multiply(
          {m, columns, depth, rows, widened(b.starting_at(inner, column), depth, columns, right.data()),
           target, is_narrowed ? kBlockColumns : c.row_stride, inner > 0, bias ? bias + column : nullptr});
      if (is_narrowed && inner + depth == k)
        convert_runs(target, DType::Float32, kBlockColumns, corner, c.dtype, c.row_stride, m, columns);
    }
  }
}

}  // namespace tg::kernels
