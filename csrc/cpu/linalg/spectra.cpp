// Eigenvalues, singular values and least squares.
#include "cpu/linalg/batches.h"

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

}  // namespace

void eigh(const Tensor& a, const Tensor& values, const Tensor& vectors) {
  if (values.numel() == 0) return;
  const MatrixSizes sizes("linalg.eigh", a);
  with_working_type(a, [&]<class T>(T) {
    const auto matrices = MatrixStack<T>::columns_of(a);
    const auto spectra = MatrixStack<RealOf<T>>::result(as_matrices(values, 1));
    sizes.for_each_in_lapack([&](int64_t i) {
      clear_above_diagonal(matrices[i]);
      refuse_not_finite("linalg.eigh", sizes, i, matrices[i].data);
      check_converged(
          "linalg.eigh", sizes, i,
          Lapack<T>::eigh(sizes.rows, matrices[i].data, spectra[i].data, static_cast<bool>(vectors)));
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
