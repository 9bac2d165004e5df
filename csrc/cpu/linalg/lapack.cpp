#include "cpu/linalg/lapack.h"

#include <algorithm>
#include <cfloat>

#include "core/allocator.h"
#include "core/error.h"
#include "cpu/products/blas.h"

namespace {
using Int = const int*;
using Flag = const char*;  // Fortran passes each flag's length at the end of the list
using tg::Complex;

template <class T>
using Getrf = void(Int, Int, T*, Int, int*, int*);
template <class T>
using Getrs = void(Flag, Int, Int, const T*, Int, Int, T*, Int, int*, size_t);
template <class T>
using Trtrs = void(Flag, Flag, Flag, Int, Int, const T*, Int, T*, Int, int*, size_t, size_t, size_t);
template <class T>
using Potrf = void(Flag, Int, T*, Int, int*, size_t);
template <class T>
using Geqrf = void(Int, Int, T*, Int, T*, T*, Int, int*);
template <class T>
using Orgqr = void(Int, Int, Int, T*, Int, const T*, T*, Int, int*);
}  // namespace

extern "C" {
Getrf<double> TG_BLAS(dgetrf_);
Getrf<Complex> TG_BLAS(zgetrf_);
Getrf<double> TG_BLAS(dgetrf2_);
Getrf<Complex> TG_BLAS(zgetrf2_);
Getrs<double> TG_BLAS(dgetrs_);
Getrs<Complex> TG_BLAS(zgetrs_);
Trtrs<double> TG_BLAS(dtrtrs_);
Trtrs<Complex> TG_BLAS(ztrtrs_);
Potrf<double> TG_BLAS(dpotrf_);
Potrf<Complex> TG_BLAS(zpotrf_);
Geqrf<double> TG_BLAS(dgeqrf_);
Geqrf<Complex> TG_BLAS(zgeqrf_);
Orgqr<double> TG_BLAS(dorgqr_);
Orgqr<Complex> TG_BLAS(zungqr_);
void TG_BLAS(dsyevd_)(Flag, Flag, Int, double*, Int, double*, double*, Int, int*, Int, int*, size_t, size_t);
void TG_BLAS(zheevd_)(Flag, Flag, Int, Complex*, Int, double*, Complex*, Int, double*, Int, int*, Int, int*,
                      size_t, size_t);
void TG_BLAS(dgesdd_)(Flag, Int, Int, double*, Int, double*, double*, Int, double*, Int, double*, Int, int*,
                      int*, size_t);
void TG_BLAS(zgesdd_)(Flag, Int, Int, Complex*, Int, double*, Complex*, Int, Complex*, Int, Complex*, Int,
                      double*, int*, int*, size_t);
}

namespace tg::kernels::cpu {
namespace {

template <class T>
constexpr bool kIsReal = std::is_same_v<T, double>;

// Calls the routine for T, with `info` after these arguments and then the flags' lengths.
template <class T, int Flags, class Real, class Wide, class... Arguments>
int call(Real for_real, Wide for_complex, Arguments... arguments) {
  int info = 0;
  const BlasCall guard;
  [&]<size_t... I>(std::index_sequence<I...>) {
    if constexpr (kIsReal<T>) {
      for_real(arguments..., &info, (I * 0 + 1)...);
    } else {
      for_complex(arguments..., &info, (I * 0 + 1)...);
    }
  }(std::make_index_sequence<Flags>());
  if (info < 0)
    fail("linalg: LAPACK refused its argument ", -info, "; the matrix is too large for its 32-bit sizes");
  return info;
}

// A routine that is given a workspace of length -1 reports the length that it wants.
template <class T, class Routine>
int with_workspace(const Routine& routine) {
  T wanted{};
  int length = -1;
  routine(&wanted, &length);
  length = static_cast<int>(std::clamp<double>(std::real(wanted), 1, INT32_MAX));
  const Scratch<T> work(length);
  return routine(work.data(), &length);
}

// QR asks for a block of columns times the width, which overflows for a very wide matrix. With few reflectors
// it uses no blocks, and the width is enough.
template <class T, class Routine>
int with_qr_workspace(int reflectors, int width, const Routine& routine) {
  constexpr int kMostUnblocked = 128;
  if (reflectors > kMostUnblocked) return with_workspace<T>(routine);
  const Scratch<T> work(width);
  return routine(work.data(), &width);
}

// OpenBLAS multiplies by the reciprocal of a pivot, which such a one does not have.
template <class T>
bool has_subnormal_diagonal(int64_t n, const T* a) {
  for (int64_t i = 0; i < n; ++i) {
    const T pivot = a[i * n + i];
    if (pivot != T{} && std::abs(std::real(pivot)) + std::abs(std::imag(pivot)) < 2 * DBL_MIN) return true;
  }
  return false;
}

// A triangular solve that divides.
template <class T>
int substitute(int64_t n, int64_t columns, const T* a, bool is_upper, T* b) {
  for (int64_t i = 0; i < n; ++i) {
    if (a[i * n + i] == T{}) return static_cast<int>(i + 1);
  }
  for (T* x = b; x < b + n * columns; x += n) {
    for (int64_t step = 0; step < n; ++step) {
      const int64_t j = is_upper ? n - 1 - step : step;
      x[j] /= a[j * n + j];
      for (int64_t i = is_upper ? 0 : j + 1; i < (is_upper ? j : n); ++i) x[i] -= a[j * n + i] * x[j];
    }
  }
  return 0;
}

}  // namespace

template <class T>
int Lapack<T>::lu(int n, T* a, int* pivots) {
  const int64_t area = int64_t{n} * n;
  const Scratch<T> original(area);
  std::copy_n(a, area, original.data());
  const int info = call<T, 0>(TG_BLAS(dgetrf_), TG_BLAS(zgetrf_), &n, &n, a, &n, pivots);
  if (!has_subnormal_diagonal(n, a)) return info;
  std::copy_n(original.data(), area, a);
  return call<T, 0>(TG_BLAS(dgetrf2_), TG_BLAS(zgetrf2_), &n, &n, a, &n, pivots);
}

template <class T>
int Lapack<T>::lu_solve(int n, int columns, const T* lu, const int* pivots, T* b) {
  if (!has_subnormal_diagonal(n, lu))
    return call<T, 1>(TG_BLAS(dgetrs_), TG_BLAS(zgetrs_), "N", &n, &columns, lu, &n, pivots, b, &n);
  for (T* x = b; x < b + int64_t{n} * columns; x += n) {
    for (int i = 0; i < n; ++i) std::swap(x[i], x[pivots[i] - 1]);
  }
  triangular_solve(n, columns, lu, false, true, b);
  return substitute(n, columns, lu, true, b);
}

template <class T>
int Lapack<T>::triangular_solve(int n, int columns, const T* a, bool is_upper, bool has_unit_diagonal, T* b) {
  if (!has_unit_diagonal && has_subnormal_diagonal(n, a)) return substitute(n, columns, a, is_upper, b);
  return call<T, 3>(TG_BLAS(dtrtrs_), TG_BLAS(ztrtrs_), is_upper ? "U" : "L", "N",
                    has_unit_diagonal ? "U" : "N", &n, &columns, a, &n, b, &n);
}

template <class T>
int Lapack<T>::cholesky(int n, T* a) {
  return call<T, 1>(TG_BLAS(dpotrf_), TG_BLAS(zpotrf_), "L", &n, a, &n);
}

template <class T>
int Lapack<T>::eigh(int n, T* a, double* values, bool wants_vectors) {
  const char* job = wants_vectors ? "V" : "N";
  const int integer_count = 3 + 5 * n;
  const int real_count = kIsReal<T> ? 1 : 1 + 5 * n + (wants_vectors ? 2 * n * n : 0);
  const Scratch<int> integers(integer_count);
  const Scratch<double> reals(real_count);
  return with_workspace<T>([&](T* work, const int* length) {
    if constexpr (kIsReal<T>) {
      return call<T, 2>(TG_BLAS(dsyevd_), nullptr, job, "L", &n, a, &n, values, work, length, integers.data(),
                        &integer_count);
    } else {
      return call<T, 2>(nullptr, TG_BLAS(zheevd_), job, "L", &n, a, &n, values, work, length, reals.data(),
                        &real_count, integers.data(), &integer_count);
    }
  });
}

template <class T>
int Lapack<T>::svd(int m, int n, T* a, double* values, T* u, int u_columns, T* vh, int vh_rows) {
  const int64_t k = std::min(m, n);
  const char* job = !u ? "N" : u_columns > k || vh_rows > k ? "A" : "S";
  const int vh_stride = std::max(vh_rows, 1);
  const Scratch<int> integers(8 * k);
  const Scratch<double> reals(kIsReal<T> ? 1 : k * (u ? 5 * k + 2 * int64_t{std::max(m, n)} + 7 : 7));
  return with_workspace<T>([&](T* work, const int* length) {
    if constexpr (kIsReal<T>) {
      return call<T, 1>(TG_BLAS(dgesdd_), nullptr, job, &m, &n, a, &m, values, u, &m, vh, &vh_stride, work,
                        length, integers.data());
    } else {
      return call<T, 1>(nullptr, TG_BLAS(zgesdd_), job, &m, &n, a, &m, values, u, &m, vh, &vh_stride, work,
                        length, reals.data(), integers.data());
    }
  });
}

template <class T>
int Lapack<T>::qr(int m, int n, T* a, T* q, int q_columns) {
  const int k = std::min(m, n);
  const Scratch<T> scales(k);
  with_qr_workspace<T>(k, n, [&](T* work, const int* length) {
    return call<T, 0>(TG_BLAS(dgeqrf_), TG_BLAS(zgeqrf_), &m, &n, a, &m, scales.data(), work, length);
  });
  std::copy_n(a, int64_t{m} * k, q);
  return with_qr_workspace<T>(k, q_columns, [&](T* work, const int* length) {
    return call<T, 0>(TG_BLAS(dorgqr_), TG_BLAS(zungqr_), &m, &q_columns, &k, q, &m, scales.data(), work,
                      length);
  });
}

template struct Lapack<double>;
template struct Lapack<Complex>;

}  // namespace tg::kernels::cpu
