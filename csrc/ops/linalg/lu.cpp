#include "ops/linalg/lu.h"

#include "kernels/host/linalg.h"
#include "ops/linalg/matrix_op.h"
#include "ops/linalg/solvers.h"

namespace tg {
namespace {

class LuRowOrder final : public Constant {
 public:
  LuRowOrder(int64_t rows, bool is_inverse) : Constant("lu_unpack"), rows_(rows), is_inverse_(is_inverse) {}
  Specs infer(const Operands& in) const override {
    return {{in[0].shape().without_last(1) + Shape{rows_}, DType::Int64}};
  }
  void run(const Operands& in, const Operands& out) const override {
    kernels::lu_row_order(in[0], is_inverse_, out[0]);
  }

 private:
  int64_t rows_;
  bool is_inverse_;
};

// P^T x, which has the rows in the order of L U; or P x, which undoes that.
Var with_rows_swapped(const Var& x, const Var& pivots, bool undoes) {
  return take_rows(x, apply<LuRowOrder>({pivots}, x.size(-2), undoes));
}

// The derivatives of L (m, k) and U (k, n), where L U = x. With f = L^-1 dx U^-1 on the leading square,
//   dL = L below(f),  dU = triu(f) U
// for a square x. In another, the longer factor's comes from dx = dL U + L dU.
class LuRules {
 public:
  explicit LuRules(const Var& factors)
      : k_(std::min(factors.size(-2), factors.size(-1))),
        is_tall_(factors.size(-2) > factors.size(-1)),
        square_(narrow(narrow(factors, -2, 0, k_), -1, 0, k_)),
        l_(unit_lower(narrow(factors, -1, 0, k_))),
        u_(triu(narrow(factors, -2, 0, k_))) {}

  Var forward(const Var& dx) const {
    if (is_tall_) {
      const Var y = over_triangle(square_, kUpper, dx, false);
      const Var f = triu(over_triangle(square_, kUnitLower, narrow(y, -2, 0, k_)));
      return tril(y - precise_matmul(l_, f), -1) + padded_like(precise_matmul(f, u_), dx);
    }
    const Var y = over_triangle(square_, kUnitLower, dx);
    const Var f = tril(over_triangle(square_, kUpper, narrow(y, -1, 0, k_), false), -1);
    return triu(y - precise_matmul(f, u_)) + padded_like(precise_matmul(l_, f), dx);
  }

  Var reverse(const Var& seed) const {
    const Var by_l = tril(narrow(seed, -1, 0, k_), -1);
    const Var by_u = triu(narrow(seed, -2, 0, k_));
    const Var by_f = precise_matmul(adjoint(l_), by_l) - precise_matmul(by_u, adjoint(u_));
    const Var square = adjoint(square_);
    if (is_tall_) {
      const Var by_y = by_l - padded_like(over_triangle(square, kUnitUpper, triu(by_f)), seed);
      return over_triangle(square, kLower, by_y, false);
    }
    const Var by_y = by_u + padded_like(over_triangle(square, kLower, tril(by_f, -1), false), seed);
    return over_triangle(square, kUnitUpper, by_y);
  }

 private:
  int64_t k_;
  bool is_tall_;
  Var square_, l_, u_;
};

class Lu final : public MatrixOp {
 public:
  Lu(const char* name, bool checks, DType dtype) : MatrixOp(name), checks_(checks), dtype_(dtype) {}

  Specs infer(const Operands& in) const override {
    const Shape batch = in[0].shape().without_last(2);
    return {{in[0].shape(), dtype_},
            {batch + Shape{std::min(in[0].size(-2), in[0].size(-1))}, DType::Int32},
            {batch, DType::Int32}};
  }
  void run(const Operands& in, const Operands& out) const override {
    kernels::lu(in[0], out[0], out[1], out[2]);
    if (checks_) kernels::check_info(name(), kernels::Defect::Singular, out[2]);
  }
  int differentiable_outputs() const override { return 1; }
  Reads reads(uint32_t) const override { return {.outputs = 3}; }
  Vars vjp(VarSpan seeds, const Saved& saved) const override {
    return {with_rows_swapped(LuRules(saved.output(0)).reverse(seeds[0]), saved.output(1), true)};
  }
  Vars jvp(VarSpan tangents, const Saved& saved) const override {
    return {LuRules(saved.output(0)).forward(with_rows_swapped(tangents[0], saved.output(1), false)), {}, {}};
  }

 private:
  bool checks_;
  DType dtype_;
};

class UnpivotedLu final : public Attached {
 public:
  UnpivotedLu() : Attached("lu") {}
  Vars vjp(VarSpan seeds, const Saved& saved) const override {
    return {LuRules(saved.output()).reverse(seeds[0])};
  }
  Vars jvp(VarSpan tangents, const Saved& saved) const override {
    return {LuRules(saved.output()).forward(tangents[0])};
  }
};
const UnpivotedLu unpivoted_lu_op;

}  // namespace

void check_pivots(const char* op, const Var& factors, const Var& pivots) {
  const Shape shape = factors.shape().without_last(2) + Shape{std::min(factors.size(-2), factors.size(-1))};
  if (pivots.dtype() != DType::Int32 || pivots.shape() != shape) {
    fail(op, ": factors of shape ", factors.shape(), " have int32 pivots of shape ", shape, ", not ",
         pivots.dtype(), " of shape ", pivots.shape());
  }
}

Vars lu_factor(const char* op, const Var& a, bool checks) {
  check_matrices(op, a);
  kernels::check_lapack_size(op, a.value());
  return apply_all<Lu>({a}, op, checks, a.dtype());
}

Vars lu_for_solving(const char* op, const Var& a, bool checks) {
  return apply_all<Lu>({is_tracked(a) ? detach(a) : a}, op, checks, kernels::working_dtype(a.value()));
}

Var as_unpivoted_lu(const Var& x, const Var& factors) { return apply(unpivoted_lu_op, {x, factors}); }

Vars lu_unpack(const Var& factors, const Var& pivots, bool wants_triangles, bool wants_rows) {
  check_matrices("lu_unpack", factors);
  if (wants_rows) check_pivots("lu_unpack", factors, pivots);
  const int64_t m = factors.size(-2);
  const int64_t k = std::min(m, factors.size(-1));
  const auto nothing = [&] { return zeros({0}, factors.dtype(), factors.device()); };
  const auto permutation = [&] {
    const Var places = unsqueeze(apply<LuRowOrder>({pivots}, m, true), -1);
    return cast(eq(places, arange(m, factors.device())), factors.dtype());
  };
  return {wants_rows ? permutation() : nothing(),
          wants_triangles ? unit_lower(narrow(factors, -1, 0, k)) : nothing(),
          wants_triangles ? triu(narrow(factors, -2, 0, k)) : nothing()};
}

Var lu_solve(const Var& factors, const Var& pivots, const Var& b, bool is_left, bool is_adjoint) {
  check_system("linalg.lu_solve", factors, b, is_left);
  check_pivots("linalg.lu_solve", factors, pivots);
  if (!is_left) return adjoint(lu_solve(factors, pivots, adjoint(b), true, !is_adjoint));
  if (!is_tracked(factors) && !is_tracked(pivots))
    return solve_from_factors(is_adjoint ? conj(factors) : factors, pivots, is_adjoint, b);
  if (!is_adjoint) {
    const Var swapped = with_rows_swapped(b, pivots, false);
    return over_triangle(factors, kUpper, over_triangle(factors, kUnitLower, swapped));
  }
  const Var triangles = adjoint(factors);
  return with_rows_swapped(over_triangle(triangles, kUnitUpper, over_triangle(triangles, kLower, b)), pivots,
                           true);
}

}  // namespace tg
