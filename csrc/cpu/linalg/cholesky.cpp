// Triangular systems, and Cholesky's factorization with its gradient.
#include "cpu/linalg/batches.h"

namespace tg::kernels::cpu {
namespace {

// The recursions end at this side, in the loops for small matrices.
constexpr int64_t kCholeskyLeaf = 24;

template <class T>
void refuse_zero_diagonal(const char* op, const MatrixSizes& sizes, const MatrixStack<T>& systems) {
  for (int64_t number = 0; number < sizes.count; ++number) {
    const Submatrix<T> a = systems[number];
    for (int64_t i = 0; i < a.rows; ++i) {
      if (a(i, i) == T{})
        fail<ErrorKind::LinAlg>(op, ": ", sizes.which(number), " is singular: pivot ", i + 1, " is zero");
    }
  }
}

// L11 = cholesky(A11),  L21 = A21 L11^-T,  L22 = cholesky(A22 - L21 L21^T)
template <class T>
int64_t factor_definite(Submatrix<T> a) {
  const int64_t n = a.rows;
  if (n <= kCholeskyLeaf) {
    const LaneMatrices<T> leaf(n, n);
    T info[64 / sizeof(T)];
    matrix_loops<T>().cholesky(n, leaf.load(a, 1), info);
    leaf.store_first(a);
    return static_cast<int64_t>(info[0]);
  }
  const int64_t half = split_point(n);
  const Submatrix<T> below = a.part(half, 0, n - half, half);
  if (const int64_t info = factor_definite(a.part(0, 0, half, half))) return info;
  substitute(a.part(0, 0, half, half), {}, below.transposed());
  subtract_product(a.from(half, half), below, below.transposed(), true);
  const int64_t info = factor_definite(a.from(half, half));
  return info == 0 ? 0 : half + info;
}

int64_t factor_definite(Submatrix<Complex> a) { return complex_cholesky(static_cast<int>(a.rows), a.data); }

// Those steps in reverse, which takes a sixth of the work of the formula in whole matrices. The lower
// triangle of g is L's gradient, and all of g becomes twice A's:
//   G22 = backward(L22, G22),  G21 = (G21 - G22 L21) L11^-1,  G11 = backward(L11, G11 - G21^T L21)
template <class T>
void unfactor_definite(Submatrix<T> lower, Submatrix<T> g) {
  const int64_t n = g.rows;
  if (n <= kCholeskyLeaf) {
    const LaneMatrices<T> factor(n, n);
    const LaneMatrices<T> gradient(n, n);
    matrix_loops<T>().cholesky_backward(n, factor.load(lower, 1), gradient.load(g, 1));
    return gradient.store_first(g);
  }
  const int64_t half = split_point(n);
  const Submatrix<T> below = g.part(half, 0, n - half, half);
  const Submatrix<T> above = g.part(0, half, half, n - half);
  unfactor_definite(lower.from(half, half), g.from(half, half));
  subtract_product(below, g.from(half, half), lower.part(half, 0, n - half, half));
  substitute(lower.part(0, 0, half, half).transposed(), {.is_upper = true}, below.transposed());
  copy_entries(below.transposed(), above);
  subtract_product(g.part(0, 0, half, half), above, lower.part(half, 0, n - half, half), true);
  unfactor_definite(lower.part(0, 0, half, half), g.part(0, 0, half, half));
}

}  // namespace

void solve_triangular(const char* op, const Tensor& a, Triangle triangle, const Tensor& b, const Tensor& x) {
  if (x.numel() == 0) return;
  const MatrixSizes sizes("linalg.solve_triangular", a);
  const int n = sizes.rows;
  const int columns = MatrixSizes("linalg.solve_triangular", b).columns;
  with_working_type(a, [&]<class T>(T) {
    const auto systems = MatrixStack<T>::of(a);
    if (op && !triangle.has_unit_diagonal) refuse_zero_diagonal(op, sizes, systems);
    if constexpr (std::is_floating_point_v<T>) {
      if (sizes.suits_lanes(columns)) {
        const auto sides = MatrixStack<T>::of(b);
        const auto results = MatrixStack<T>::result(x);
        for_lane_groups<T>(sizes, columns, [&](const auto& each) {
          const LaneMatrices<T> system(n, n);
          const LaneMatrices<T> side(n, columns);
          each([&](LaneGroup group) {
            matrix_loops<T>().substitute(n, system.load(systems, group), triangle.is_upper,
                                         triangle.has_unit_diagonal, columns, side.load(sides, group));
            side.store(results, group);
          });
        });
        return results.commit();
      }
    }
    const auto results = MatrixStack<T>::result_from(b, x);
    sizes.for_each([&](int64_t i) { substitute(systems[i], triangle, results[i]); }, columns);
    results.commit();
  });
}

void cholesky(const Tensor& a, const Tensor& lower, const Tensor& info) {
  if (lower.numel() == 0) return fill_zero(info);
  const MatrixSizes sizes("linalg.cholesky", a);
  const int n = sizes.rows;
  const auto in_lanes = [&]<class T>(T) {
    const auto matrices = MatrixStack<T>::of(a);
    const auto factors = MatrixStack<T>::result(lower);
    const auto failures = MatrixStack<T>::result(as_matrices(info, 0));
    for_lane_groups<T>(sizes, 0, [&](const auto& each) {
      const LaneMatrices<T> matrix(n, n);
      const LaneMatrices<T> failure(1, 1);
      each([&](LaneGroup group) {
        matrix_loops<T>().cholesky(n, matrix.load(matrices, group), failure.data());
        matrix.store(factors, group);
        failure.store(failures, group);
      });
    });
    factors.commit();
    failures.commit();
  };
  if (try_in_lanes(a, sizes, 0, in_lanes)) return;
  with_working_type(a, [&]<class T>(T) {
    const auto factors = MatrixStack<T>::result_from(a, lower);
    const Staged failures(info, DType::Int32);
    sizes.for_each([&](int64_t i) {
      failures.data<int>()[i] = static_cast<int>(factor_definite(factors[i]));
      clear_above_diagonal(factors[i]);
    });
    factors.commit();
    failures.commit();
  });
}

void cholesky_backward(const Tensor& lower, const Tensor& seed, const Tensor& out) {
  if (out.numel() == 0) return;
  const MatrixSizes sizes("linalg.cholesky", lower);
  const int n = sizes.rows;
  with_real_type(working_dtype(lower), [&]<class T>(T) {
    const auto factors = MatrixStack<T>::of(lower);
    const auto gradients = MatrixStack<T>::result_from(seed, out);
    T* const entries = gradients[0].data;
    parallel_ranges(out.numel(), grain_for(1), [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) entries[i] /= 2;
    });
    if (!sizes.suits_lanes()) {
      sizes.for_each([&](int64_t i) { unfactor_definite(factors[i], gradients[i]); });
      return gradients.commit();
    }
    for_lane_groups<T>(sizes, 0, [&](const auto& each) {
      const LaneMatrices<T> factor(n, n);
      const LaneMatrices<T> gradient(n, n);
      each([&](LaneGroup group) {
        matrix_loops<T>().cholesky_backward(n, factor.load(factors, group), gradient.load(gradients, group));
        gradient.store(gradients, group);
      });
    });
    gradients.commit();
  });
}

}  // namespace tg::kernels::cpu
