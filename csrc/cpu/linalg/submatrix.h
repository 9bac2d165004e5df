// Parts of one matrix, and the two steps that the factorizations of a large real one spend their time in.
// Both use the register tiles and the thread pool, which the bundled LAPACK does not.
#pragma once

#include <span>

#include "cpu/products/panels.h"
#include "cpu/simd/linalg/matrices.h"
#include "kernels/host/linalg.h"

namespace tg::kernels::cpu {

template <class T>
const simd::MatrixLoops<T>& matrix_loops() {
  return *loops<T>().matrices;
}

// One of the two strides is 1.
template <class T>
struct Submatrix {
  T* data;
  int64_t rows, columns;
  int64_t row_stride = columns, column_stride = 1;

  T& operator()(int64_t row, int64_t column) const { return data[row * row_stride + column * column_stride]; }
  Submatrix part(int64_t row, int64_t column, int64_t height, int64_t width) const {
    return {data + row * row_stride + column * column_stride, height, width, row_stride, column_stride};
  }
  // From this entry to the far corner.
  Submatrix from(int64_t row, int64_t column) const {
    return part(row, column, rows - row, columns - column);
  }
  Submatrix transposed() const { return {data, columns, rows, column_stride, row_stride}; }
  simd::Matrix<const T> strided() const { return {data, row_stride, column_stride}; }
};

// A row-major matrix in working memory.
template <class T>
struct ScratchMatrix : private Scratch<T>, Submatrix<T> {
  ScratchMatrix(int64_t height, int64_t width)
      : Scratch<T>(height * width), Submatrix<T>{Scratch<T>::data(), height, width} {}
  using Submatrix<T>::data;
};

// Where a recursive factorization cuts a side: near the middle, at a whole number of vectors.
inline int64_t split_point(int64_t side) {
  return ceil_div(side / 2, side > 256 ? 64 : 16) * (side > 256 ? 64 : 16);
}

template <class T>
void copy_entries(Submatrix<T> from, Submatrix<T> to);

template <class T>
void set_zero(Submatrix<T> a) {
  for (int64_t i = 0; i < a.rows; ++i) std::fill_n(&a(i, 0), a.columns, T{});
}

// Divides by a power of two if the entries are so large or small that their squares would not fit. Returns
// its exponent.
template <class T>
int moderate_entries(std::span<T> entries);

// c -= a b, for real matrices, and a row-major c. With `only_lower`, what is above c's diagonal is undefined.
template <class T>
void subtract_product(Submatrix<T> c, Submatrix<T> a, Submatrix<T> b, bool only_lower = false);

// x = a^-1 x. Complex matrices are whole ones, and their x is row-major.
template <class T>
void substitute(Submatrix<T> a, Triangle triangle, Submatrix<T> x);

}  // namespace tg::kernels::cpu
