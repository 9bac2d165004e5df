// Eigenvalues, singular values and least squares.
#include "cpu/linalg/batches.h"
#include "cpu/linalg/condensed.h"
#include "cpu/linalg/reflectors.h"

namespace tg::kernels::cpu {
namespace {

// LAPACK's iterations may never end on such a matrix.
template <class T>
void refuse_not_finite(const char* op, const MatrixSizes& sizes, int64_t number, const T* matrix) {
  if (!are_all_finite(matrix, sizes.area()))
    fail<ErrorKind::LinAlg>(op, ": ", sizes.which(number), " holds an infinity or NaN");
}

void check_converged(const char* op, const MatrixSizes& sizes, int64_t number, int info) {
  if (info != 0) fail<ErrorKind::LinAlg>(op, ": did not converge on ", sizes.which(number));
}

// The values alone of many small real matrices. Vectors stay with LAPACK, whose signs programs are used to.
bool try_values_in_lanes(const char* op, const Tensor& a, bool is_symmetric, const Tensor& values) {
  const MatrixSizes sizes(op, a);
  if (is_complex(a.dtype()) || sizes.count < 8 || sizes.area() == 0 ||
      std::max(sizes.rows, sizes.columns) > 12)
    return false;
  const auto matrices = MatrixStack<double>::of(a);
  if (!are_all_finite(matrices[0].data, a.numel())) return false;
  const auto spectra = MatrixStack<double>::result(as_matrices(values, 1));
  // The sweeps cost as much as many more columns would.
  for_lane_groups<double>(sizes, 8 * sizes.columns, [&](const auto& each) {
    const LaneMatrices<double> matrix(sizes.rows, sizes.columns);
    const LaneMatrices<double> spectrum(1, sizes.rows);
    each([&](LaneGroup group) {
      matrix.load(matrices, group);
      is_symmetric
          ? matrix_loops<double>().eigenvalues(sizes.rows, matrix.data(), spectrum.data())
          : matrix_loops<double>().singular_values(sizes.rows, sizes.columns, matrix.data(), spectrum.data());
      spectrum.store(spectra, group);
    });
  });
  spectra.commit();
  return true;
}

// Sets `out` to reflect([[vectors, 0], [0, 1]]), where reflect changes a row-major matrix.
template <class T>
void reflect_vectors(Submatrix<T> vectors, Submatrix<T> out, FunctionRef<void(Submatrix<T>)> reflect) {
  const ScratchMatrix<T> whole(out.rows, out.columns);
  if (out.rows > vectors.rows) set_identity<T>(whole);
  copy_entries<T>(vectors, whole.part(0, 0, vectors.rows, vectors.columns));
  reflect(whole);
  copy_entries<T>(whole, out);
}

// Up to this side, LAPACK does all the steps.
constexpr int64_t kLargestPlainSide = 24;

// The vectors replace a, which is by columns.
template <class T>
int eigh_of_one(Submatrix<T> a, RealOf<T>* values, bool wants_vectors) {
  const auto n = static_cast<int>(a.rows);
  if constexpr (std::is_floating_point_v<T>) {
    if (n > kLargestPlainSide) {
      const Condensed<T> form(a, true);
      const int info = RealLapack<T>::tridiagonal_eigh(n, form.diagonal(), form.beside(),
                                                       wants_vectors ? a.data : nullptr);
      form.write_values(values);
      if (info == 0 && wants_vectors) reflect_vectors<T>(a, a, [&](Submatrix<T> c) { form.apply_left(c); });
      return info;
    }
  }
  return Lapack<T>::eigh(n, a.data, values, wants_vectors);
}

// a = u diag(values) v^T, where u and v have no data for the values alone. A long matrix goes through its QR
// factors. That is when LAPACK does so too, which keeps its signs.
template <class T>
int real_svd(Submatrix<T> a, T* values, Submatrix<T> u, Submatrix<T> v) {
  const bool is_wide = a.rows < a.columns;
  if (is_wide) {
    a = a.transposed();
    std::swap(u, v);
  }
  const int64_t n = a.columns;
  const int64_t side = u.data ? n : 0;
  const ScratchMatrix<T> lefts(side, side);
  const ScratchMatrix<T> rights(side, side);
  if (a.rows >= n * 11 / 6) {
    const ScratchMatrix<T> packed(a.rows, n);
    const ScratchMatrix<T> r(n, n);
    const Scratch<T> scales(n);
    copy_entries<T>(a, packed);
    const int exponent = moderate_entries(std::span(packed.data, a.rows * n));
    make_reflectors<T>(packed, scales.data());
    copy_entries<T>(packed.part(0, 0, n, n), r);
    clear_above_diagonal(r.transposed());
    const Submatrix<T> inner = u.data ? Submatrix<T>(lefts) : u;
    const int info = is_wide ? real_svd(r.transposed(), values, v, inner) : real_svd<T>(r, values, inner, v);
    for (T& value : std::span(values, n)) value = std::ldexp(value, exponent);
    if (info == 0 && u.data)
      reflect_vectors<T>(lefts, u,
                         [&](Submatrix<T> c) { apply_reflectors<T>(packed, scales.data(), false, c); });
    return info;
  }
  const Condensed<T> form(a, false);
  // LAPACK writes the left vectors, and the right ones' transpose, by columns.
  const int info = RealLapack<T>::bidiagonal_svd(static_cast<int>(n), !is_wide, form.diagonal(),
                                                 form.beside(), u.data ? lefts.data : nullptr, rights.data);
  form.write_values(values);
  if (info != 0 || !u.data) return info;
  Submatrix<T> of_rows = lefts.transposed();
  Submatrix<T> of_columns = rights;
  if (is_wide) std::swap(of_rows, of_columns);
  reflect_vectors<T>(of_rows, u, [&](Submatrix<T> c) { form.apply_left(c); });
  reflect_vectors<T>(of_columns, v, [&](Submatrix<T> c) { form.apply_right(c); });
  return 0;
}

// All are by columns.
template <class T>
int svd_of_one(Submatrix<T> a, RealOf<T>* values, Submatrix<T> u, Submatrix<T> vh) {
  if constexpr (std::is_floating_point_v<T>) {
    if (std::min(a.rows, a.columns) > kLargestPlainSide) return real_svd(a, values, u, vh.transposed());
  }
  return Lapack<T>::svd(static_cast<int>(a.rows), static_cast<int>(a.columns), a.data, values, u.data,
                        static_cast<int>(u.columns), vh.data, static_cast<int>(vh.rows));
}

// No less than the largest singular value, or NaN.
template <class T>
double spectral_norm_bound(Submatrix<T> a) {
  std::vector<double> column_sums(a.columns);
  double squares = 0;
  double row_sum = 0;
  for (int64_t i = 0; i < a.rows; ++i) {
    double total = 0;
    for (int64_t j = 0; j < a.columns; ++j) {
      const double size = std::abs(a(i, j));
      total += size;
      squares += size * size;
      column_sums[j] += size;
    }
    row_sum = std::max(row_sum, total);
  }
  return squares > 0 ? std::sqrt(std::min(squares, row_sum * std::ranges::max(column_sums))) : std::nan("");
}

// A matrix that is sure to have full rank needs no pivoting, which would keep QR from working in blocks. A
// wide one is (Q R)^T, and its shortest solution is Q R^-T b.
template <class T>
bool try_plain_least_squares(Submatrix<T> a, Submatrix<T> b, double tolerance, Submatrix<T> x) {
  const bool is_wide = a.rows < a.columns;
  if (is_wide) a = a.transposed();
  const int64_t n = a.columns;
  const ScratchMatrix<T> packed(a.rows, n);
  const Scratch<T> scales(n);
  copy_entries<T>(a, packed);
  make_reflectors<T>(packed, scales.data());
  const ScratchMatrix<T> r(n, n);
  const ScratchMatrix<T> inverse(n, n);
  copy_entries<T>(packed.part(0, 0, n, n), r);
  clear_above_diagonal(r.transposed());
  set_identity<T>(inverse);
  substitute<T>(r, {.is_upper = true}, inverse);
  if (!(spectral_norm_bound<T>(r) * spectral_norm_bound<T>(inverse) * tolerance < 1)) return false;
  if (is_wide) {
    for (int64_t i = n; i < x.rows; ++i) std::fill_n(&x(i, 0), x.columns, T{0});
    copy_entries<T>(b, x.part(0, 0, n, b.columns));
    substitute<T>(r.transposed(), {.is_upper = false}, x.part(0, 0, n, b.columns));
    apply_reflectors<T>(packed, scales.data(), false, x);
    return true;
  }
  const ScratchMatrix<T> side(b.rows, b.columns);
  copy_entries<T>(b, side);
  apply_reflectors<T>(packed, scales.data(), true, side);
  copy_entries(side.part(0, 0, n, b.columns), x);
  substitute<T>(r, {.is_upper = true}, x);
  return true;
}

}  // namespace

void eigh(const Tensor& a, const Tensor& values, const Tensor& vectors) {
  if (values.numel() == 0) return;
  if (!vectors && try_values_in_lanes("linalg.eigh", a, true, values)) return;
  const MatrixSizes sizes("linalg.eigh", a);
  with_working_type(a, [&]<class T>(T) {
    const auto matrices = MatrixStack<T>::columns_of(a);
    const auto spectra = MatrixStack<RealOf<T>>::result(as_matrices(values, 1));
    sizes.for_each_in_lapack([&](int64_t i) {
      clear_above_diagonal(matrices[i]);
      refuse_not_finite("linalg.eigh", sizes, i, matrices[i].data);
      check_converged("linalg.eigh", sizes, i,
                      eigh_of_one(matrices[i], spectra[i].data, static_cast<bool>(vectors)));
    });
    spectra.commit();
    if (vectors) copy(matrices.tensor(), vectors);
  });
}

void eig(const Tensor& a, const Tensor& values, const Tensor& vectors) {
  if (values.numel() == 0) return;
  const MatrixSizes sizes("linalg.eig", a);
  const auto spectra = MatrixStack<Complex>::result(as_matrices(values, 1));
  const auto bases = MatrixStack<Complex>::result(vectors, MatrixStack<Complex>::kByColumns);
  with_working_type(a, [&]<class T>(T) {
    const auto matrices = MatrixStack<T>::columns_of(a);
    sizes.for_each_in_lapack([&](int64_t i) {
      refuse_not_finite("linalg.eig", sizes, i, matrices[i].data);
      check_converged("linalg.eig", sizes, i,
                      Lapack<T>::eig(sizes.rows, matrices[i].data, spectra[i].data, bases[i].data));
    });
  });
  spectra.commit();
  bases.commit();
}

void svd(const Tensor& a, const Tensor& u, const Tensor& values, const Tensor& vh) {
  if (values.numel() == 0 && (!u || u.numel() + vh.numel() == 0)) return;
  if (!u && try_values_in_lanes("linalg.svd", a.size(-2) > a.size(-1) ? a.transposed() : a, false, values))
    return;
  const MatrixSizes sizes("linalg.svd", a);
  if (u) check_lapack_size("linalg.svd", u);
  if (vh) check_lapack_size("linalg.svd", vh);
  with_working_type(a, [&]<class T>(T) {
    const auto matrices = MatrixStack<T>::columns_of(a);
    const auto lefts = MatrixStack<T>::result(u, MatrixStack<T>::kByColumns);
    const auto rights = MatrixStack<T>::result(vh, MatrixStack<T>::kByColumns);
    const auto spectra = MatrixStack<RealOf<T>>::result(as_matrices(values, 1));
    sizes.for_each_in_lapack([&](int64_t i) {
      if (sizes.area() == 0) {
        set_identity(lefts[i]);
        return set_identity(rights[i]);
      }
      refuse_not_finite("linalg.svd", sizes, i, matrices[i].data);
      check_converged("linalg.svd", sizes, i, svd_of_one(matrices[i], spectra[i].data, lefts[i], rights[i]));
    });
    lefts.commit();
    spectra.commit();
    rights.commit();
  });
}

void least_squares(const Tensor& a, const Tensor& b, double tolerance, const Tensor& x, const Tensor& rank) {
  const MatrixSizes sizes("linalg.lstsq", a);
  const int columns = MatrixSizes("linalg.lstsq", b).columns;
  check_lapack_size("linalg.lstsq", x);
  with_working_type(a, [&]<class T>(T) {
    const auto matrices = MatrixStack<T>::columns_of(a);
    const auto sides = MatrixStack<T>::of(b);
    const auto results = MatrixStack<T>::result(x);
    const auto ranks = MatrixStack<int64_t>::result(as_matrices(rank, 0));
    const auto solve_one = [&](int64_t i) {
      refuse_not_finite("linalg.lstsq", sizes, i, matrices[i].data);
      if constexpr (std::is_floating_point_v<T>) {
        *ranks[i].data = std::min(sizes.rows, sizes.columns);
        if (*ranks[i].data > 32 && try_plain_least_squares(matrices[i], sides[i], tolerance, results[i]))
          return;
      }
      const ScratchMatrix<T> room(columns, std::max(sizes.rows, sizes.columns));
      copy_entries(sides[i], room.transposed().part(0, 0, sizes.rows, columns));
      *ranks[i].data = Lapack<T>::least_squares(sizes.rows, sizes.columns, matrices[i].data, columns,
                                                room.data, static_cast<RealOf<T>>(tolerance));
      copy_entries(room.transposed().part(0, 0, sizes.columns, columns), results[i]);
    };
    sizes.for_each_in_lapack(solve_one, columns);
    results.commit();
    ranks.commit();
  });
}

}  // namespace tg::kernels::cpu
