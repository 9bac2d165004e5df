#include "ops/linalg/ldl.h"

#include "kernels/host/linalg.h"
#include "ops/elementwise/complex.h"
#include "ops/indexing/indexing.h"
#include "ops/indexing/sorting.h"
#include "ops/linalg/lu.h"
#include "ops/linalg/matrix_op.h"
#include "ops/linalg/solvers.h"

namespace tg {
namespace {

class LdlLayout final : public Constant {
 public:
  LdlLayout() : Constant("linalg.ldl_solve") {}
  Specs infer(const Operands& in) const override {
    const Shape& shape = in[0].shape();
    return {{shape, DType::Int64}, {shape + shape.last(1), DType::Int64}, {shape, DType::Int64}};
  }
  void run(const Operands& in, const Operands& out) const override {
    kernels::ldl_layout(in[0], out[0], out[1], out[2]);
  }
};
const LdlLayout ldl_layout_op;

// a[order][:, order] = L D L*, where * is the adjoint or the transpose, and D has blocks of 1 x 1 and 2 x 2.
// With m = L^-1 da L^-*:  dD is m's part on those blocks,  dL = L (m's part below them) D^-1.
class UnpackedLdl {
 public:
  UnpackedLdl(const Var& factors, const Var& pivots, bool is_hermitian) : is_hermitian_(is_hermitian) {
    const Vars layout = apply_all(ldl_layout_op, {pivots});
    order_ = layout[0];
    rows_ = layout[1];
    is_below_ = gt(unsqueeze(layout[2], -1), unsqueeze(layout[2], -2));
    const Var entries = take_along_dim(factors, rows_, -2);
    l_ = unit_lower(where(is_below_, entries, 0));
    const Var pairs = where(is_below_, 0, tril(entries, -1));
    d_ = pairs + star(pairs) + diag_embed(is_hermitian ? real(diagonal(entries)) : diagonal(entries));
  }

  Var solve(const Var& b) const {
    const Var middle = over_blocks(d_, over_triangle(l_, kUnitLower, take_rows(b, order_)), true);
    return take_rows(over_triangle(star(l_), kUnitUpper, middle), argsort(order_, -1, false));
  }

  Var forward(const Var& da) const {
    const Var m =
        over_triangle(star(l_), kUnitUpper, over_triangle(l_, kUnitLower, reordered(da, order_)), false);
    const Var dl = precise_matmul(l_, over_blocks(d_, where(is_below_, m, 0), false));
    return take_along_dim(where(is_below_, dl, tril(m)), argsort(rows_, -2, false), -2);
  }

  Var reverse(const Var& seed) const {
    const Var by_entries = take_along_dim(seed, rows_, -2);
    const Var by_below =
        over_blocks(adjoint(d_), precise_matmul(adjoint(l_), where(is_below_, by_entries, 0)), false);
    const Var by_m = where(is_below_, by_below, tril(by_entries));
    const Var by_a =
        over_triangle(adjoint(star(l_)), kUnitLower, over_triangle(adjoint(l_), kUnitUpper, by_m), false);
    return reordered(by_a, argsort(order_, -1, false));
  }

 private:
  Var star(const Var& x) const { return is_hermitian_ ? adjoint(x) : transpose(x); }
  // The symmetric part, with rows and columns in this order.
  Var reordered(const Var& x, const Var& order) const {
    return transpose(take_rows(transpose(take_rows((x + star(x)) / 2, order)), order));
  }
  static Var over_blocks(const Var& d, const Var& x, bool is_left) {
    return solve_matrices("linalg.ldl_solve", d, x, is_left, false)[0];
  }

  bool is_hermitian_;
  Var order_, rows_, is_below_, l_, d_;
};

class Ldl final : public MatrixOp {
 public:
  Ldl(bool is_hermitian, bool checks)
      : MatrixOp("linalg.ldl_factor"), is_hermitian_(is_hermitian), checks_(checks) {}

  Specs infer(const Operands& in) const override {
    const Shape& shape = in[0].shape();
    return {
        {shape, in[0].dtype()}, {shape.without_last(1), DType::Int32}, {shape.without_last(2), DType::Int32}};
  }
  void run(const Operands& in, const Operands& out) const override {
    kernels::ldl(in[0], is_hermitian_, out[0], out[1], out[2]);
    if (checks_) kernels::check_info(name(), kernels::Defect::Singular, out[2]);
  }
  int differentiable_outputs() const override { return 1; }
  Reads reads(uint32_t) const override { return {.outputs = 3}; }
  Vars vjp(VarSpan seeds, const Saved& saved) const override {
    return {UnpackedLdl(saved.output(0), saved.output(1), is_hermitian_).reverse(seeds[0])};
  }
  Vars jvp(VarSpan tangents, const Saved& saved) const override {
    return {UnpackedLdl(saved.output(0), saved.output(1), is_hermitian_).forward(tangents[0]), {}, {}};
  }

 private:
  bool is_hermitian_, checks_;
};

// (factors, pivots, b) -> x
class LdlSolve final : public Shortcut {
 public:
  explicit LdlSolve(bool is_hermitian) : Shortcut("linalg.ldl_solve"), is_hermitian_(is_hermitian) {}
  Specs infer(const Operands& in) const override { return {{in[2].shape(), in[2].dtype()}}; }
  void run(const Operands& in, const Operands& out) const override {
    kernels::ldl_solve(in[0], in[1], is_hermitian_, in[2], out[0]);
  }
  Vars composite(VarSpan in) const override {
    return {UnpackedLdl(in[0], in[1], is_hermitian_).solve(in[2])};
  }

 private:
  bool is_hermitian_;
};

}  // namespace

Vars ldl_factor(const Var& a, bool is_hermitian, bool checks) {
  check_square("linalg.ldl_factor", a);
  return apply_all<Ldl>({a}, is_hermitian, checks);
}

Var ldl_solve(const Var& factors, const Var& pivots, const Var& b, bool is_hermitian) {
  check_system("linalg.ldl_solve", factors, b, true);
  const Var swaps =
      pivots.dtype() == DType::Int64 ? cast(clamp(pivots, INT32_MIN, INT32_MAX), DType::Int32) : pivots;
  check_pivots("linalg.ldl_solve", factors, swaps);
  const Shape batch =
      broadcast_shapes("linalg.ldl_solve", factors.shape().without_last(2), b.shape().without_last(2));
  // Sides that share their factors must not each get a copy of them.
  if (batch != factors.shape().without_last(2)) return UnpackedLdl(factors, swaps, is_hermitian).solve(b);
  return apply<LdlSolve>({factors, swaps, with_batch(b, batch)}, is_hermitian);
}

}  // namespace tg
