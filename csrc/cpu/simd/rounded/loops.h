// The loops of float32 products whose operands are rounded to 16 bits. Plain data only, as in table.h.
// cpu/products/rounded_product.h chooses among them, and is the easier way in.
#pragma once

#include "cpu/simd/table.h"

namespace tg::simd {

// A sum is cut into *runs* of at most so many terms, each of which has a scale of its own.
inline constexpr int64_t kLongestRun = 512;

// Both operands have contiguous rows or columns.
struct RoundedLoops {
  const char* name;
  int64_t strip_rows;  // of a, which it takes best at a time
  // How many floats `pack` fills for a b of (k, n), or of anything smaller.
  int64_t (*packed_size)(int64_t k, int64_t n);
  void (*pack)(Matrix<const float> b, int64_t k, int64_t n, float* packed);
  // `packed` was made from the product's b, which is read again only where 16 bits cannot serve. The bits of
  // a result depend on its row of a, and on the columns of b in its register tile.
  void (*multiply)(const Product<float>& product, const float* packed);
  // Packs the weight too, a panel at a time. `room` has `room_for_rows(product.rows)` floats.
  void (*multiply_weight)(const RowProduct& product, float* room);
  int64_t (*room_for_rows)(int64_t rows);
  // For an a of one run that meets several b: `pack_left` fills at most `left_size(m, k)` floats, and
  // `multiply_packed` then gives the bits of `multiply`.
  int64_t (*left_size)(int64_t m, int64_t k);
  void (*pack_left)(Matrix<const float> a, int64_t m, int64_t k, float* strips);
  void (*multiply_packed)(const Product<float>& product, const float* strips, const float* packed);
};

// The first call asks the system for AMX's registers. cpu/isa.cpp defines it.
bool may_use_amx();

}  // namespace tg::simd
