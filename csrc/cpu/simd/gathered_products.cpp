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
  for (int i = 0; i < Rows; ++i) a[i] = opaque(p.a + p.a_rows[smaller(row + i, p.m - 1)]);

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

  // Read only now, so that it takes no registers from the loop, into a copy that the stores to c cannot
  // change.
  const GatheredProduct<T> rest = *opaque(&p);
  int64_t offsets[Rows];
#pragma GCC unroll 8
  for (int i = 0; i < Rows; ++i) offsets[i] = rest.c_rows[smaller(row + i, rest.m - 1)];
  for_tile_vectors<T, Vectors>(0, rest.n, [&](int j, auto at) TG_LAMBDA_INLINE {
    if (rest.accumulate) {
#pragma GCC unroll 8
      for (int i = 0; i < Rows; ++i) sums[i][j] += at.load(rest.c + offsets[i]);
    } else if (rest.bias) {
#pragma GCC unroll 8
      for (int i = 0; i < Rows; ++i) sums[i][j] += at.load(rest.bias);
    }
    finish_pixels<Rows>(rest.epilogue, at, offsets, rest.c,
                        [&](int i) TG_LAMBDA_INLINE { return sums[i][j]; });
  });
}

// Each shape of tile has a function of its own. Inlined together, they lose their rows' addresses to the
// vector registers, and fetch one back for every multiplication.
template <class T, class Operands, int Rows, int Vectors>
[[gnu::noinline]] void multiply_gathered_rows(const GatheredProduct<T>& p, int64_t first, int64_t end) {
  for (int64_t row = first; row < end; row += Rows) multiply_tile<T, Operands, Rows, Vectors>(p, row);
}

template <class T, class Operands, int Vectors = kTileVectors>
void multiply_gathered(const GatheredProduct<T>& p) {
  if constexpr (Vectors > 1) {
    if (p.n <= (Vectors - 1) * kLanes<T>) return multiply_gathered<T, Operands, Vectors - 1>(p);
  }
  if (p.m == 1) return multiply_gathered_rows<T, Operands, 1, Vectors>(p, 0, 1);
  constexpr int kRows = kTileRows<Vectors>;
  // One or two short tiles waste less at the end.
  int64_t left = p.m;
  while (left > 8 || (left > 4 && left <= kRows)) left -= kRows;
  multiply_gathered_rows<T, Operands, kRows, Vectors>(p, 0, p.m - left);
  if (left > 0) multiply_gathered_rows<T, Operands, 4, Vectors>(p, p.m - left, p.m);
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
