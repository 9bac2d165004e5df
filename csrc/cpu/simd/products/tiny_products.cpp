// A batch of products so small that choosing tiles and packing for each would take longer than its sums.
#include "cpu/simd/products.h"

namespace tg::simd::TG_ISA {
namespace {

// Rows of c from `row` on, `Rows` at a time, in the columns of one vector. b_row(l) gives those of b's row l.
template <class T, int Rows, class At, class Row>
TG_INLINE void multiply_tiny_rows(const Product<T>& p, At at, Row b_row, int64_t row = 0) {
  for (; row + Rows <= p.m; row += Rows) {
    Vec<T> sums[Rows] = {};
    const T* a = p.a.data + row * p.a.row_stride;
    for (int64_t l = 0; l < p.k; ++l, a += p.a.column_stride) {
      const Vec<T> b = b_row(l);
#pragma GCC unroll 8
      for (int i = 0; i < Rows; ++i) sums[i] += a[i * p.a.row_stride] * b;
    }
#pragma GCC unroll 8
    for (int i = 0; i < Rows; ++i)
      at.store(p.c + (row + i) * p.c_stride, p.bias ? sums[i] + at.load(p.bias) : sums[i]);
  }
  if constexpr (Rows > 1) multiply_tiny_rows<T, Rows / 2>(p, at, b_row, row);
}

// Each element is dot(its row, its column), for a group of matrices at a time.
template <class T, class Dot>
TG_INLINE void multiply_dots(const Product<T> p, int64_t count, int64_t a_step, int64_t b_step, Dot dot) {
  constexpr int64_t kGroup = 32;
  const int64_t c_step = p.m * p.c_stride;
  for (int64_t first = 0; first < count; first += kGroup) {
    const int64_t end = smaller(first + kGroup, count);
    for (int64_t i = 0; i < p.m; ++i) {
      for (int64_t j = 0; j < p.n; ++j) {
        const T* a = p.a.data + first * a_step + i * p.a.row_stride;
        const T* b = p.b.data + first * b_step + j * p.b.column_stride;
        const T shift = p.bias ? p.bias[j] : 0;
        for (int64_t number = first; number < end; ++number, a += a_step, b += b_step)
          p.c[number * c_step + i * p.c_stride + j] = dot(a, b) + shift;
      }
    }
  }
}

// For sums of at most `Depth` terms.
template <class T, int Depth = 4>
void multiply_scalars(const Product<T>& p, int64_t count, int64_t a_step, int64_t b_step) {
  if constexpr (Depth > 1) {
    if (p.k < Depth) return multiply_scalars<T, Depth - 1>(p, count, a_step, b_step);
  }
  const int64_t along = p.a.column_stride;
  const int64_t down = p.b.row_stride;
  multiply_dots(p, count, a_step, b_step, [&](const T* a, const T* b) TG_LAMBDA_INLINE {
    T sum = 0;
    for (int l = 0; l < Depth; ++l) sum += a[l * along] * b[l * down];
    return sum;
  });
}

template <class T>
void multiply_tiny(const Product<T>& first, int64_t count, int64_t a_step, int64_t b_step) {
  // So few columns would leave most lanes idle.
  if (first.n * first.k <= 4) return multiply_scalars(first, count, a_step, b_step);
  if (4 * first.n <= first.k && first.a.column_stride == 1 && first.b.row_stride == 1) {
    const int64_t depth = first.k;
    if (depth <= kTinySide * kTinySide) {
      return multiply_dots(first, count, a_step, b_step, [&](const T* a, const T* b) TG_LAMBDA_INLINE {
        Vec<T> sums{};
        for_vectors<T>(depth, [&](auto at) TG_LAMBDA_INLINE { sums += at.load(a) * at.load(b); });
        return sum_lanes(sums);
      });
    }
    return multiply_dots(first, count, a_step, b_step, [&](const T* a, const T* b) TG_LAMBDA_INLINE {
      return static_cast<T>(
          sum_over<T>(depth, [&](auto at) TG_LAMBDA_INLINE { return at.load(a) * at.load(b); }));
    });
  }
  constexpr int64_t kCopies = 8;  // made before any is read, since a vector cannot be read from fresh scalars
  Product<T> p = first;
  T copies[kCopies * kTinySide * kTinySide];
  const bool is_copied = p.b.column_stride != 1 && p.n > 1;
  const int64_t b_stride = is_copied ? p.n : p.b.row_stride;
  for (int64_t done = 0; done < count; done += kCopies) {
    const int64_t group = smaller(kCopies, count - done);
    const T* matrices = p.b.data + done * b_step;
    for (int64_t l = 0; is_copied && l < p.k; ++l) {
      for (int64_t j = 0; j < p.n; ++j) {
        const T* from = matrices + l * p.b.row_stride + j * p.b.column_stride;
        for (int64_t i = 0; i < group; ++i) copies[(i * p.k + l) * p.n + j] = from[i * b_step];
      }
    }
    for (int64_t i = 0; i < group; ++i, p.a.data += a_step, p.c += p.m * p.c_stride) {
      const T* b = is_copied ? copies + i * p.k * p.n : matrices + i * b_step;
      for_vectors<T>(p.n, [&](auto at) TG_LAMBDA_INLINE {
        multiply_tiny_rows<T, 8>(p, at,
                                 [&](int64_t l) TG_LAMBDA_INLINE { return at.load(b + l * b_stride); });
      });
    }
  }
}

}  // namespace

void install_tiny_products(Table& table) {
  table.f32.multiply_tiny = multiply_tiny<float>;
  table.f64.multiply_tiny = multiply_tiny<double>;
}

}  // namespace tg::simd::TG_ISA
