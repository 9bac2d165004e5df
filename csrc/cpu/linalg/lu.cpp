// The LU factorization with partial pivoting, and systems that are solved with it.
#include <numeric>

#include "cpu/linalg/batches.h"

namespace tg::kernels::cpu {
namespace {

template <class T>
void swap_two_rows(Submatrix<T> a, int64_t one, int64_t other) {
  if (one != other) std::swap_ranges(&a(one, 0), &a(one, 0) + a.columns, &a(other, 0));
}

// Factors `width` columns from the diagonal entry `first` on, which have had all earlier steps. LAPACK
// factors narrow panels, and the products between them do most of the work.
template <class T>
int factor_lu_columns(Submatrix<T> a, int64_t first, int64_t width, int* pivots) {
  const Submatrix<T> panel = a.part(first, first, a.rows - first, width);
  if constexpr (std::is_floating_point_v<T>) {
    if (std::min(panel.rows, width) > 32) {
      const int64_t half = split_point(std::min(panel.rows, width));
      const int early = factor_lu_columns(a, first, half, pivots);
      const Submatrix<T> upper = panel.part(0, half, half, width - half);
      substitute(panel.part(0, 0, half, half), {.has_unit_diagonal = true}, upper);
      subtract_product(panel.from(half, half), panel.part(half, 0, panel.rows - half, half), upper);
      const int late = factor_lu_columns(a, first + half, width - half, pivots);
      return early != 0 ? early : late;
    }
  }
  const ScratchMatrix<T> columns(width, panel.rows);
  copy_entries(panel, columns.transposed());
  const int info =
      Lapack<T>::lu(static_cast<int>(panel.rows), static_cast<int>(width), columns.data, pivots + first);
  for (int64_t i = first; i < first + std::min(panel.rows, width); ++i) {
    pivots[i] += static_cast<int>(first);
    if (width < a.columns) swap_two_rows(a, i, pivots[i] - 1);
  }
  copy_entries(columns.transposed(), panel);
  return info == 0 ? 0 : info + static_cast<int>(first);
}

// They may be the user's.
Tensor checked_lu_pivots(const char* op, const Tensor& pivots, int64_t rows) {
  Tensor checked = contiguous(pivots, DType::Int32);
  for (const int pivot : std::span(checked.data<int>(), checked.numel())) {
    if (pivot < 1 || pivot > rows) fail(op, ": pivots lie in [1, ", rows, "], but one is ", pivot);
  }
  return checked;
}

}  // namespace

void lu(const Tensor& a, const Tensor& factors, const Tensor& pivots, const Tensor& info) {
  if (a.numel() == 0) return fill_zero(info);
  const MatrixSizes sizes("linalg.lu_factor", a);
  const int64_t steps = pivots.size(-1);
  const auto in_lanes = [&]<class T>(T) {
    const auto matrices = MatrixStack<T>::of(a);
    const auto results = MatrixStack<T>::result(factors);
    const auto swaps = MatrixStack<T>::result(as_matrices(pivots, 1));
    const auto failures = MatrixStack<T>::result(as_matrices(info, 0));
    for_lane_groups<T>(sizes, 0, [&](const auto& each) {
      const LaneMatrices<T> matrix(sizes.rows, sizes.columns);
      const LaneMatrices<T> swap(1, steps);
      const LaneMatrices<T> failure(1, 1);
      each([&](LaneGroup group) {
        matrix_loops<T>().lu(sizes.rows, sizes.columns, matrix.load(matrices, group), swap.data(),
                             failure.data());
        matrix.store(results, group);
        swap.store(swaps, group);
        failure.store(failures, group);
      });
    });
    results.commit();
    swaps.commit();
    failures.commit();
  };
  if (try_in_lanes(a, sizes, 0, in_lanes)) return;
  with_working_type(a, [&]<class T>(T) {
    const auto results = MatrixStack<T>::result_from(a, factors);
    const Staged swaps(pivots, DType::Int32);
    const Staged failures(info, DType::Int32);
    sizes.for_each_in_lapack([&](int64_t i) {
      failures.data<int>()[i] =
          factor_lu_columns(results[i], 0, sizes.columns, swaps.data<int>() + i * steps);
    });
    results.commit();
    swaps.commit();
    failures.commit();
  });
}

// a = P L U, so its transpose is U^T L^T P^T. Either way the lower triangle comes first.
void lu_solve(const Tensor& factors, const Tensor& pivots, bool transposes, const Tensor& b,
              const Tensor& x) {
  if (x.numel() == 0) return;
  const MatrixSizes sizes("linalg.lu_solve", factors);
  const int n = sizes.rows;
  const int columns = MatrixSizes("linalg.lu_solve", b).columns;
  const Tensor swaps = checked_lu_pivots("linalg.lu_solve", pivots, n);
  const Tensor triangles = transposes ? factors.transposed() : factors;
  const auto in_lanes = [&]<class T>(T) {
    const auto systems = MatrixStack<T>::of(triangles);
    const auto all_swaps = MatrixStack<T>::of(as_matrices(swaps, 1));
    const auto sides = MatrixStack<T>::of(b);
    const auto results = MatrixStack<T>::result(x);
    const simd::MatrixLoops<T>& across = matrix_loops<T>();
    for_lane_groups<T>(sizes, columns, [&](const auto& each) {
      const LaneMatrices<T> system(n, n);
      const LaneMatrices<T> swap(1, n);
      const LaneMatrices<T> side(n, columns);
      each([&](LaneGroup group) {
        swap.load(all_swaps, group);
        side.load(sides, group);
        if (!transposes) across.swap_rows(n, swap.data(), false, columns, side.data());
        across.substitute(n, system.load(systems, group), false, !transposes, columns, side.data());
        across.substitute(n, system.data(), true, transposes, columns, side.data());
        if (transposes) across.swap_rows(n, swap.data(), true, columns, side.data());
        side.store(results, group);
      });
    });
    results.commit();
  };
  if (try_in_lanes(factors, sizes, columns, in_lanes)) return;
  with_working_type(factors, [&]<class T>(T) {
    const auto systems = MatrixStack<T>::of(triangles);
    const auto results = MatrixStack<T>::result_from(b, x);
    const auto solve_one = [&](int64_t number) {
      const int* swap = swaps.data<int>() + number * n;
      const Submatrix<T> side = results[number];
      for (int i = 0; i < n && !transposes; ++i) swap_two_rows(side, i, swap[i] - 1);
      substitute(systems[number], {false, !transposes}, side);
      substitute(systems[number], {true, transposes}, side);
      for (int i = n - 1; i >= 0 && transposes; --i) swap_two_rows(side, i, swap[i] - 1);
    };
    sizes.for_each(solve_one, columns);
    results.commit();
  });
}

void lu_row_order(const Tensor& pivots, bool is_inverse, const Tensor& order) {
  if (order.numel() == 0) return;
  const int64_t rows = order.size(-1);
  const int64_t steps = pivots.size(-1);
  const Tensor swaps = checked_lu_pivots("lu_unpack", pivots, rows);
  const Staged orders(order, DType::Int64);
  for (int64_t number = 0; number < order.numel() / rows; ++number) {
    int64_t* row = orders.data<int64_t>() + number * rows;
    std::iota(row, row + rows, 0);
    for (int64_t step = 0; step < steps; ++step) {
      const int64_t i = is_inverse ? steps - 1 - step : step;
      std::swap(row[i], row[swaps.data<int>()[number * steps + i] - 1]);
    }
  }
  orders.commit();
}

}  // namespace tg::kernels::cpu
