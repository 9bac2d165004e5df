#include "kernels/host/linalg.h"

#include <cmath>
#include <vector>

#include "core/allocator.h"
#include "core/thread_pool.h"
#include "cpu/linalg/lapack.h"
#include "cpu/products/blas.h"
#include "kernels/copy.h"

namespace tg::kernels::cpu {
namespace {

// LAPACK's 32-bit workspace sizes grow as 4 n^2.
constexpr int64_t kLargestSide = 23000;

template <class Body>
void with_wide_type(DType dtype, const Body& body) {
  is_complex(dtype) ? body(Complex{}) : body(double{});
}

// A batch of column-major matrices, or of vectors or single values, standing in for a tensor.
template <class T>
class Stack {
 public:
  static Stack copy_of(const Tensor& matrices) {
    return {copied(matrices.transposed(), dtype_of<T>()), {}, 2};
  }
  static Stack result(const Tensor& target, int item_rank = 2) {
    if (!target) return {{}, {}, 0};
    const Tensor in_order = item_rank == 2 ? target.transposed() : target;
    return {Tensor::empty(in_order.shape(), dtype_of<T>()), in_order, item_rank};
  }

  T* operator[](int64_t number) const { return items_ ? items_.data<T>() + number * item_size_ : nullptr; }
  void commit() const {
    if (target_) copy(items_, target_);
  }
  void copy_to(const Tensor& matrices) const { copy(items_, matrices.transposed()); }

 private:
  Stack(Tensor items, Tensor target, int item_rank)
      : items_(std::move(items)),
        target_(std::move(target)),
        item_size_(count_elements(items_.shape().last(item_rank))) {}

  Tensor items_, target_;
  int64_t item_size_;
};

struct MatrixSizes {
  int rows, columns;
  int64_t count;

  MatrixSizes(const char* op, const Tensor& a)
      : rows(static_cast<int>(a.size(-2))),
        columns(static_cast<int>(a.size(-1))),
        count(count_elements(a.shape().without_last(2))) {
    check_lapack_size(op, a);
  }

  int64_t area() const { return int64_t{rows} * columns; }
  std::string which(int64_t number) const {
    return count > 1 ? concat("matrix ", number, " of the batch") : "the matrix";
  }

  template <class Body>
  void for_each(const Body& body) const {
    parallel_ranges(count, grain_for(area() * std::min(rows, columns) / 4 + 1024),
                    [&](int64_t begin, int64_t end) {
                      for (int64_t number = begin; number < end; ++number) body(number);
                    });
  }
};

template <class T>
bool is_finite(T x) {
  return std::isfinite(std::real(x)) && std::isfinite(std::imag(x));
}

template <class T>
T conjugate(T x) {
  if constexpr (std::is_same_v<T, Complex>) return std::conj(x);
  return x;
}

template <class T>
void set_identity(T* a, int rows, int columns) {
  std::fill_n(a, int64_t{rows} * columns, T{});
  for (int64_t i = 0; i < std::min(rows, columns); ++i) a[i * rows + i] = 1;
}

template <class T>
void clear_upper_triangle(T* a, int64_t n) {
  for (int64_t column = 1; column < n; ++column) std::fill_n(a + column * n, column, T{});
}

// c = a b, all (n, n)
template <class T>
void multiply(int n, const T* a, const T* b, T* c) {
  blas_multiply<T>({n, n, n, {b, n, 1}, {a, n, 1}, c, n, false, nullptr});
}

// mantissa 2^exponent, so that no partial product overflows.
template <class T>
struct Determinant {
  T mantissa = 1;
  int exponent = 0;

  // Leaves the LU factors in a.
  Determinant(int n, T* a, int* pivots) {
    if (n > 0) Lapack<T>::lu(n, a, pivots);
    for (int64_t i = 0; i < n; ++i) {
      mantissa *= without_exponent(pivots[i] == i + 1 ? a[i * n + i] : -a[i * n + i]);
      mantissa = without_exponent(mantissa);
    }
  }
  // Moves x's power of two into the exponent.
  T without_exponent(T x) {
    if (x == T{} || !is_finite(x)) return x;
    const int shift = std::ilogb(std::max(std::abs(std::real(x)), std::abs(std::imag(x)))) + 1;
    exponent += shift;
    return scaled(x, -shift);
  }
  T times(T factor) const { return scaled(mantissa * factor, exponent) + T{}; }

  static T scaled(T x, int power) {
    if constexpr (std::is_same_v<T, Complex>) {
      return {std::ldexp(x.real(), power), std::ldexp(x.imag(), power)};
    } else {
      return std::ldexp(x, power);
    }
  }
};

// With a = u s vh:  det(u) det(vh) conj(u) diag(the product of the other singular values) conj(vh)
template <class T>
void cofactors_by_svd(int n, T* a, T* out) {
  const int64_t area = int64_t{n} * n;
  std::vector<T> u(area);
  std::vector<T> vh(area);
  std::vector<double> values(n);
  std::vector<int> pivots(n);
  if (!std::all_of(a, a + area, is_finite<T>) ||
      Lapack<T>::svd(n, n, a, values.data(), u.data(), n, vh.data(), n) != 0) {
    std::fill_n(out, area, std::nan(""));
    return;
  }
  T phase = 1;
  for (const std::vector<T>* factor : {&u, &vh}) {
    std::ranges::copy(*factor, a);
    phase = Determinant<T>(n, a, pivots.data()).times(phase);
  }
  for (int64_t column = 0; column < n; ++column) {
    T scale = phase;
    for (int64_t other = n - 1; other >= 0; --other) scale *= other == column ? 1 : values[other];
    for (int64_t i = column * n; i < (column + 1) * n; ++i) {
      u[i] = conjugate(u[i]) * scale;
      vh[i] = conjugate(vh[i]);
    }
  }
  multiply(n, u.data(), vh.data(), out);
}

// Taylor's series to degree 19 on a / 2^s, whose norm is at most 1, and then s squarings.
template <class T>
void exponentiate(int n, T* a, T* out) {
  const int64_t area = int64_t{n} * n;
  double norm = 0;
  for (int64_t column = 0; column < n; ++column) {
    double total = 0;
    for (int64_t i = 0; i < n; ++i) total += std::abs(a[column * n + i]);
    norm = std::isnan(total) ? total : std::max(norm, total);
  }
  if (!std::isfinite(norm)) {
    std::fill_n(out, area, std::nan(""));
    return;
  }
  const int squarings = norm > 1 ? std::ilogb(norm) + 1 : 0;
  for (int64_t i = 0; i < area; ++i) a[i] *= std::ldexp(1.0, -squarings);
  const Scratch<T> scratch(5 * area);
  T* const powers[] = {scratch.data(), a, scratch.data() + area, scratch.data() + 2 * area,
                       scratch.data() + 3 * area};
  T* const spare = scratch.data() + 4 * area;
  set_identity(powers[0], n, n);
  for (int p = 2; p <= 4; ++p) multiply(n, powers[p - 1], a, powers[p]);
  // Horner's rule in a^4, four terms at a time.
  std::fill_n(out, area, T{});
  for (int first = 16; first >= 0; first -= 4) {
    multiply(n, out, powers[4], spare);
    for (int p = 3; p >= 0; --p) {
      const double coefficient = 1 / std::tgamma(first + p + 1);
      for (int64_t i = 0; i < area; ++i) spare[i] += powers[p][i] * coefficient;
    }
    std::copy_n(spare, area, out);
  }
  for (int i = 0; i < squarings; ++i) {
    multiply(n, out, out, spare);
    std::copy_n(spare, area, out);
  }
}

}  // namespace

void check_lapack_size(const char* op, const Tensor& a) {
  const auto [shorter, longer] = std::minmax({a.size(-2), a.size(-1)});
  if (shorter > kLargestSide || longer > INT32_MAX || shorter * longer > INT32_MAX)
    fail(op, ": a matrix of shape ", a.shape().last(2), " is too large for LAPACK's 32-bit sizes");
}

void solve(const char* op, const Tensor& a, Structure structure, const Tensor& b, const Tensor& x) {
  if (x.numel() == 0) return;
  const MatrixSizes sizes(op, a);
  const int n = sizes.rows;
  const int columns = MatrixSizes(op, b).columns;
  with_wide_type(x.dtype(), [&]<class T>(T) {
    const auto systems = Stack<T>::copy_of(a);
    const auto sides = Stack<T>::copy_of(b);
    sizes.for_each([&](int64_t i) {
      const Scratch<int> pivots(n);
      const bool is_whole = structure.part == Structure::Whole;
      const int info =
          is_whole ? Lapack<T>::lu(n, systems[i], pivots.data())
                   : Lapack<T>::triangular_solve(n, columns, systems[i], structure.part == Structure::Upper,
                                                 structure.has_unit_diagonal, sides[i]);
      if (info != 0)
        fail<ErrorKind::LinAlg>(op, ": ", sizes.which(i), " is singular: pivot ", info, " is zero");
      if (is_whole) Lapack<T>::lu_solve(n, columns, systems[i], pivots.data(), sides[i]);
    });
    sides.copy_to(x);
  });
}

void determinant(const Tensor& a, const Tensor& value, const Tensor& sign, const Tensor& log_magnitude) {
  const MatrixSizes sizes("det", a);
  with_wide_type(a.dtype(), [&]<class T>(T) {
    const auto matrices = Stack<T>::copy_of(a);
    const auto values = Stack<T>::result(value, 0);
    const auto signs = Stack<T>::result(sign, 0);
    const auto logs = Stack<double>::result(log_magnitude, 0);
    sizes.for_each([&](int64_t i) {
      const Scratch<int> pivots(sizes.rows);
      const Determinant<T> det(sizes.rows, matrices[i], pivots.data());
      const double magnitude = std::abs(det.mantissa);
      if (value) *values[i] = det.times(1);
      if (sign) *signs[i] = magnitude == 0 ? T{} : det.mantissa / magnitude;
      if (log_magnitude) *logs[i] = std::log(2 * magnitude) + (det.exponent - 1) * std::log(2.0);
    });
    values.commit();
    signs.commit();
    logs.commit();
  });
}

void cofactors(const Tensor& a, const Tensor& out) {
  if (out.numel() == 0) return;
  const MatrixSizes sizes("det", a);
  const int n = sizes.rows;
  with_wide_type(a.dtype(), [&]<class T>(T) {
    // det(a) times the inverse of the transpose.
    const auto transposes = Stack<T>::copy_of(a.transposed());
    const auto originals = Stack<T>::copy_of(a);
    const auto results = Stack<T>::result(out);
    sizes.for_each([&](int64_t i) {
      const Scratch<int> pivots(n);
      const Determinant<T> det(n, transposes[i], pivots.data());
      T* result = results[i];
      if (det.mantissa != T{}) {
        set_identity(result, n, n);
        Lapack<T>::lu_solve(n, n, transposes[i], pivots.data(), result);
      }
      if (det.mantissa == T{} || !std::all_of(result, result + sizes.area(), is_finite<T>))
        return cofactors_by_svd(n, originals[i], result);
      for (T& entry : std::span(result, sizes.area())) entry = det.times(entry);
    });
    results.commit();
  });
}

void cholesky(const Tensor& a, const Tensor& lower) {
  if (lower.numel() == 0) return;
  const MatrixSizes sizes("linalg.cholesky", a);
  const int n = sizes.rows;
  with_wide_type(a.dtype(), [&]<class T>(T) {
    const auto matrices = Stack<T>::copy_of(a);
    sizes.for_each([&](int64_t i) {
      int order = Lapack<T>::cholesky(n, matrices[i]);
      for (int d = 0; d < n && order == 0; ++d)
        order = is_finite(matrices[i][int64_t{d} * n + d]) ? 0 : d + 1;
      if (order != 0)
        fail<ErrorKind::LinAlg>("linalg.cholesky: ", sizes.which(i),
                                " is not positive-definite: its leading minor of order ", order, " is not");
      clear_upper_triangle(matrices[i], n);
    });
    matrices.copy_to(lower);
  });
}

void eigh(const Tensor& a, const Tensor& values, const Tensor& vectors) {
  if (values.numel() == 0) return;
  const MatrixSizes sizes("linalg.eigh", a);
  with_wide_type(a.dtype(), [&]<class T>(T) {
    const auto matrices = Stack<T>::copy_of(a);
    const auto spectra = Stack<double>::result(values, 1);
    sizes.for_each([&](int64_t i) {
      clear_upper_triangle(matrices[i], sizes.rows);
      if (!std::all_of(matrices[i], matrices[i] + sizes.area(), is_finite<T>))
        fail<ErrorKind::LinAlg>("linalg.eigh: ", sizes.which(i), " holds an infinity or NaN");
      if (Lapack<T>::eigh(sizes.rows, matrices[i], spectra[i], static_cast<bool>(vectors)) != 0)
        fail<ErrorKind::LinAlg>("linalg.eigh: did not converge on ", sizes.which(i));
    });
    spectra.commit();
    if (vectors) matrices.copy_to(vectors);
  });
}

void svd(const Tensor& a, const Tensor& u, const Tensor& values, const Tensor& vh) {
  const MatrixSizes sizes("linalg.svd", a);
  const int u_columns = u ? MatrixSizes("linalg.svd", u).columns : 0;
  const int vh_rows = vh ? MatrixSizes("linalg.svd", vh).rows : 0;
  with_wide_type(a.dtype(), [&]<class T>(T) {
    const auto matrices = Stack<T>::copy_of(a);
    const auto lefts = Stack<T>::result(u);
    const auto rights = Stack<T>::result(vh);
    const auto spectra = Stack<double>::result(values, 1);
    sizes.for_each([&](int64_t i) {
      if (sizes.area() == 0) {
        set_identity(lefts[i], sizes.rows, u_columns);
        return set_identity(rights[i], vh_rows, sizes.columns);
      }
      if (!std::all_of(matrices[i], matrices[i] + sizes.area(), is_finite<T>))
        fail<ErrorKind::LinAlg>("linalg.svd: ", sizes.which(i), " holds an infinity or NaN");
      if (Lapack<T>::svd(sizes.rows, sizes.columns, matrices[i], spectra[i], lefts[i], u_columns, rights[i],
                         vh_rows) != 0) {
        fail<ErrorKind::LinAlg>("linalg.svd: did not converge on ", sizes.which(i));
      }
    });
    lefts.commit();
    spectra.commit();
    rights.commit();
  });
}

void qr(const Tensor& a, const Tensor& q, const Tensor& r) {
  const MatrixSizes sizes("linalg.qr", a);
  const int kept = MatrixSizes("linalg.qr", q).columns;
  with_wide_type(a.dtype(), [&]<class T>(T) {
    const auto matrices = Stack<T>::copy_of(a);
    const auto bases = Stack<T>::result(q);
    const auto triangles = Stack<T>::result(r);
    sizes.for_each([&](int64_t i) {
      if (sizes.area() == 0) return set_identity(bases[i], sizes.rows, kept);
      Lapack<T>::qr(sizes.rows, sizes.columns, matrices[i], bases[i], kept);
      for (int64_t column = 0; column < sizes.columns; ++column) {
        for (int64_t row = 0; row < kept; ++row)
          triangles[i][column * kept + row] = row <= column ? matrices[i][column * sizes.rows + row] : T{};
      }
    });
    bases.commit();
    triangles.commit();
  });
}

void matrix_exp(const Tensor& a, const Tensor& out) {
  if (out.numel() == 0) return;
  const MatrixSizes sizes("linalg.matrix_exp", a);
  with_wide_type(a.dtype(), [&]<class T>(T) {
    const auto matrices = Stack<T>::copy_of(a);
    const auto results = Stack<T>::result(out);
    sizes.for_each([&](int64_t i) { exponentiate(sizes.rows, matrices[i], results[i]); });
    results.commit();
  });
}

}  // namespace tg::kernels::cpu
