#include "cpu/linalg/lapack.h"

#include <algorithm>
#include <limits>
#include <span>
#include <tuple>

#include "core/allocator.h"
#include "core/error.h"
#include "cpu/linalg/small_complex.h"
#include "cpu/products/blas.h"

// Declares a routine for each of the three types, and a tuple of them.
#define TG_ROUTINES(Signature, name, for_float, for_double, for_complex) \
  extern "C" {                                                           \
  Signature<float> TG_BLAS(for_float);                                   \
  Signature<double> TG_BLAS(for_double);                                 \
  Signature<tg::Complex> TG_BLAS(for_complex);                           \
  }                                                                      \
  constexpr std::tuple name { &TG_BLAS(for_float), &TG_BLAS(for_double), &TG_BLAS(for_complex) }

#define TG_REAL_ROUTINES(Signature, name, for_float, for_double) \
  extern "C" {                                                   \
  Signature<float> TG_BLAS(for_float);                           \
  Signature<double> TG_BLAS(for_double);                         \
  }                                                              \
  constexpr std::tuple name { &TG_BLAS(for_float), &TG_BLAS(for_double) }

namespace fortran {

using Int = const int*;
using Flag = const char*;  // Fortran passes each flag's length at the end of the list
using tg::Complex;

// Some complex routines take a real workspace too.
template <class T, class ForReal, class ForComplex>
using Either = std::conditional_t<std::is_same_v<T, Complex>, ForComplex, ForReal>;

template <class T>
using Getrf = void(Int, Int, T*, Int, int*, int*);
template <class T>
using Sytrf = void(Flag, Int, T*, Int, int*, T*, Int, int*, size_t);
template <class T>
using Sytrs = void(Flag, Int, Int, const T*, Int, Int, T*, Int, int*, size_t);
template <class T>
using Geqrf = void(Int, Int, T*, Int, T*, T*, Int, int*);
template <class T>
using Ormqr = void(Flag, Flag, Int, Int, Int, T*, Int, const T*, T*, Int, T*, Int, int*, size_t, size_t);
template <class T>
using Syevd =
    Either<T, void(Flag, Flag, Int, T*, Int, T*, T*, Int, int*, Int, int*, size_t, size_t),
           void(Flag, Flag, Int, T*, Int, double*, T*, Int, double*, Int, int*, Int, int*, size_t, size_t)>;
template <class T>
using Gesdd =
    Either<T, void(Flag, Int, Int, T*, Int, T*, T*, Int, T*, Int, T*, Int, int*, int*, size_t),
           void(Flag, Int, Int, T*, Int, double*, T*, Int, T*, Int, T*, Int, double*, int*, int*, size_t)>;
template <class T>
using Gelsy = Either<T, void(Int, Int, Int, T*, Int, T*, Int, int*, T*, int*, T*, Int, int*),
                     void(Int, Int, Int, T*, Int, T*, Int, int*, double*, int*, T*, Int, double*, int*)>;

template <class T>
using Gebal = void(Flag, Int, T*, Int, int*, int*, T*, int*, size_t);
template <class T>
using Gehrd = void(Int, Int, Int, T*, Int, T*, T*, Int, int*);
template <class T>
using Hseqr = void(Flag, Flag, Int, Int, Int, T*, Int, T*, T*, T*, Int, T*, Int, int*, size_t, size_t);
template <class T>
using Lahqr = void(Int, Int, Int, Int, Int, T*, Int, T*, T*, Int, Int, T*, Int, int*);
template <class T>
using Trevc = void(Flag, Flag, int*, Int, T*, Int, T*, Int, T*, Int, Int, int*, T*, Int, int*, size_t,
                   size_t);
template <class T>
using Gebak = void(Flag, Flag, Int, Int, Int, T*, Int, T*, Int, int*, size_t, size_t);

template <class T>
using Larfg = void(Int, T*, T*, Int, T*);
template <class T>
using Bdsdc = void(Flag, Flag, Int, T*, T*, T*, Int, T*, Int, T*, int*, T*, int*, int*, size_t, size_t);
template <class T>
using Stedc = void(Flag, Int, T*, T*, T*, Int, T*, Int, int*, Int, int*, size_t);

TG_REAL_ROUTINES(Larfg, kLarfg, slarfg, dlarfg);
TG_REAL_ROUTINES(Bdsdc, kBdsdc, sbdsdc, dbdsdc);
TG_REAL_ROUTINES(Stedc, kStedc, sstedc, dstedc);
TG_REAL_ROUTINES(Gebal, kGebal, sgebal, dgebal);
TG_REAL_ROUTINES(Gehrd, kGehrd, sgehrd, dgehrd);
TG_REAL_ROUTINES(Gehrd, kOrghr, sorghr, dorghr);
TG_REAL_ROUTINES(Hseqr, kHseqr, shseqr, dhseqr);
TG_REAL_ROUTINES(Lahqr, kLahqr, slahqr, dlahqr);
TG_REAL_ROUTINES(Trevc, kTrevc, strevc3, dtrevc3);
TG_REAL_ROUTINES(Gebak, kGebak, sgebak, dgebak);
TG_ROUTINES(Getrf, kGetrf, sgetrf, dgetrf, zgetrf);
TG_ROUTINES(Getrf, kGetrf2, sgetrf2, dgetrf2, zgetrf2);
TG_ROUTINES(Sytrf, kSytrf, ssytrf, dsytrf, zsytrf);
TG_ROUTINES(Sytrf, kHetrf, ssytrf, dsytrf, zhetrf);
TG_ROUTINES(Sytrs, kSytrs, ssytrs, dsytrs, zsytrs);
TG_ROUTINES(Sytrs, kHetrs, ssytrs, dsytrs, zhetrs);
TG_ROUTINES(Geqrf, kGeqrf, sgeqrf, dgeqrf, zgeqrf);
TG_ROUTINES(Ormqr, kOrmqr, sormqr, dormqr, zunmqr);
TG_ROUTINES(Syevd, kSyevd, ssyevd, dsyevd, zheevd);
TG_ROUTINES(Gesdd, kGesdd, sgesdd, dgesdd, zgesdd);
TG_ROUTINES(Gelsy, kGelsy, sgelsy, dgelsy, zgelsy);

extern "C" {
void TG_BLAS(zgeev)(Flag, Flag, Int, Complex*, Int, Complex*, Complex*, Int, Complex*, Int, Complex*, Int,
                    double*, int*, size_t, size_t);
void TG_BLAS(zpotrf)(Flag, Int, Complex*, Int, int*, size_t);
void TG_BLAS(ztrsm)(Flag, Flag, Flag, Flag, Int, Int, const Complex*, const Complex*, Int, Complex*, Int,
                    size_t, size_t, size_t, size_t);
}

}  // namespace fortran

#undef TG_ROUTINES
#undef TG_REAL_ROUTINES

namespace tg::kernels::cpu {
namespace {

template <class T>
constexpr bool kIsReal = !std::is_same_v<T, Complex>;

// Calls the routine for T, with `info` after these arguments and then the flags' lengths.
template <class T, int Flags>
int call_routine(const auto& routines, auto... arguments) {
  const auto routine = std::get<std::is_same_v<T, float> ? 0 : kIsReal<T> ? 1 : 2>(routines);
  int info = 0;
  const BlasCall guard;
  [&]<size_t... I>(std::index_sequence<I...>) {
    routine(arguments..., &info, (I * 0 + 1)...);
  }(std::make_index_sequence<Flags>());
  if (info < 0)
    fail("linalg: LAPACK refused its argument ", -info, "; the matrix is too large for its 32-bit sizes");
  return info;
}

template <class T, class Routine>
int with_workspace_of(int length, const Routine& routine) {
  const Scratch<T> work(length);
  return routine(work.data(), &length);
}

// A routine that is given a workspace of length -1 reports the length that it wants. For a small matrix,
// asking takes as long as the work, and no routine here needs more than the fixed length.
template <class T, class Routine>
int with_workspace(int longest_side, const Routine& routine) {
  if (longest_side <= 16) {
    constexpr int kEnough = 2048;
    alignas(64) std::byte work[kEnough * sizeof(T)];
    return routine(reinterpret_cast<T*>(work), &kEnough);
  }
  T wanted{};
  const int query = -1;
  routine(&wanted, &query);
  // The length may have been rounded down to a float. For a triangular matrix gehrd asks for 1, and then
  // refuses less than a side.
  return with_workspace_of<T>(
      static_cast<int>(std::clamp<double>(std::real(wanted) * 1.000001, longest_side, INT32_MAX)), routine);
}

// Reflecting asks for a block of columns times the width, which overflows for a very wide matrix. With few
// reflectors it uses no blocks, and the width is enough.
template <class T, class Routine>
int with_qr_workspace(int reflectors, int width, const Routine& routine) {
  constexpr int kMostUnblocked = 32;
  constexpr int kWidestBlocked = 1 << 24;
  return reflectors <= kMostUnblocked || width > kWidestBlocked ? with_workspace_of<T>(width, routine)
                                                                : with_workspace<T>(reflectors, routine);
}

// OpenBLAS multiplies by the reciprocal of a pivot, which such a one does not have.
template <class T>
bool has_subnormal_diagonal(int64_t count, const T* a, int64_t stride) {
  for (int64_t i = 0; i < count; ++i) {
    const T pivot = a[i * stride + i];
    const RealOf<T> size = std::abs(std::real(pivot)) + std::abs(std::imag(pivot));
    if (size != 0 && size < 2 * std::numeric_limits<RealOf<T>>::min()) return true;
  }
  return false;
}

// Gives a vector of a real matrix length 1, and makes its largest entry real. Releases of LAPACK differ in
// that entry's sign. This is the older rule, which PyTorch's MKL has.
void normalize_eigenvector(std::span<Complex> vector, bool is_real) {
  Complex& largest = *std::ranges::max_element(vector, {}, [](Complex z) { return std::norm(z); });
  const double x = largest.real();
  const double y = largest.imag();
  const bool is_negative = std::abs(x) > std::abs(y) ? x < 0 : x == 0 && y < 0;
  double squares = 0;
  for (const Complex z : vector) squares += std::norm(z);
  const double shrink = 1 / std::sqrt(squares);
  const Complex factor = std::conj(largest) * ((is_negative ? -shrink : shrink) / std::abs(largest));
  for (Complex& z : vector) z = is_real ? z * shrink : z * factor;
  largest.imag(0);
}

// The steps of LAPACK's geev, whose last one is left to `normalize_eigenvector`: balance, reduce to
// Hessenberg's form, iterate to Schur's, and solve for the vectors.
template <class T>
int real_eig(int n, T* a, Complex* values, Complex* vectors) {
  const int64_t area = int64_t{n} * n;
  const int exponent = moderate_entries(std::span(a, area));
  const Scratch<T> lines(4 * n);
  T* const balance = lines.data();
  T* const scales = balance + n;
  T* const reals = scales + n;
  T* const turns = reals + n;
  const Scratch<T> basis(vectors ? area : 1);
  int low = 0;
  int high = 0;
  call_routine<T, 1>(fortran::kGebal, "B", &n, a, &n, &low, &high, balance);
  const auto step = [&]<int Flags>(const auto& routines, auto... arguments) {
    return with_workspace<T>(n, [&](T* work, const int* length) {
      return call_routine<T, Flags>(routines, arguments..., work, length);
    });
  };
  step.template operator()<0>(fortran::kGehrd, &n, &low, &high, a, &n, scales);
  if (vectors) {
    std::copy_n(a, area, basis.data());
    step.template operator()<0>(fortran::kOrghr, &n, &low, &high, basis.data(), &n, scales);
  }
  // hseqr turns to many shifts at once from a side of 76, before that pays. It also takes over if two fail.
  const int wants_vectors = vectors ? 1 : 0;
  for (int64_t j = 0; j < n; ++j) reals[j] = a[j * n + j];
  std::fill_n(turns, n, T{});
  int info = n > 112 ? 1
                     : call_routine<T, 0>(fortran::kLahqr, &wants_vectors, &wants_vectors, &n, &low, &high, a,
                                          &n, reals, turns, &low, &high, basis.data(), &n);
  if (info != 0) {
    info = step.template operator()<2>(fortran::kHseqr, vectors ? "S" : "E", vectors ? "V" : "N", &n, &low,
                                       &high, a, &n, reals, turns, basis.data(), &n);
  }
  if (info != 0) return info;
  for (int j = 0; j < n; ++j)
    values[j] = {std::ldexp(double{reals[j]}, exponent), std::ldexp(double{turns[j]}, exponent)};
  if (!vectors) return 0;
  int unused = 0;
  step.template operator()<2>(fortran::kTrevc, "R", "B", &unused, &n, a, &n, basis.data(), &n, basis.data(),
                              &n, &n, &unused);
  call_routine<T, 2>(fortran::kGebak, "B", "R", &n, &low, &high, balance, &n, basis.data(), &n);
  // Two conjugate vectors share two columns, which hold the first one's real and imaginary parts.
  for (int64_t j = 0; j < n; j += turns[j] == 0 ? 1 : 2) {
    const bool is_real = turns[j] == 0;
    T* const parts = basis.data() + j * n;
    Complex* const vector = vectors + j * n;
    moderate_entries(std::span(parts, is_real ? n : 2 * n));
    for (int i = 0; i < n; ++i) vector[i] = {parts[i], is_real ? 0 : parts[n + i]};
    normalize_eigenvector({vector, vector + n}, is_real);
    for (int i = 0; i < n && !is_real; ++i) vector[n + i] = std::conj(vector[i]);
  }
  return 0;
}

}  // namespace

template <class T>
int Lapack<T>::lu(int m, int n, T* a, int* pivots) {
  const int64_t area = int64_t{m} * n;
  if constexpr (!kIsReal<T>) {
    if (area <= kPlainComplexArea) return plain_complex_lu({a, m, n, 1, m}, pivots);
  }
  const Scratch<T> original(area);
  std::copy_n(a, area, original.data());
  const int info = call_routine<T, 0>(fortran::kGetrf, &m, &n, a, &m, pivots);
  if (!has_subnormal_diagonal(std::min(m, n), a, m)) return info;
  std::copy_n(original.data(), area, a);
  return call_routine<T, 0>(fortran::kGetrf2, &m, &n, a, &m, pivots);
}

template <class T>
int Lapack<T>::ldl(int n, T* a, bool is_hermitian, int* pivots) {
  // The workspace's columns set the panel's width. Inside a panel all is done by vectors, so LAPACK's own
  // choice of 64 is too wide for a matrix that fits the cache.
  return with_workspace_of<T>(n * std::clamp(n / 32, 16, 64), [&](T* work, const int* length) {
    return call_routine<T, 1>(is_hermitian ? fortran::kHetrf : fortran::kSytrf, "L", &n, a, &n, pivots, work,
                              length);
  });
}

template <class T>
void Lapack<T>::ldl_solve(int n, int columns, const T* factors, bool is_hermitian, const int* pivots, T* b) {
  call_routine<T, 1>(is_hermitian ? fortran::kHetrs : fortran::kSytrs, "L", &n, &columns, factors, &n, pivots,
                     b, &n);
}

template <class T>
int Lapack<T>::eigh(int n, T* a, Real* values, bool wants_vectors) {
  const char* job = wants_vectors ? "V" : "N";
  const int integer_count = 3 + 5 * n;
  const Scratch<int> integers(integer_count);
  return with_workspace<T>(n, [&](T* work, const int* length) {
    if constexpr (kIsReal<T>) {
      return call_routine<T, 2>(fortran::kSyevd, job, "L", &n, a, &n, values, work, length, integers.data(),
                                &integer_count);
    } else {
      const int real_count = 1 + 5 * n + (wants_vectors ? 2 * n * n : 0);
      const Scratch<double> reals(real_count);
      return call_routine<T, 2>(fortran::kSyevd, job, "L", &n, a, &n, values, work, length, reals.data(),
                                &real_count, integers.data(), &integer_count);
    }
  });
}

template <class T>
int Lapack<T>::eig(int n, T* a, Complex* values, Complex* vectors) {
  if constexpr (kIsReal<T>) {
    return real_eig(n, a, values, vectors);
  } else {
    const Scratch<double> reals(2 * n);
    return with_workspace<T>(n, [&](T* work, const int* length) {
      return call_routine<T, 2>(std::tuple{nullptr, nullptr, &fortran::TG_BLAS(zgeev)}, "N",
                                vectors ? "V" : "N", &n, a, &n, values, static_cast<T*>(nullptr), &n, vectors,
                                &n, work, length, reals.data());
    });
  }
}

template <class T>
int Lapack<T>::svd(int m, int n, T* a, Real* values, T* u, int u_columns, T* vh, int vh_rows) {
  const int64_t k = std::min(m, n);
  const char* job = !u ? "N" : u_columns > k || vh_rows > k ? "A" : "S";
  const int vh_stride = std::max(vh_rows, 1);
  const Scratch<int> integers(8 * k);
  return with_workspace<T>(std::max(m, n), [&](T* work, const int* length) {
    if constexpr (kIsReal<T>) {
      return call_routine<T, 1>(fortran::kGesdd, job, &m, &n, a, &m, values, u, &m, vh, &vh_stride, work,
                                length, integers.data());
    } else {
      const Scratch<double> reals(k * (u ? 5 * k + 2 * int64_t{std::max(m, n)} + 7 : 7));
      return call_routine<T, 1>(fortran::kGesdd, job, &m, &n, a, &m, values, u, &m, vh, &vh_stride, work,
                                length, reals.data(), integers.data());
    }
  });
}

template <class T>
int Lapack<T>::least_squares(int m, int n, T* a, int columns, T* b, Real tolerance) {
  const int rows = std::max(m, n);
  const Scratch<int> order(n);
  std::fill_n(order.data(), n, 0);  // every column is free to move
  int rank = 0;
  with_workspace<T>(std::max(rows, columns), [&](T* work, const int* length) {
    if constexpr (kIsReal<T>) {
      return call_routine<T, 0>(fortran::kGelsy, &m, &n, &columns, a, &m, b, &rows, order.data(), &tolerance,
                                &rank, work, length);
    } else {
      const Scratch<double> reals(2 * int64_t{n});
      return call_routine<T, 0>(fortran::kGelsy, &m, &n, &columns, a, &m, b, &rows, order.data(), &tolerance,
                                &rank, work, length, reals.data());
    }
  });
  return rank;
}

template <class T>
void Lapack<T>::householder(int m, int n, T* a, T* scales) {
  with_qr_workspace<T>(std::min(m, n), n, [&](T* work, const int* length) {
    return call_routine<T, 0>(fortran::kGeqrf, &m, &n, a, &m, scales, work, length);
  });
}

template <class T>
void Lapack<T>::reflect(int m, int reflectors, T* packed, const T* scales, bool is_adjoint, int columns,
                        T* c) {
  const char* form = !is_adjoint ? "N" : kIsReal<T> ? "T" : "C";
  with_qr_workspace<T>(reflectors, columns, [&](T* work, const int* length) {
    return call_routine<T, 2>(fortran::kOrmqr, "L", form, &m, &columns, &reflectors, packed, &m, scales, c,
                              &m, work, length);
  });
}

template struct Lapack<float>;
template struct Lapack<double>;
template struct Lapack<Complex>;

template <class T>
T RealLapack<T>::make_reflector(int n, T* x) {
  const int stride = 1;
  T scale = 0;
  const BlasCall guard;
  std::get<std::is_same_v<T, float> ? 0 : 1>(fortran::kLarfg)(&n, x, x + 1, &stride, &scale);
  return scale;
}

template <class T>
int RealLapack<T>::tridiagonal_eigh(int n, T* diagonal, T* beside, T* vectors) {
  const int integer_count = 3 + 5 * n;
  const Scratch<int> integers(integer_count);
  return with_workspace_of<T>(vectors ? 1 + 4 * n + n * n : 1, [&](T* work, const int* length) {
    return call_routine<T, 1>(fortran::kStedc, vectors ? "I" : "N", &n, diagonal, beside, vectors, &n, work,
                              length, integers.data(), &integer_count);
  });
}

template <class T>
int RealLapack<T>::bidiagonal_svd(int n, bool is_upper, T* diagonal, T* beside, T* u, T* vh) {
  const Scratch<int> integers(8 * int64_t{n});
  const Scratch<T> work(n * (u ? 3 * int64_t{n} + 4 : 4));
  return call_routine<T, 2>(fortran::kBdsdc, is_upper ? "U" : "L", u ? "I" : "N", &n, diagonal, beside, u, &n,
                            vh, &n, work.data(), integers.data(), work.data(), integers.data());
}

template struct RealLapack<float>;
template struct RealLapack<double>;

// LAPACK sees the upper triangle of conj(a), whose factor is the transpose of a's.
int complex_cholesky(int n, Complex* lower) {
  if (int64_t{n} * n <= kPlainComplexArea) return plain_complex_cholesky({lower, n, n});
  int info = 0;
  const BlasCall guard;
  fortran::TG_BLAS(zpotrf)("U", &n, lower, &n, &info, 1);
  for (int64_t i = 0; i < n && info == 0; ++i)
    info = std::isfinite(lower[i * n + i].real()) ? 0 : static_cast<int>(i + 1);
  return info;
}

void complex_substitute(Submatrix<Complex> a, Triangle triangle, Submatrix<Complex> x) {
  const auto n = static_cast<int>(a.rows);
  const auto columns = static_cast<int>(x.columns);
  if (a.rows * std::max(n, columns) <= kPlainComplexArea ||
      (!triangle.has_unit_diagonal && has_subnormal_diagonal(n, a.data, n)))
    return plain_complex_substitute(a, triangle, x);
  const bool is_transposed = a.column_stride != 1;
  // Each call packs the triangle, which takes so many columns to repay.
  const int64_t grain = std::max<int64_t>(96, (1 << 20) / (a.rows * n));
  parallel_ranges(columns, grain, [&](int64_t begin, int64_t end) {
    // BLAS sees the transposes, and so solves x^T a^T = b^T.
    const Complex one = 1;
    const auto count = static_cast<int>(end - begin);
    const BlasCall guard;
    fortran::TG_BLAS(ztrsm)("R", triangle.is_upper == is_transposed ? "U" : "L", is_transposed ? "T" : "N",
                            triangle.has_unit_diagonal ? "U" : "N", &count, &n, &one, a.data, &n,
                            x.data + begin, &columns, 1, 1, 1, 1);
  });
}

}  // namespace tg::kernels::cpu
