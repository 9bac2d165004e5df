#include "cpu/linalg/submatrix.h"

#include <cmath>
#include <limits>

#include "cpu/linalg/lapack.h"

namespace tg::kernels::cpu {
namespace {

// How many tasks of this many multiplications are worth handing to another thread.
int64_t grain_of_products(int64_t multiplications) { return grain_for(multiplications / 8); }

template <class T>
void negate_run(T* x, int64_t count) {
  const void* operands[] = {x};
  loops<T>().map[static_cast<int>(Fn::Neg)](operands, x, count);
}

template <class T>
simd::TriangularSystem<T> as_system(Submatrix<T> a, Triangle triangle) {
  return {a.rows, a.strided(), triangle.is_upper, triangle.has_unit_diagonal};
}

// Solves for a few columns, in a packed copy that stays in the cache. A block of rows first takes the product
// with all the rows that are solved, and then solves its own small triangle.
template <class T>
void substitute_strip(Submatrix<T> a, Triangle triangle, Submatrix<T> x) {
  constexpr int64_t kBlock = 12;
  const bool is_upper = triangle.is_upper;
  const int64_t width = in_whole_vectors<T>(x.columns);
  const ScratchMatrix<T> packed(x.rows, width);
  layer_loops<T>().pack(x.strided(), x.rows, x.columns, packed.data, width);

  // Zeros that come first stay zeros, which saves two thirds of the work on an identity or a triangle.
  int64_t n = x.rows;
  const auto stays_zero = [&](int64_t i) {
    return std::all_of(&packed(i, 0), &packed(i, 0) + width, [](T entry) { return entry == 0; }) &&
           (triangle.has_unit_diagonal || std::abs(a(i, i)) > 0);
  };
  while (n > 0 && stays_zero(is_upper ? n - 1 : x.rows - n)) --n;
  if (n == 0) return;
  const int64_t start = is_upper ? 0 : x.rows - n;
  a = a.part(start, start, n, n);
  const Submatrix<T> strip = packed.part(start, 0, n, width);

  for (int64_t solved = 0; solved < n; solved += kBlock) {
    const int64_t height = std::min(kBlock, n - solved);
    const int64_t row = is_upper ? n - solved - height : solved;
    const int64_t known = is_upper ? n - solved : 0;
    if (solved > 0) {
      loops<T>().multiply({.m = height,
                           .n = width,
                           .k = solved,
                           .a = a.from(row, known).strided(),
                           .b = strip.from(known, 0).strided(),
                           .c = &strip(row, 0),
                           .c_stride = width,
                           .accumulate = true,
                           .bias = nullptr,
                           .is_b_packed = true});
    }
    matrix_loops<T>().substitute_rows(as_system(a.part(row, row, height, height), triangle), width,
                                      &strip(row, 0));
  }
  negate_run(strip.data, n * width);
  copy_entries(strip.part(0, 0, n, x.columns), x.part(start, 0, n, x.columns));
}

template <class T>
void substitute_real(Submatrix<T> a, Triangle triangle, Submatrix<T> x) {
  const int64_t n = a.rows;
  if (x.columns <= 2) {
    const ScratchMatrix<T> column(n, 1);
    for (int64_t j = 0; j < x.columns; ++j) {
      for (int64_t i = 0; i < n; ++i) column(i, 0) = x(i, j);
      matrix_loops<T>().substitute_column(as_system(a, triangle), column.data);
      for (int64_t i = 0; i < n; ++i) x(i, j) = column(i, 0);
    }
    return;
  }
  // A strip must fit the cache, and the tiles read a transposed triangle slowly unless that fits too.
  if (n > (a.column_stride == 1 ? 1024 : 128)) {
    const int64_t half = split_point(n);
    const int64_t first = triangle.is_upper ? half : 0;
    const int64_t second = half - first;
    const int64_t height = triangle.is_upper ? n - half : half;
    const Submatrix<T> early = x.part(first, 0, height, x.columns);
    const Submatrix<T> late = x.part(second, 0, n - height, x.columns);
    const Submatrix<T> link = a.part(second, first, n - height, height);
    substitute_real(a.part(first, first, height, height), triangle, early);
    x.column_stride == 1 ? subtract_product(late, link, early)
                         : subtract_product(late.transposed(), early.transposed(), link.transposed());
    return substitute_real(a.part(second, second, n - height, n - height), triangle, late);
  }
  const int64_t width = simd::kStripBytes / sizeof(T);
  parallel_ranges(ceil_div(x.columns, width), grain_of_products(n * (n / 2 + 32) * width),
                  [&](int64_t begin, int64_t end) {
                    for (int64_t column = begin * width; column < end * width; column += width)
                      substitute_strip(a, triangle,
                                       x.part(0, column, n, std::min(width, x.columns - column)));
                  });
}

}  // namespace

template <class T>
void copy_entries(Submatrix<T> from, Submatrix<T> to) {
  if (to.column_stride != 1) {
    from = from.transposed();
    to = to.transposed();
  }
  if constexpr (std::is_floating_point_v<T>) {
    if (from.column_stride != 1)
      return loops<T>().transpose(from.data, from.column_stride, to.data, to.row_stride, to.columns, to.rows);
  }
  for (int64_t i = 0; i < to.rows; ++i) {
    if (from.column_stride == 1) {
      std::copy_n(&from(i, 0), to.columns, &to(i, 0));
    } else {
      for (int64_t j = 0; j < to.columns; ++j) to(i, j) = from(i, j);
    }
  }
}

template <class T>
int moderate_entries(std::span<T> entries) {
  const auto extreme = [&](simd::Reduction kind) {
    double found = 0;
    loops<T>().reduce_rows[static_cast<int>(kind)](entries.data(), 1, std::ssize(entries), &found);
    return found;
  };
  const double largest = std::max(extreme(simd::Reduction::Max), -extreme(simd::Reduction::Min));
  if (largest == 0 || std::abs(std::ilogb(largest)) < std::numeric_limits<T>::max_exponent / 4) return 0;
  const int exponent = std::ilogb(largest);
  for (T& entry : entries) entry = std::ldexp(entry, -exponent);
  return exponent;
}

// The tiles only add, so each task packs its rows of a, and negates them. The order of every sum depends on
// the depth alone.
template <class T>
void subtract_product(Submatrix<T> c, Submatrix<T> a, Submatrix<T> b, bool only_lower) {
  constexpr int64_t kMostDepth = 384;
  if (c.rows == 0 || c.columns == 0 || a.columns == 0) return;
  const int64_t height = std::min<int64_t>(c.rows, c.rows > 768 ? 192 : 96);
  const int64_t width = std::min<int64_t>(c.columns, c.rows > 192 ? 512 : 128);
  const int64_t depth = ceil_div(a.columns, ceil_div(a.columns, kMostDepth));
  const int64_t across = ceil_div(c.columns, width);
  const int64_t tasks = ceil_div(c.rows, height) * across;
  parallel_ranges(tasks, grain_of_products(height * width * a.columns), [&](int64_t begin, int64_t end) {
    const ScratchMatrix<T> packed(height, odd_lines<T>(depth));
    for (int64_t task = begin; task < end; ++task) {
      const int64_t row = task / across * height;
      const int64_t column = task % across * width;
      const int64_t rows = std::min(height, c.rows - row);
      const int64_t columns = std::min(width, (only_lower ? row + rows : c.columns) - column);
      for (int64_t inner = 0; inner < a.columns && columns > 0; inner += depth) {
        const int64_t terms = std::min(depth, a.columns - inner);
        layer_loops<T>().pack(a.from(row, inner).strided(), rows, terms, packed.data, packed.columns);
        for (int64_t i = 0; i < rows; ++i) negate_run(&packed(i, 0), in_whole_vectors<T>(terms));
        loops<T>().multiply({rows, columns, terms, packed.strided(), b.from(inner, column).strided(),
                             &c(row, column), c.row_stride, true, nullptr});
      }
    }
  });
}

template <class T>
void substitute(Submatrix<T> a, Triangle triangle, Submatrix<T> x) {
  if (x.rows == 0 || x.columns == 0) return;
  if constexpr (std::is_floating_point_v<T>) {
    substitute_real(a, triangle, x);
  } else {
    complex_substitute(a, triangle, x);
  }
}

template void copy_entries(Submatrix<float>, Submatrix<float>);
template void copy_entries(Submatrix<double>, Submatrix<double>);
template void copy_entries(Submatrix<Complex>, Submatrix<Complex>);
template int moderate_entries(std::span<float>);
template int moderate_entries(std::span<double>);
template void subtract_product(Submatrix<float>, Submatrix<float>, Submatrix<float>, bool);
template void subtract_product(Submatrix<double>, Submatrix<double>, Submatrix<double>, bool);
template void substitute(Submatrix<float>, Triangle, Submatrix<float>);
template void substitute(Submatrix<double>, Triangle, Submatrix<double>);
template void substitute(Submatrix<Complex>, Triangle, Submatrix<Complex>);

}  // namespace tg::kernels::cpu
