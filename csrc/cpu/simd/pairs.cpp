// Makes pairs out of matrices whose neighbours in a sum are a row apart or are float32, and splits them
// again.
#include "cpu/simd/pairs.h"

#include "cpu/simd/products.h"

namespace tg::simd::TG_ISA {
namespace {

constexpr int64_t kStep = kLanes<float>;
constexpr int64_t kSide = 64;  // of a rounded block, in pairs

void pair_rows(const uint16_t* from, int64_t from_stride, float* to, int64_t to_stride, int64_t rows,
               int64_t columns) {
  for (int64_t r = 0; r < rows; r += 2, to += to_stride) {
    const bool has_odd = r + 1 < rows;
    const uint16_t* __restrict even = from + r * from_stride;
    const uint16_t* __restrict odd = has_odd ? even + from_stride : even;
    const uint32_t kept = has_odd ? 0xffffffff : 0xffff;
    for (int64_t c = 0; c < columns; ++c)
      to[c] = __builtin_bit_cast(float, (even[c] | uint32_t{odd[c]} << 16) & kept);
  }
}

void split_rows(const float* from, float* to, int64_t rows, int64_t columns) {
  for (int64_t r = 0; r < rows; r += 2, from += columns, to += 2 * columns) {
    for (int64_t c = 0; c < columns; c += kStep) {
      const Vec<float> pairs = load(from + c);
      store(to + c, even_members(pairs));
      if (r + 1 < rows) store(to + columns + c, odd_members(pairs));
    }
  }
}

// (rows, columns) -> (rows, columns / 2)
Matrix<const float> round_along_rows(Matrix<const float> x, int64_t rows, int64_t columns, float* block) {
  for (int64_t r = 0; r < rows; ++r) {
    const float* row = x.data + r * x.row_stride;
    for (int64_t c = 0; c < columns; c += 2 * kStep) {
      store(block + r * kSide + c / 2,
            round_to_pairs(load_within(row, c, columns), load_within(row, c + kStep, columns)));
    }
  }
  return {block, kSide, 1};
}

// (rows, columns) -> (rows / 2, columns)
Matrix<const float> round_across_rows(Matrix<const float> x, int64_t rows, int64_t columns, float* block) {
  for (int64_t r = 0; r < rows; r += 2) {
    const float* row = x.data + r * x.row_stride;
    for_vectors<float>(columns, [&](auto at) TG_LAMBDA_INLINE {
      const Vec<float> even = at.load(row);
      const Vec<float> odd = r + 1 < rows ? at.load(row + x.row_stride) : Vec<float>{};
      store(block + r / 2 * kSide + at.index,
            round_to_pairs(shuffle<zipped_lane<0>>(even, odd), shuffle<zipped_lane<1>>(even, odd)));
    });
  }
  return {block, kSide, 1};
}

}  // namespace

void multiply_rounded(const Product<float>& p) {
  alignas(64) float left[kSide * kSide];
  alignas(64) float right[kSide * kSide];
  for (int64_t row = 0; row < p.m; row += kSide) {
    const int64_t rows = smaller(kSide, p.m - row);
    for (int64_t inner = 0; inner < p.k; inner += 2 * kSide) {
      const int64_t depth = smaller(2 * kSide, p.k - inner);
      const Matrix<const float> corner = starting_at(p.a, row, inner);
      const Matrix<const float> a =
          corner.column_stride == 1 ? round_along_rows(corner, rows, depth, left)
                                    : transposed(round_across_rows(transposed(corner), depth, rows, left));
      for (int64_t column = 0; column < p.n; column += kSide) {
        const int64_t columns = smaller(kSide, p.n - column);
        multiply<float, Pairs>(
            {.m = rows,
             .n = columns,
             .k = (depth + 1) / 2,
             .a = a,
             .b = round_across_rows(starting_at(p.b, inner, column), depth, columns, right),
             .c = p.c + row * p.c_stride + column,
             .c_stride = p.c_stride,
             .accumulate = p.accumulate || inner > 0,
             .bias = p.bias ? p.bias + column : nullptr,
             .is_b_packed = true});
      }
    }
  }
}

void install_pairs(Table& table) {
  table.pairs.pair_rows = pair_rows;
  table.pairs.split_rows = split_rows;
}

}  // namespace tg::simd::TG_ISA
