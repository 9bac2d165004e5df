// The register-tiled matrix product on one thread, which attention builds on too.
#pragma once

#include "cpu/simd/pairs.h"
#include "cpu/simd/vec.h"

namespace tg::simd::TG_ISA {

// A tile of c lives in registers: 6 rows of 4 vectors in 32 registers, or of 2 vectors in 16. Narrow tiles
// take more rows, to keep enough independent sums in flight.
inline constexpr int kTileVectors = kVectorRegisters == 32 ? 4 : 2;
template <int Vectors = kTileVectors>
inline constexpr int kTileRows = 2 * Vectors <= kTileVectors ? 8 : 6;

// Each element of c sums over k in an order that depends on k alone. k is at least 1.
template <class T, class Operands = Numbers>
void multiply(const Product<T>& product);

// Copies `from` (rows, columns) into contiguous rows `stride` apart, padded with zeros to whole vectors.
template <class T>
void pack(Matrix<const T> from, int64_t rows, int64_t columns, T* to, int64_t stride);

template <class T>
TG_INLINE Matrix<T> transposed(Matrix<T> matrix) {
  return {matrix.data, matrix.column_stride, matrix.row_stride};
}

template <class T>
TG_INLINE Matrix<T> starting_at(Matrix<T> matrix, int64_t row, int64_t column = 0) {
  matrix.data += row * matrix.row_stride + column * matrix.column_stride;
  return matrix;
}

}  // namespace tg::simd::TG_ISA
