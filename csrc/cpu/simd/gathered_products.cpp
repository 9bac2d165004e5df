// The register-tiled product behind convolutions, which reads an image in place of its unfolded copy.
#include "cpu/simd/layers.h"
#include "cpu/simd/products.h"

namespace tg::simd::TG_ISA {
namespace {

// A tile that reaches past the last row repeats that row, and stores it once.
template <class T, class Operands, int Rows, int Vectors>
TG_INLINE void multiply_tile(const GatheredProduct<T>& p, int64_t row) {
  constexpr int64_t kStep = kLanes<T>;
  const T* a[Rows];
#pragma GCC unroll 8
  for (int i = 0; i < Rows; ++i) a[i] = p.a + p.a_rows[smaller(row + i, p.m - 1)];

  Vec<T> sums[Rows][Vectors] = {};
  const T* b = p.b;
  const int64_t* const end = p.a_columns + p.k;
#pragma GCC unroll 2
  for (const int64_t* column = p.a_columns; column != end; ++column, b += Vectors * kStep) {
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

#pragma GCC unroll 8
  for (int i = 0; i < Rows; ++i) {
    if (row + i >= p.m) break;
    T* c = p.c + p.c_rows[row + i];
    const T* addend = p.accumulate ? c : p.bias;
#pragma GCC unroll 4
    for (int j = 0; j < Vectors; ++j)
      store(c + j * kStep, addend ? sums[i][j] + load(addend + j * kStep) : sums[i][j]);
  }
}

template <class T, class Operands, int Vectors = kTileVectors>
void multiply_gathered(const GatheredProduct<T>& product) {
  if constexpr (Vectors > 1) {
    if (product.n < Vectors * kLanes<T>) return multiply_gathered<T, Operands, Vectors - 1>(product);
  }
  const GatheredProduct<T> p = product;  // a copy that the stores to c cannot change
  for (int64_t row = 0; row < p.m; row += kTileRows<Vectors>)
    multiply_tile<T, Operands, kTileRows<Vectors>, Vectors>(p, row);
}

}  // namespace

template <class T>
void install_gathered_products(LayerLoops<T>& loops) {
  loops.pack = pack<T>;
  loops.multiply_gathered = multiply_gathered<T, Numbers>;
}
template void install_gathered_products(LayerLoops<float>&);
template void install_gathered_products(LayerLoops<double>&);

void install_gathered_products(PairLoops& loops) {
  loops.multiply_gathered = multiply_gathered<float, Pairs>;
}

}  // namespace tg::simd::TG_ISA
