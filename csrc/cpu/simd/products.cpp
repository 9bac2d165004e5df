#include "cpu/simd/products.h"
#include "cpu/simd/elementwise/squares.h"

namespace tg::simd::TG_ISA {
namespace {

// A panel of b, this deep and one tile wide, is packed once and stays in cache for a block of a's rows.
constexpr int64_t kPanelDepth = 384;
constexpr int64_t kBlockRows = 384;

// Copies rows of at most `Vectors` whole vectors.
template <class T, int Vectors = 4>
void copy_vectors(Matrix<const T> from, int64_t rows, int64_t columns, T* to, int64_t stride) {
  if constexpr (Vectors > 0) {
    if (columns < Vectors * kLanes<T>) return copy_vectors<T, Vectors - 1>(from, rows, columns, to, stride);
    for (int64_t r = 0; r < rows; ++r) {
#pragma GCC unroll 4
      for (int c = 0; c < Vectors * kLanes<T>; c += kLanes<T>)
        store(to + r * stride + c, load(from.data + r * from.row_stride + c));
    }
  }
}

// Rows [row, row + Rows) of a product whose b has contiguous rows of whole vectors.
template <class T, class Operands, int Rows, int Vectors>
TG_INLINE void multiply_tile(const Product<T>& p, int64_t row) {
  constexpr int64_t kStep = kLanes<T>;
  const int64_t last_count = p.n - (Vectors - 1) * kStep;
  const int64_t a_stride = p.a.row_stride;
  const int64_t a_step = p.a.column_stride;
  const int64_t b_step = p.b.row_stride;
  const int64_t c_stride = p.c_stride;
  const T* a = p.a.data + row * a_stride;
  const T* b = p.b.data;
  T* c = p.c + row * c_stride;

  Vec<T> sums[Rows][Vectors] = {};
  for (int64_t left = p.k; left > 0; --left, a += a_step, b += b_step) {
    Vec<T> b_row[Vectors];
#pragma GCC unroll 4
    for (int j = 0; j < Vectors; ++j) b_row[j] = load(b + j * kStep);
#pragma GCC unroll 8
    for (int i = 0; i < Rows; ++i) {
      const auto a_element = Operands::broadcast(a[i * a_stride]);
#pragma GCC unroll 4
      for (int j = 0; j < Vectors; ++j) sums[i][j] = Operands::add_product(sums[i][j], a_element, b_row[j]);
    }
  }

  const T* addend = p.accumulate ? c : p.bias;
  const int64_t addend_stride = p.accumulate ? c_stride : 0;
#pragma GCC unroll 8
  for (int i = 0; i < Rows; ++i) {
#pragma GCC unroll 4
    for (int j = 0; j < Vectors; ++j) {
      const auto finish = [&](auto at) TG_LAMBDA_INLINE {
        at.store(c + i * c_stride, addend ? sums[i][j] + at.load(addend + i * addend_stride) : sums[i][j]);
      };
      if (j + 1 < Vectors || last_count == kStep) {
        finish(Cursor<T, false>{j * kStep});
      } else {
        finish(Cursor<T, true>{j * kStep, last_count});
      }
    }
  }
}

template <class T, class Operands, int Vectors = kTileVectors>
void multiply_panel(const Product<T>& p) {
  if constexpr (Vectors > 1) {
    if (p.n <= (Vectors - 1) * kLanes<T>) return multiply_panel<T, Operands, Vectors - 1>(p);
  }
  constexpr int kRows = kTileRows<Vectors>;
  int64_t row = 0;
  // Two rows alone keep too few sums in flight, so 6 + 2 become 4 + 4.
  const int64_t tall_end = kRows == 6 && p.m % 6 == 2 ? p.m - 8 : p.m;
  for (; row + kRows <= tall_end; row += kRows) multiply_tile<T, Operands, kRows, Vectors>(p, row);
  for (; row + 4 <= p.m; row += 4) multiply_tile<T, Operands, 4, Vectors>(p, row);
  for (; row + 2 <= p.m; row += 2) multiply_tile<T, Operands, 2, Vectors>(p, row);
  if (row < p.m) multiply_tile<T, Operands, 1, Vectors>(p, row);
}

// Packing pays unless b's rows are already close together, or few rows of a will read them.
template <class T>
bool is_worth_packing(const Product<T>& panel) {
  constexpr int64_t kCompactBytes = 32 << 10;
  if (panel.b.column_stride != 1 || panel.n % kLanes<T> != 0) return true;
  const int64_t spread = panel.b.row_stride * panel.k * static_cast<int64_t>(sizeof(T));
  return panel.b.row_stride > kTileVectors * kLanes<T> && panel.m > 2 * kTileRows<> && spread > kCompactBytes;
}

}  // namespace

template <class T>
void pack(Matrix<const T> from, int64_t rows, int64_t columns, T* to, int64_t stride) {
  if (from.column_stride != 1 && from.row_stride == 1) {
    return transpose_by_squares<T, true>(from.data, from.column_stride, to, stride, columns, rows);
  }
  if (from.column_stride == 1 && columns % kLanes<T> == 0 && columns <= 4 * kLanes<T>)
    return copy_vectors<T>(from, rows, columns, to, stride);
  for (int64_t r = 0; r < rows; ++r, to += stride) {
    const T* row = from.data + r * from.row_stride;
    for_vectors<T>(columns, [&](auto at) TG_LAMBDA_INLINE {
      Vec<T> values{};
      if (from.column_stride == 1) {
        values = at.load(row);
      } else if (from.column_stride == 0) {
        values = at.pad(splat<Vec<T>>(*row), 0);
      } else {
        for (int64_t i = 0; i < at.count; ++i) values[i] = row[(at.index + i) * from.column_stride];
      }
      store(to + at.index, values);
    });
  }
}

template <class T, class Operands>
void multiply(const Product<T>& product) {
  constexpr int64_t kWidth = kTileVectors * kLanes<T>;
  alignas(64) T packed[kPanelDepth * kWidth];
  const int64_t steps = (product.k + kPanelDepth - 1) / kPanelDepth;
  const int64_t depth = (product.k + steps - 1) / steps;
  for (int64_t row = 0; row < product.m; row += kBlockRows) {
    for (int64_t inner = 0; inner < product.k; inner += depth) {
      for (int64_t column = 0; column < product.n; column += kWidth) {
        Product<T> panel{smaller(kBlockRows, product.m - row),
                         smaller(kWidth, product.n - column),
                         smaller(depth, product.k - inner),
                         starting_at(product.a, row, inner),
                         starting_at(product.b, inner, column),
                         product.c + row * product.c_stride + column,
                         product.c_stride,
                         product.accumulate || inner > 0,
                         product.bias ? product.bias + column : nullptr};
        if (!product.is_b_packed && is_worth_packing(panel)) {
          const int64_t stride = (panel.n + kLanes<T> - 1) / kLanes<T> * kLanes<T>;
          pack(panel.b, panel.k, panel.n, packed, stride);
          panel.b = {packed, stride, 1};
        }
        multiply_panel<T, Operands>(panel);
      }
    }
  }
}

template void multiply(const Product<float>&);
template void multiply(const Product<double>&);
template void multiply<float, Pairs>(const Product<float>&);
template void pack(Matrix<const float>, int64_t, int64_t, float*, int64_t);
template void pack(Matrix<const double>, int64_t, int64_t, double*, int64_t);

void install_products(Table& table) {
  table.f32.multiply = multiply<float>;
  table.f64.multiply = multiply<double>;
  table.pairs.multiply = multiply<float, Pairs>;
}

}  // namespace tg::simd::TG_ISA
