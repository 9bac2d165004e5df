#include "cpu/products/blas.h"

#include <algorithm>

#include "core/dtype.h"

template <class T>
using Gemm = void(const char*, const char*, const int*, const int*, const int*, const T*, const T*,
                  const int*, const T*, const int*, const T*, T*, const int*, size_t, size_t);
template <class T>
using Gemv = void(const char*, const int*, const int*, const T*, const T*, const int*, const T*, const int*,
                  const T*, T*, const int*, size_t);

extern "C" {
Gemm<float> TG_BLAS(sgemm);
Gemm<double> TG_BLAS(dgemm);
Gemm<tg::Complex> TG_BLAS(zgemm);
Gemv<float> TG_BLAS(sgemv);
Gemv<double> TG_BLAS(dgemv);
Gemv<tg::Complex> TG_BLAS(zgemv);
#ifdef TG_BUNDLED_BLAS
const char* scipy_openblas_get_config();
#endif
}

namespace tg::kernels::cpu {
namespace {

template <class T, class Float, class Double, class Wide>
auto by_type(Float for_float, Double for_double, Wide for_complex) {
  if constexpr (std::is_same_v<T, float>) {
    return for_float;
  } else if constexpr (std::is_same_v<T, double>) {
    return for_double;
  } else {
    return for_complex;
  }
}

// BLAS is column-major, so it sees a row-major matrix as that matrix's transpose.
struct Operand {
  bool is_row_major;
  int leading;

  Operand(int64_t rows, int64_t columns, int64_t row_stride, int64_t column_stride)
      : is_row_major((column_stride == 1 || columns == 1) && (rows == 1 || row_stride >= columns)),
        leading(static_cast<int>(is_row_major ? (rows == 1 ? columns : row_stride)
                                              : (columns == 1 ? rows : column_stride))) {}
};

// y (rows) = beta y + matrix (rows, columns) x
template <class T>
void multiply_vector(simd::Matrix<const T> matrix, int rows, int columns, const T* x, int x_step, T beta,
                     T* y, int y_step) {
  const Operand layout(rows, columns, matrix.row_stride, matrix.column_stride);
  const T one = 1;
  by_type<T>(TG_BLAS(sgemv), TG_BLAS(dgemv), TG_BLAS(zgemv))(
      layout.is_row_major ? "T" : "N", layout.is_row_major ? &columns : &rows,
      layout.is_row_major ? &rows : &columns, &one, matrix.data, &layout.leading, x, &x_step, &beta, y,
      &y_step, 1);
}

}  // namespace

std::string blas_description() {
#ifdef TG_BUNDLED_BLAS
  return scipy_openblas_get_config();
#else
  return "the system's BLAS";
#endif
}

bool is_blas_layout(int64_t rows, int64_t columns, int64_t row_stride, int64_t column_stride) {
  const auto fits = [](int64_t outer, int64_t inner, int64_t outer_stride, int64_t inner_stride) {
    return (inner_stride == 1 || inner == 1) &&
           (outer == 1 || (outer_stride >= inner && outer_stride <= INT32_MAX));
  };
  return fits(rows, columns, row_stride, column_stride) || fits(columns, rows, column_stride, row_stride);
}

template <class T>
void blas_multiply(const simd::Product<T>& p) {
  const auto m = static_cast<int>(p.m);
  const auto n = static_cast<int>(p.n);
  const auto k = static_cast<int>(p.k);
  const auto c_stride = static_cast<int>(p.c_stride);
  if (p.bias && !p.accumulate) {
    for (int64_t row = 0; row < m; ++row) std::copy_n(p.bias, n, p.c + row * c_stride);
  }
  const T one = 1;
  const T beta = p.bias || p.accumulate ? 1 : 0;
  const BlasCall call;
  if (n == 1 && k > 1)
    return multiply_vector(p.a, m, k, p.b.data, static_cast<int>(p.b.row_stride), beta, p.c, c_stride);
  if (m == 1 && k > 1) {
    return multiply_vector<T>({p.b.data, p.b.column_stride, p.b.row_stride}, n, k, p.a.data,
                              static_cast<int>(p.a.column_stride), beta, p.c, 1);
  }
  // c^T = b^T a^T
  const Operand a(m, k, p.a.row_stride, p.a.column_stride);
  const Operand b(k, n, p.b.row_stride, p.b.column_stride);
  by_type<T>(TG_BLAS(sgemm), TG_BLAS(dgemm), TG_BLAS(zgemm))(
      b.is_row_major ? "N" : "T", a.is_row_major ? "N" : "T", &n, &m, &k, &one, p.b.data, &b.leading,
      p.a.data, &a.leading, &beta, p.c, &c_stride, 1, 1);
}

template void blas_multiply(const simd::Product<float>&);
template void blas_multiply(const simd::Product<double>&);
template void blas_multiply(const simd::Product<Complex>&);

}  // namespace tg::kernels::cpu
