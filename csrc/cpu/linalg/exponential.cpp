// The matrix exponential, by scaling and squaring.
#include "cpu/linalg/batches.h"
#include "cpu/products/blas.h"

namespace tg::kernels::cpu {
namespace {

// c = a b or c += a b, all (n, n)
template <class T>
void multiply_squares(int64_t n, const T* a, const T* b, T* c, bool accumulates) {
  const auto rows = [&](int64_t begin, int64_t end) {
    const simd::Product<T> product{end - begin, n,      n, {a + begin * n, n, 1}, {b, n, 1}, c + begin * n, n,
                                   accumulates, nullptr};
    if constexpr (std::is_floating_point_v<T>) {
      loops<T>().multiply(product);
    } else {
      blas_multiply(product);
    }
  };
  parallel_ranges(n, n > 384 ? 96 : n > 96 ? 48 : n, rows);
}

template <class T>
double largest_row_sum(int64_t n, const T* a) {
  double norm = 0;
  for (int64_t row = 0; row < n; ++row) {
    double total = 0;
    for (int64_t j = 0; j < n; ++j) total += std::abs(a[row * n + j]);
    norm = std::isnan(total) ? total : std::max(norm, total);
  }
  return norm;
}

// Taylor's series on a / 2^s, and then s squarings. Every power from the sixth on is a product of third and
// fourth ones, so their norms bound the series' error, and are often far smaller than that of a suggests.
template <class T>
void exponentiate(int64_t n, T* a) {
  using Real = RealOf<T>;
  constexpr int kTerms = sizeof(Real) == 4 ? 12 : 20;
  const int64_t area = n * n;
  const double norm = largest_row_sum(n, a);
  if (!std::isfinite(norm)) {
    std::fill_n(a, area, static_cast<Real>(std::nan("")));
    return;
  }
  int squarings = norm > 1 ? std::ilogb(norm) + 1 : 0;
  const Scratch<T> scratch(6 * area);
  const auto power = [&](int p) { return scratch.data() + (p - 1) * area; };
  const double shrink = std::ldexp(1.0, -squarings);
  for (int64_t i = 0; i < area; ++i) power(1)[i] = static_cast<T>(a[i] * shrink);
  for (int p = 2; p <= 4; ++p) multiply_squares(n, power(p - 1), power(1), power(p), false);

  // Takes back the halvings that were not needed; but few, so that no power has underflowed.
  const double third = largest_row_sum(n, power(3));
  const double fourth = largest_row_sum(n, power(4));
  Real growth = 1;
  for (Real twice = 2; squarings > 0 && twice <= 64; twice *= 2) {
    if (third * twice * twice * twice > 1 || fourth * twice * twice * twice * twice > 1) break;
    growth = twice;
    --squarings;
  }
  const Real fourth_growth = growth * growth * growth * growth;
  for (int64_t i = 0; i < area && growth > 1; ++i) power(4)[i] *= fourth_growth;
  double coefficients[kTerms] = {1};
  for (int k = 1; k < kTerms; ++k) coefficients[k] = coefficients[k - 1] / k;

  // Horner's rule in the fourth power, four terms at a time.
  T* sum = power(5);
  T* next = power(6);
  for (int first = kTerms - 4; first >= 0; first -= 4) {
    const auto c1 = static_cast<Real>(coefficients[first + 1] * growth);
    const auto c2 = static_cast<Real>(coefficients[first + 2] * growth * growth);
    const auto c3 = static_cast<Real>(coefficients[first + 3] * growth * growth * growth);
    const T* powers = power(1);
    for (int64_t i = 0; i < area; ++i)
      next[i] = c3 * powers[2 * area + i] + c2 * powers[area + i] + c1 * powers[i];
    if (first < kTerms - 4) multiply_squares(n, sum, power(4), next, true);
    for (int64_t i = 0; i < n; ++i) next[i * n + i] += static_cast<Real>(coefficients[first]);
    std::swap(sum, next);
  }
  for (; squarings > 0; --squarings) {
    multiply_squares(n, sum, sum, next, false);
    std::swap(sum, next);
  }
  std::copy_n(sum, area, a);
}

}  // namespace

void matrix_exp(const Tensor& a, const Tensor& out) {
  if (out.numel() == 0) return;
  const MatrixSizes sizes("linalg.matrix_exp", a);
  with_working_type(a, [&]<class T>(T) {
    const auto results = MatrixStack<T>::result_from(a, out);
    sizes.for_each([&](int64_t i) { exponentiate(sizes.rows, results[i].data); });
    results.commit();
  });
}

}  // namespace tg::kernels::cpu
