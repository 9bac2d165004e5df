// Determinants and their derivative, from the LU factors.
#include "cpu/linalg/batches.h"
#include "cpu/products/blas.h"

namespace tg::kernels::cpu {
namespace {

template <class T>
using WideOf = std::conditional_t<std::is_same_v<T, Complex>, Complex, double>;

// mantissa 2^exponent, so that no partial product overflows.
template <class T>
struct Determinant {
  T mantissa = 1;
  int exponent = 0;

  template <class Entry>
  Determinant(Submatrix<Entry> factors, const int* pivots) {
    for (int64_t i = 0; i < factors.rows; ++i) {
      mantissa *= moderate(pivots[i] == i + 1 ? factors(i, i) : -factors(i, i));
      mantissa = moderate(mantissa);
    }
  }
  T times(T factor) const { return scaled(mantissa * factor, exponent) + T{}; }

 private:
  // Moves a large or small x's power of two into the exponent.
  T moderate(T x) {
    const double size = std::max(std::abs(std::real(x)), std::abs(std::imag(x)));
    if ((size > 0x1p-60 && size < 0x1p60) || size == 0 || !are_all_finite(&x, 1)) return x;
    const int shift = std::ilogb(size) + 1;
    exponent += shift;
    return scaled(x, -shift);
  }

  static T scaled(T x, int power) {
    if (power == 0) return x;
    if constexpr (std::is_same_v<T, Complex>) {
      return {std::ldexp(x.real(), power), std::ldexp(x.imag(), power)};
    } else {
      return std::ldexp(x, power);
    }
  }
};

template <class T>
struct FactoredBatch {
  Tensor factors, pivots;

  explicit FactoredBatch(const Tensor& a)
      : factors(Tensor::empty(a.shape(), dtype_of<T>())),
        pivots(Tensor::empty(a.shape().without_last(1), DType::Int32)) {
    lu(a, factors, pivots, Tensor::empty(a.shape().without_last(2), DType::Int32));
  }
  Determinant<WideOf<T>> determinant_of(int64_t number) const {
    const int64_t n = factors.size(-1);
    return {Submatrix<T>{factors.data<T>() + number * n * n, n, n}, pivots.data<int>() + number * n};
  }
};

// With a = u s vh:  det(u) det(vh) conj(u) diag(the product of the other singular values) conj(vh).
// The transpose's cofactors are the transposed ones, so it does not matter that LAPACK reads by columns.
template <class Entry>
void cofactors_by_svd(Submatrix<Entry> matrix, Entry* out) {
  using T = WideOf<Entry>;
  const auto n = static_cast<int>(matrix.rows);
  const int64_t area = int64_t{n} * n;
  std::vector<T> a(area);
  std::vector<T> u(area);
  std::vector<T> vh(area);
  std::vector<double> values(n);
  std::vector<int> pivots(n);
  for (int64_t i = 0; i < area; ++i) a[i] = matrix(i / n, i % n);
  if (!are_all_finite(a.data(), area) ||
      Lapack<T>::svd(n, n, a.data(), values.data(), u.data(), n, vh.data(), n) != 0) {
    std::fill_n(out, area, static_cast<Entry>(std::nan("")));
    return;
  }
  T phase = 1;
  for (const std::vector<T>* factor : {&u, &vh}) {
    a = *factor;
    Lapack<T>::lu(n, n, a.data(), pivots.data());
    phase = Determinant<T>(Submatrix<T>{a.data(), n, n}, pivots.data()).times(phase);
  }
  for (int64_t column = 0; column < n; ++column) {
    T scale = phase;
    for (int64_t other = n - 1; other >= 0; --other) scale *= other == column ? 1 : values[other];
    for (int64_t i = column * n; i < (column + 1) * n; ++i) {
      if constexpr (std::is_same_v<T, Complex>) {
        u[i] = std::conj(u[i]);
        vh[i] = std::conj(vh[i]);
      }
      u[i] *= scale;
    }
  }
  blas_multiply<T>({n, n, n, {vh.data(), n, 1}, {u.data(), n, 1}, a.data(), n, false, nullptr});
  std::ranges::transform(a, out, [](T entry) { return static_cast<Entry>(entry); });
}

}  // namespace

void determinant(const Tensor& a, const Tensor& value, const Tensor& sign, const Tensor& log_magnitude) {
  const MatrixSizes sizes("det", a);
  with_working_type(a, [&]<class T>(T) {
    using Wide = WideOf<T>;
    const FactoredBatch<T> batch(a);
    const auto values = MatrixStack<Wide>::result(as_matrices(value, 0));
    const auto signs = MatrixStack<Wide>::result(as_matrices(sign, 0));
    const auto logs = MatrixStack<double>::result(as_matrices(log_magnitude, 0));
    parallel_ranges(sizes.count, grain_for(8 * sizes.rows + 16), [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const Determinant<Wide> det = batch.determinant_of(i);
        const double magnitude = std::abs(det.mantissa);
        if (value) *values[i].data = det.times(1);
        if (sign) *signs[i].data = magnitude == 0 ? Wide{} : det.mantissa / magnitude;
        if (log_magnitude) *logs[i].data = std::log(magnitude) + det.exponent * std::log(2.0);
      }
    });
    values.commit();
    signs.commit();
    logs.commit();
  });
}

// det(a) times the inverse of the transpose, where there is one.
void cofactors(const Tensor& a, const Tensor& out) {
  if (out.numel() == 0) return;
  const MatrixSizes sizes("det", a);
  with_working_type(a, [&]<class T>(T) {
    const FactoredBatch<T> batch(a);
    const auto matrices = MatrixStack<T>::of(a);
    const auto results = MatrixStack<T>::result(out);
    const Tensor identity = Tensor::empty(a.shape().last(2), dtype_of<T>());
    set_identity(Submatrix<T>{identity.data<T>(), sizes.rows, sizes.rows});
    lu_solve(batch.factors, batch.pivots, true, identity.expanded(a.shape()), results.tensor());
    sizes.for_each([&](int64_t i) {
      const Determinant<WideOf<T>> det = batch.determinant_of(i);
      const std::span<T> result(results[i].data, sizes.area());
      if (det.mantissa == WideOf<T>{} || !are_all_finite(result.data(), sizes.area()))
        return cofactors_by_svd(matrices[i], result.data());
      const WideOf<T> whole = det.times(1);
      if (std::isnormal(std::abs(whole))) {
        for (T& entry : result) entry = static_cast<T>(whole * WideOf<T>{entry} + WideOf<T>{});
      } else {
        for (T& entry : result) entry = static_cast<T>(det.times(entry));
      }
    });
    results.commit();
  });
}

}  // namespace tg::kernels::cpu
