#include "ops/linalg/decompositions.h"

#include "autograd/exporting/described.h"
#include "kernels/copy.h"
#include "kernels/host/linalg.h"
#include "ops/elementwise/complex.h"
#include "ops/indexing/indexing.h"
#include "ops/indexing/sorting.h"
#include "ops/linalg/matrix_op.h"
#include "ops/linalg/solvers.h"

namespace tg {
namespace {

Var as_row(const Var& values) { return unsqueeze(values, -2); }
Var as_column(const Var& values) { return unsqueeze(values, -1); }

Shape with_matrix(const Tensor& a, int64_t rows, int64_t columns) {
  return a.shape().without_last(2) + Shape{rows, columns};
}

// A factorization, whose rules read its outputs. One that is asked for less, or for more, has no rules,
// and is only applied to detached matrices.
class Factorization : public MatrixOp {
 public:
  using MatrixOp::MatrixOp;
  Reads reads(uint32_t) const final { return {.outputs = kAll}; }
};

Var half_triangle(const Var& x) { return where(identity_mask(x), x / 2, tril(x)); }

// (L, seed) -> da = L^-H half_triangle(L^H seed) L^-1, made Hermitian. The kernel is for real matrices.
class CholeskyBackward final : public Shortcut {
 public:
  CholeskyBackward() : Shortcut("cholesky_backward") {}
  Specs infer(const Operands& in) const override { return {{in[0].shape(), in[0].dtype()}}; }
  void run(const Operands& in, const Operands& out) const override {
    kernels::cholesky_backward(in[0], in[1], out[0]);
  }
  Vars composite(VarSpan in) const override {
    const Var& l = in[0];
    const Var inner = half_triangle(precise_matmul(adjoint(l), cast(tril(in[1]), l.dtype())));
    return {hermitian_part(over_triangle(l, kLower, over_triangle(adjoint(l), kUpper, inner), false))};
  }
};
const CholeskyBackward cholesky_backward_op;

// a -> (L, info)
class Cholesky final : public MatrixOp, public Described {
 public:
  explicit Cholesky(bool checks) : MatrixOp("cholesky"), checks_(checks) {}
  Specs infer(const Operands& in) const override {
    return {{in[0].shape(), in[0].dtype()}, {in[0].shape().without_last(2), DType::Int32}};
  }
  void run(const Operands& in, const Operands& out) const override {
    kernels::cholesky(in[0], out[0], out[1]);
    if (checks_) kernels::check_info("linalg.cholesky", kernels::Defect::Indefinite, out[1]);
  }
  int differentiable_outputs() const override { return 1; }
  Reads reads(uint32_t) const override { return {.outputs = 1}; }

  Vars vjp(VarSpan seeds, const Saved& saved) const override {
    const Vars in{saved.output(), seeds[0]};
    return is_complex(saved.dtype(0)) ? cholesky_backward_op.composite(in)
                                      : apply_all(cholesky_backward_op, in);
  }
  // dL = L half_triangle(L^-1 da L^-H)
  Vars jvp(VarSpan tangents, const Saved& saved) const override {
    const Var& l = saved.output();
    const Var inner =
        over_triangle(adjoint(l), kUpper, over_triangle(l, kLower, hermitian_part(tangents[0])), false);
    return {precise_matmul(l, half_triangle(inner)), {}};
  }
  Description describe(const Operands&) const override { return {"cholesky"}; }

 private:
  bool checks_;
};
const Cholesky cholesky_ops[] = {Cholesky(false), Cholesky(true)};

// With m = V^H da V:  dvalues = diag(m),  dV = V over_gaps(m)
class Eigh final : public Factorization {
 public:
  explicit Eigh(bool wants_vectors) : Factorization("eigh"), wants_vectors_(wants_vectors) {}
  Specs infer(const Operands& in) const override {
    return {{in[0].shape().without_last(1), real_dtype(in[0].dtype())},
            wants_vectors_ ? Spec{in[0].shape(), in[0].dtype()} : Spec::unwanted()};
  }
  void run(const Operands& in, const Operands& out) const override { kernels::eigh(in[0], out[0], out[1]); }
  Vars vjp(VarSpan seeds, const Saved& saved) const override {
    const Var& v = saved.output(1);
    if (!seeds[1]) return {precise_matmul(v * as_row(seeds[0]), adjoint(v))};
    const Var inner =
        add_optional(seeds[0] ? diag_embed(cast(seeds[0], v.dtype())) : Var(),
                     hermitian_part(over_gaps(precise_matmul(adjoint(v), seeds[1]), saved.output(0))));
    return {precise_matmul(v, inner, adjoint(v))};
  }
  Vars jvp(VarSpan tangents, const Saved& saved) const override {
    const Var& v = saved.output(1);
    const Var m = precise_matmul(adjoint(v), hermitian_part(tangents[0]), v);
    return {real(diagonal(m)), precise_matmul(v, over_gaps(m, saved.output(0)))};
  }

 private:
  bool wants_vectors_;
};

enum class Factors : uint8_t { None, Reduced, Full };

// With m = U^H da V, the values move by diag(m), and U and V turn by the sum and the difference of
// (m + m^H) / (s[j] - s[i]) / 2 and (m - m^H) / (s[j] + s[i]) / 2. The longer side also leaves its span.
// a -> (u, s, vh). Any further inputs are those factors, if they have been found outside the graph.
class Svd final : public Factorization {
 public:
  explicit Svd(Factors factors) : Factorization("svd"), factors_(factors) {}

  Specs infer(const Operands& in) const override {
    const Tensor& a = in[0];
    const int64_t k = std::min(a.size(-2), a.size(-1));
    const Spec values{a.shape().without_last(2) + Shape{k}, real_dtype(a.dtype())};
    if (factors_ == Factors::None) return {Spec::unwanted(), values, Spec::unwanted()};
    const bool is_full = factors_ == Factors::Full;
    return {{with_matrix(a, a.size(-2), is_full ? a.size(-2) : k), a.dtype()},
            values,
            {with_matrix(a, is_full ? a.size(-1) : k, a.size(-1)), a.dtype()}};
  }
  void run(const Operands& in, const Operands& out) const override {
    if (in.size() == 1) return kernels::svd(in[0], out[0], out[1], out[2]);
    for (int i = 0; i < 3; ++i) kernels::copy(in[i + 1], out[i]);
  }

  Vars vjp(VarSpan seeds, const Saved& saved) const override {
    const Var& u = saved.output(0);
    const Var& s = saved.output(1);
    if (!seeds[0] && !seeds[2]) return {precise_matmul(u * as_row(seeds[1]), saved.output(2))};
    const Var v = adjoint(saved.output(2));
    Var inner = seeds[1] ? diag_embed(cast(seeds[1], u.dtype())) : Var();
    Var outside;
    for (const bool is_left : {true, false}) {
      const Var& given = seeds[is_left ? 0 : 2];
      if (!given) continue;
      const Var& basis = is_left ? u : v;
      const Var seed = is_left ? given : adjoint(given);
      const Var turn = precise_matmul(adjoint(basis), seed);
      const Var skew = (turn - adjoint(turn)) / 2;
      inner = add_optional(inner, (is_left ? add : sub)(over_gaps(skew, s), over_sums(skew, s)));
      if (basis.size(-2) == basis.size(-1)) continue;
      const Var leaving = (seed - precise_matmul(basis, turn)) / as_row(s);
      outside = is_left ? precise_matmul(leaving, adjoint(v)) : precise_matmul(u, adjoint(leaving));
    }
    return {add_optional(precise_matmul(u, inner, adjoint(v)), outside)};
  }

  Vars jvp(VarSpan tangents, const Saved& saved) const override {
    const Var& u = saved.output(0);
    const Var& s = saved.output(1);
    const Var v = adjoint(saved.output(2));
    const Var& t = tangents[0];
    const Var m = precise_matmul(adjoint(u), t, v);
    const Var together = over_gaps(hermitian_part(m), s);
    const Var apart = over_sums((m - adjoint(m)) / 2, s);
    Var du = precise_matmul(u, together + apart);
    Var dv = precise_matmul(v, together - apart);
    if (u.size(-2) > u.size(-1)) du = du + (precise_matmul(t, v) - precise_matmul(u, m)) / as_row(s);
    if (v.size(-2) > v.size(-1))
      dv = dv + (precise_matmul(adjoint(t), u) - precise_matmul(v, adjoint(m))) / as_row(s);
    return {du, real(diagonal(m)), adjoint(dv)};
  }

 private:
  // A real skew matrix has a zero diagonal, even where a singular value is zero.
  static Var over_sums(const Var& skew, const Var& s) {
    const Var sums = as_row(s) + as_column(s);
    return skew / (is_complex(skew.dtype()) ? sums : where(identity_mask(skew), 1, sums));
  }

  Factors factors_;
};

// For a tall matrix of full rank. With x = da R^-1 and t = triangular(Q^H x):  dQ = x - Q t,  dR = t R
class Qr final : public Factorization {
 public:
  explicit Qr(Factors factors) : Factorization("qr"), factors_(factors) {}

  Specs infer(const Operands& in) const override {
    const Tensor& a = in[0];
    const int64_t kept = factors_ == Factors::Full ? a.size(-2) : std::min(a.size(-2), a.size(-1));
    return {factors_ == Factors::None ? Spec::unwanted() : Spec{with_matrix(a, a.size(-2), kept), a.dtype()},
            {with_matrix(a, kept, a.size(-1)), a.dtype()}};
  }
  void run(const Operands& in, const Operands& out) const override { kernels::qr(in[0], out[0], out[1]); }
  Vars vjp(VarSpan seeds, const Saved& saved) const override {
    const Var& q = saved.output(0);
    const Var& r = saved.output(1);
    const Var by_t = add_optional(seeds[1] ? precise_matmul(seeds[1], adjoint(r)) : Var(),
                                  seeds[0] ? -precise_matmul(adjoint(q), seeds[0]) : Var());
    const Var above = triu(by_t, 1);
    const Var by_x =
        add_optional(seeds[0], precise_matmul(q, above + adjoint(above) + diag_embed(real(diagonal(by_t)))));
    return {solve_triangular(adjoint(r), by_x, false, false)};
  }
  Vars jvp(VarSpan tangents, const Saved& saved) const override {
    const Var& q = saved.output(0);
    const Var& r = saved.output(1);
    const Var x = solve_triangular(r, tangents[0], true, false);
    const Var y = precise_matmul(adjoint(q), x);
    const Var t = triu(y + adjoint(y), 1) + diag_embed(real(diagonal(y)));
    return {x - precise_matmul(q, t), precise_matmul(t, r)};
  }

 private:
  Factors factors_;  // of Q
};

// (basis, rest) -> rest, the columns that complete an orthonormal basis. Any choice of them would do, so
// they move only as far as they must: that is right for every use that does not depend on the choice.
class Complement final : public Attached {
 public:
  Complement() : Attached("complement") {}
  Vars vjp(VarSpan seeds, const Saved& saved) const override {
    return {-precise_matmul(saved.output(), adjoint(seeds[0]), saved.input(0))};
  }
  Vars jvp(VarSpan tangents, const Saved& saved) const override {
    return {-precise_matmul(saved.input(0), adjoint(tangents[0]), saved.output())};
  }
};
const Complement complement_op;

// `basis`, and then the further columns of `whole`.
Var completed(const Var& basis, const Var& whole) {
  const int64_t k = basis.size(-1);
  return whole.size(-1) == k
             ? basis
             : cat({basis, apply(complement_op, {basis, narrow(whole, -1, k, whole.size(-1) - k)})}, -1);
}

// The row of unit factors that make each column's largest entry real and positive.
Var phase_correction(const Var& columns) {
  return conj(sgn(gather(columns, -2, arg_extreme(true, abs(detach(columns)), -2, true))));
}

Var from_triangle(const char* op, const Var& a, std::string_view triangle) {
  check_square(op, a);
  if (triangle == "L" || triangle == "l") return a;
  if (triangle != "U" && triangle != "u") fail(op, ": UPLO is 'L' or 'U', not '", triangle, "'");
  return adjoint(a);
}

}  // namespace

Vars cholesky_with_info(const Var& a, bool is_upper, bool checks) {
  Vars results =
      apply_all(cholesky_ops[checks ? 1 : 0], {from_triangle("linalg.cholesky", a, is_upper ? "U" : "L")});
  if (is_upper) results[0] = adjoint(results[0]);
  return results;
}

Var cholesky(const Var& a, bool is_upper) { return cholesky_with_info(a, is_upper, true)[0]; }

Vars eigh(const Var& a, std::string_view triangle) {
  Vars results = apply_all<Eigh>({from_triangle("linalg.eigh", a, triangle)}, true);
  if (is_complex(a.dtype()) && a.numel() > 0) results[1] = results[1] * phase_correction(results[1]);
  return results;
}

Var eigvalsh(const Var& a, std::string_view triangle) {
  return apply<Eigh>({from_triangle("linalg.eigvalsh", a, triangle)}, is_tracked(a));
}

Vars svd(const Var& a, bool is_full) {
  check_matrices("linalg.svd", a);
  const int64_t k = std::min(a.size(-2), a.size(-1));
  // Only the reduced factors have rules, so the rest of the full ones join them afterwards.
  const bool is_completed = is_full && is_tracked(a) && a.size(-2) != a.size(-1);
  const Vars whole = is_completed ? apply_all<Svd>({detach(a)}, Factors::Full) : Vars();
  const Vars results =
      is_completed ? apply_all<Svd>({a, narrow(whole[0], -1, 0, k), whole[1], narrow(whole[2], -2, 0, k)},
                                    Factors::Reduced)
                   : apply_all<Svd>({a}, is_full && !is_tracked(a) ? Factors::Full : Factors::Reduced);
  Var u = results[0];
  Var v = adjoint(results[2]);
  if (is_complex(a.dtype()) && a.numel() > 0) {
    const Var phases = phase_correction(narrow(u, -1, 0, k));
    const auto turned = [&](const Var& basis) {
      return cat({narrow(basis, -1, 0, k) * phases, narrow(basis, -1, k, basis.size(-1) - k)}, -1);
    };
    u = turned(u);
    v = turned(v);
  }
  if (is_completed) {
    u = completed(u, whole[0]);
    v = completed(v, adjoint(whole[2]));
  }
  return {u, results[1], adjoint(v)};
}

Var svdvals(const Var& a) {
  check_matrices("linalg.svdvals", a);
  return apply_all<Svd>({a}, is_tracked(a) ? Factors::Reduced : Factors::None)[1];
}

Vars qr(const Var& a, std::string_view mode) {
  check_matrices("linalg.qr", a);
  if (mode != "reduced" && mode != "complete" && mode != "r")
    fail("linalg.qr: the mode is 'reduced', 'complete' or 'r', not '", mode, "'");
  const int64_t m = a.size(-2);
  const int64_t n = a.size(-1);
  const bool is_full = mode == "complete";
  Vars results;
  if (!is_tracked(a) || m == n || (m > n && !is_full)) {
    const bool needs_q = mode != "r" || is_tracked(a);
    results = apply_all<Qr>({a}, is_full ? Factors::Full : needs_q ? Factors::Reduced : Factors::None);
  } else if (m < n) {
    results = apply_all<Qr>({narrow(a, -1, 0, m)}, Factors::Reduced);
    results[1] = cat({results[1], precise_matmul(adjoint(results[0]), narrow(a, -1, m, n - m))}, -1);
  } else {
    results = apply_all<Qr>({a}, Factors::Reduced);
    results[0] = completed(results[0], apply<Qr>({detach(a)}, Factors::Full));
    results[1] = cat({results[1], zeros(with_matrix(a.value(), m - n, n), a.dtype(), a.device())}, -2);
  }
  if (mode == "r") results[0] = zeros({0}, a.dtype(), a.device());
  return results;
}

}  // namespace tg
