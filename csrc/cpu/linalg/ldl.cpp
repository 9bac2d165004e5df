// The LDL factorization of symmetric matrices that need not be definite.
//
// A pivot p > 0 marks a 1 x 1 block of D, whose row was swapped with row p - 1. Two pivots -p mark a 2 x 2
// block, whose second row was. A swap moves only the columns of L that come after it.
#include <numeric>

#include "cpu/linalg/batches.h"

namespace tg::kernels::cpu {
namespace {

// They may be the user's, and LAPACK trusts them.
Tensor checked_ldl_pivots(const Tensor& pivots) {
  Tensor checked = contiguous(pivots, DType::Int32);
  const int64_t n = pivots.size(-1);
  const int* pivot = checked.data<int>();
  for (int64_t i = 0; i < pivots.numel(); i += pivot[i] < 0 ? 2 : 1) {
    const int64_t least = i % n + (pivot[i] < 0 ? 2 : 1);
    const int64_t row = std::abs(int64_t{pivot[i]});
    if (row < least || row > n || (pivot[i] < 0 && pivot[i + 1] != pivot[i]))
      fail("linalg.ldl_solve: ldl_factor gives no pivot ", pivot[i], " in place ", i % n, " of ", n);
  }
  return checked;
}

}  // namespace

void ldl(const Tensor& a, bool is_hermitian, const Tensor& factors, const Tensor& pivots,
         const Tensor& info) {
  if (a.numel() == 0) return fill_zero(info);
  const MatrixSizes sizes("linalg.ldl_factor", a);
  with_working_type(a, [&]<class T>(T) {
    const auto results = MatrixStack<T>::result_from(a, factors, MatrixStack<T>::kByColumns);
    const Staged swaps(pivots, DType::Int32);
    const Staged failures(info, DType::Int32);
    sizes.for_each_in_lapack([&](int64_t i) {
      failures.data<int>()[i] =
          Lapack<T>::ldl(sizes.rows, results[i].data, is_hermitian, swaps.data<int>() + i * sizes.rows);
      clear_above_diagonal(results[i]);
    });
    results.commit();
    swaps.commit();
    failures.commit();
  });
}

void ldl_solve(const Tensor& factors, const Tensor& pivots, bool is_hermitian, const Tensor& b,
               const Tensor& x) {
  if (x.numel() == 0) return;
  const MatrixSizes sizes("linalg.ldl_solve", factors);
  const int columns = MatrixSizes("linalg.ldl_solve", b).columns;
  const Tensor swaps = checked_ldl_pivots(pivots);
  with_working_type(factors, [&]<class T>(T) {
    const auto systems = MatrixStack<T>::columns_of(factors);
    const auto results = MatrixStack<T>::result_from(b, x, MatrixStack<T>::kByColumns);
    const auto solve_one = [&](int64_t i) {
      Lapack<T>::ldl_solve(sizes.rows, columns, systems[i].data, is_hermitian,
                           swaps.data<int>() + i * sizes.rows, results[i].data);
    };
    sizes.for_each_in_lapack(solve_one, columns);
    results.commit();
  });
}

void ldl_layout(const Tensor& pivots, const Tensor& order, const Tensor& rows, const Tensor& blocks) {
  if (pivots.numel() == 0) return;
  const int64_t n = pivots.size(-1);
  const Tensor swaps = checked_ldl_pivots(pivots);
  const auto orders = MatrixStack<int64_t>::result(as_matrices(order, 1));
  const auto starts = MatrixStack<int64_t>::result(as_matrices(blocks, 1));
  const auto places = MatrixStack<int64_t>::result(rows);
  for (int64_t number = 0; number < pivots.numel() / n; ++number) {
    const int* pivot = swaps.data<int>() + number * n;
    const Submatrix<int64_t> place = places[number];
    int64_t* row = orders[number].data;
    std::iota(row, row + n, 0);
    for (int64_t i = 0; i < n; ++i) std::fill_n(&place(i, 0), n, i);
    for (int64_t first = 0, last = 0; first < n; first = last + 1) {
      last = pivot[first] < 0 ? first + 1 : first;
      starts[number](0, first) = starts[number](0, last) = first;
      const int64_t other = std::abs(pivot[first]) - 1;
      if (other == last) continue;
      std::swap(row[last], row[other]);
      std::swap_ranges(&place(last, 0), &place(last, first), &place(other, 0));
    }
  }
  orders.commit();
  starts.commit();
  places.commit();
}

}  // namespace tg::kernels::cpu
