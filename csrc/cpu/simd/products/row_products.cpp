// Dot products that read each weight once, in the format that it is stored in: memory sets their pace.
#include "cpu/simd/products/row_products.h"

#include "cpu/simd/products/read_ahead.h"
#include "cpu/simd/products/weight_formats.h"

namespace tg::simd::TG_ISA {
namespace {

using V = Vec<float>;
constexpr int64_t kStep = kLanes<float>;
constexpr int kTileOutputs = 2;
constexpr int kTileRows = 4;

// The `Rows` by `Outputs` elements of y from (row, output) on.
template <class Format, int Rows, int Outputs>
TG_INLINE void multiply_tile(const RowProduct& p, int64_t row, int64_t output) {
  using Stored = typename Format::Stored;
  constexpr int64_t kStepBytes = Outputs * kStep * sizeof(Stored);
  const int64_t depth = p.depth;
  const int64_t stride = p.weight_stride;
  const float* x = p.x + row * depth;
  const Stored* weight = static_cast<const Stored*>(p.weight) + output * stride;
  uintptr_t ahead = reinterpret_cast<uintptr_t>(weight + Outputs * stride) + kBytesAhead;
  const bool is_read_once = Rows == 1 && skips_caches(p.rows);

  V sums[Rows][Outputs] = {};
  int64_t inner = 0;
  for (; inner + kStep <= depth; inner += kStep) {
    read_ahead<kStepBytes>(ahead, is_read_once);
#pragma GCC unroll 4
    for (int j = 0; j < Outputs; ++j) {
      const V values = Format::widen(weight + j * stride + inner);
#pragma GCC unroll 4
      for (int i = 0; i < Rows; ++i) sums[i][j] += load(x + i * depth + inner) * values;
    }
  }
#pragma GCC unroll 4
  for (int j = 0; j < Outputs; ++j) {
    if (inner < depth) {
      const V tail = widen_within<Format>(weight + j * stride, inner, depth);
#pragma GCC unroll 4
      for (int i = 0; i < Rows; ++i) sums[i][j] += load_first(x + i * depth + inner, depth - inner) * tail;
    }
#pragma GCC unroll 4
    for (int i = 0; i < Rows; ++i)
      p.y[(row + i) * p.y_stride + output + j] = sum_lanes(sums[i][j]) + (p.bias ? p.bias[output + j] : 0);
  }
}

// Rows after the first tile find its weights in the cache.
template <class Format, int Outputs>
void multiply_outputs(const RowProduct& p, int64_t output) {
  int64_t row = 0;
  for (; row + kTileRows <= p.rows; row += kTileRows)
    multiply_tile<Format, kTileRows, Outputs>(p, row, output);
  if (p.rows - row == 3) multiply_tile<Format, 3, Outputs>(p, row, output);
  if (p.rows - row == 2) multiply_tile<Format, 2, Outputs>(p, row, output);
  if (p.rows - row == 1) multiply_tile<Format, 1, Outputs>(p, row, output);
}

template <class Format>
void multiply_all(const RowProduct& p) {
  int64_t output = 0;
  for (; output + kTileOutputs <= p.outputs; output += kTileOutputs)
    multiply_outputs<Format, kTileOutputs>(p, output);
  for (; output < p.outputs; ++output) multiply_outputs<Format, 1>(p, output);
}

void multiply_rows(const RowProduct& product) {
  with_format(product.format, [&]<class Format>(Format) { multiply_all<Format>(product); });
}

}  // namespace

void install_row_products(Table& table) { table.multiply_rows = multiply_rows; }

}  // namespace tg::simd::TG_ISA
