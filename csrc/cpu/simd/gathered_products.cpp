// The register-tiled product behind convolutions, which reads an image in place of its unfolded copy.
#include "cpu/simd/images/tile.h"
#include "cpu/simd/products.h"

namespace tg::simd::TG_ISA {
namespace {

// A tile that reaches past the last row repeats that row. The first tiles also fetch what follows b, which is
// the next piece of the weights, or few rows would wait for memory at each.
template <class T, class Operands, int Rows, int Vectors>
TG_INLINE void multiply_tile(const GatheredProduct<T>& p, int64_t row) {
  constexpr int64_t kStep = kLanes<T>;
  const T* a[Rows];
#pragma GCC unroll 8
  for (int i = 0; i < Rows; ++i) a[i] = p.a + p.a_rows[smaller(row + i, p.m - 1)];

  Vec<T> sums[Rows][Vectors] = {};
  const T* b = p.b;
  constexpr int64_t kLine = 64 / sizeof(T);
  const int64_t fetched = row / kTileRows<Vectors> * kLine * p.k;
  const int64_t ahead_step = fetched < p.k * Vectors * kStep ? kLine : 0;
  const T* ahead = ahead_step != 0 ? b + p.k * Vectors * kStep + fetched : b;
  const int64_t* const end = p.a_columns + p.k;
#pragma GCC unroll 2
  for (const int64_t* column = p.a_columns; column != end; ++column, b += Vectors * kStep) {
    if constexpr (kVectorBytes == 64 && Vectors == kTileVectors) {  // narrower tiles have no load to spare
      __builtin_prefetch(ahead, 0, 2);
      ahead += ahead_step;
    }
    Vec<T> b_row[Vectors];
#pragma GCC unroll 4
    for (int j = 0; j < Vectors; ++j) b_row[j] = load(b + j * kStep);
#pragma GCC unroll 8
    for (int i = 0; i < Rows; ++i) {
      const auto a_element = Operands::broadcast(a[i][*column]);
#pragma GCC unroll 4
      for (int j = 0; j < Vectors; ++j) sums[i][j] = Operands::add_product(sums[i][j], a_element, b_row[j]);
    }
  }

  int64_t offsets[Rows];
#pragma GCC unroll 8
  for (int i = 0; i < Rows; ++i) offsets[i] = p.c_rows[smaller(row + i, p.m - 1)];
  for_tile_vectors<T, Vectors>(0, p.n, [&](int j, auto at) TG_LAMBDA_INLINE {
    if (p.accumulate) {
#pragma GCC unroll 8
      for (int i = 0; i < Rows; ++i) sums[i][j] += at.load(p.c + offsets[i]);
    } else if (p.bias) {
#pragma GCC unroll 8
      for (int i = 0; i < Rows; ++i) sums[i][j] += at.load(p.bias);
    }
    finish_pixels<Rows>(p.epilogue, at, offsets, p.c, [&](int i) TG_LAMBDA_INLINE { return sums[i][j]; });
  });
}

template <class T, class Operands, int Vectors = kTileVectors>
void multiply_gathered(const GatheredProduct<T>& product) {
  if constexpr (Vectors > 1) {
    if (product.n <= (Vectors - 1) * kLanes<T>) return multiply_gathered<T, Operands, Vectors - 1>(product);
  }
  const GatheredProduct<T> p = product;  // a copy that the stores to c cannot change
  constexpr int kRows = kTileRows<Vectors>;
  int64_t row = 0;
  // One or two short tiles waste less at the end.
  for (int64_t left = p.m; left > 8 || (left > 4 && left <= kRows); left -= kRows, row += kRows)
    multiply_tile<T, Operands, kRows, Vectors>(p, row);
  for (; row < p.m; row += 4) multiply_tile<T, Operands, 4, Vectors>(p, row);
}

}  // namespace

template <class T>
void install_gathered_products(LayerLoops<T>& loops) {
  install_pixels(loops);
  loops.pack = pack<T>;
  loops.multiply_gathered = multiply_gathered<T, Numbers>;
}
template void install_gathered_products(LayerLoops<float>&);
template void install_gathered_products(LayerLoops<double>&);

void install_gathered_products(PairLoops& loops) {
  loops.multiply_gathered = multiply_gathered<float, Pairs>;
}

}  // namespace tg::simd::TG_ISA
