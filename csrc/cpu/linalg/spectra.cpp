// Eigenvalues, singular values and least squares.
#include "cpu/linalg/batches.h"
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

// The vectors replace a, which is by columns. For a large real matrix, our products take LAPACK's last step.
template <class T>
int eigh_of_one(Submatrix<T> a, RealOf<T>* values, bool wants_vectors) {
  const auto n = static_cast<int>(a.rows);
  if constexpr (std::is_floating_point_v<T>) {
    if (wants_vectors && n > 48) {
      const Scratch<T> scales(n);
      const ScratchMatrix<T> by_columns(n, n);
      if (const int info = tridiagonal_eigh(n, a.data, scales.data(), values, by_columns.data)) return info;
      const ScratchMatrix<T> vectors(n, n);
      copy_entries<T>(by_columns.transposed(), vectors);
      apply_reflectors(a.part(1, 0, n - 1, n - 1), scales.data(), false, vectors.from(1, 0));
      copy_entries<T>(vectors, a);
      return 0;
    }
  }
  return Lapack<T>::eigh(n, a.data, values, wants_vectors);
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
  const int u_columns = u ? MatrixSizes("linalg.svd", u).columns : 0;
  const int vh_rows = vh ? MatrixSizes("linalg.svd", vh).rows : 0;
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
      check_converged("linalg.svd", sizes, i,
                      Lapack<T>::svd(sizes.rows, sizes.columns, matrices[i].data, spectra[i].data,
                                     lefts[i].data, u_columns, rights[i].data, vh_rows));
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
