#include "cpu/linalg/small_complex.h"

#include <cmath>

namespace tg::kernels::cpu {
namespace {

// The compiler's division is slow for its care about the extremes, and so is kept for those.
class ComplexDivisor {
 public:
  explicit ComplexDivisor(Complex z) : z_(z), size_(std::norm(z)), inverse_(std::conj(z) * (1 / size_)) {}
  Complex divide(Complex x) const { return size_ > 0x1p-900 && size_ < 0x1p900 ? x * inverse_ : x / z_; }

 private:
  Complex z_;
  double size_;
  Complex inverse_;
};

}  // namespace

// With LAPACK's pivots, which have the largest sum of their parts' sizes.
int plain_complex_lu(Submatrix<Complex> a, int* pivots) {
  const auto size = [](Complex z) { return std::abs(z.real()) + std::abs(z.imag()); };
  int info = 0;
  for (int k = 0; k < std::min(a.rows, a.columns); ++k) {
    int best = k;
    for (int i = k + 1; i < a.rows; ++i) best = size(a(i, k)) > size(a(best, k)) ? i : best;
    pivots[k] = best + 1;
    for (int64_t j = 0; j < a.columns; ++j) std::swap(a(k, j), a(best, j));
    if (a(k, k) == 0.0) {
      info = info == 0 ? k + 1 : info;
      continue;
    }
    const ComplexDivisor pivot(a(k, k));
    for (int64_t i = k + 1; i < a.rows; ++i) {
      a(i, k) = pivot.divide(a(i, k));
      for (int64_t j = k + 1; j < a.columns; ++j) a(i, j) -= a(i, k) * a(k, j);
    }
  }
  return info;
}

int plain_complex_cholesky(Submatrix<Complex> a) {
  for (int j = 0; j < a.rows; ++j) {
    for (int64_t i = j; i < a.rows; ++i) {
      for (int64_t k = 0; k < j; ++k) a(i, j) -= a(i, k) * std::conj(a(j, k));
    }
    const double pivot = a(j, j).real();
    if (!(pivot > 0 && std::isfinite(pivot))) return j + 1;
    a(j, j) = std::sqrt(pivot);
    for (int64_t i = j + 1; i < a.rows; ++i) a(i, j) /= a(j, j).real();
  }
  return 0;
}

void plain_complex_substitute(Submatrix<Complex> a, Triangle triangle, Submatrix<Complex> x) {
  const int64_t n = a.rows;
  for (int64_t step = 0; step < n; ++step) {
    const int64_t k = triangle.is_upper ? n - 1 - step : step;
    const ComplexDivisor diagonal(a(k, k));
    for (int64_t j = 0; j < x.columns; ++j) {
      if (!triangle.has_unit_diagonal) x(k, j) = diagonal.divide(x(k, j));
      for (int64_t i = triangle.is_upper ? 0 : k + 1; i < (triangle.is_upper ? k : n); ++i)
        x(i, j) -= a(i, k) * x(k, j);
    }
  }
}

}  // namespace tg::kernels::cpu
