#include "ops/linalg/solvers.h"

#include <cmath>

#include "kernels/host/linalg.h"
#include "ops/elementwise/complex.h"
#include "ops/linalg/decompositions.h"
#include "ops/linalg/matrix_op.h"
#include "ops/reduce/scans.h"
#include "ops/shape/creation.h"

namespace tg {
namespace {

using kernels::Structure;

Structure transposed(Structure structure) {
  if (structure.part != Structure::Whole)
    structure.part = structure.part == Structure::Upper ? Structure::Lower : Structure::Upper;
  return structure;
}

Var solve_system(const char* op, const Var& a, Structure structure, const Var& b);

// (a, b) -> x, with a x = b
class Solve final : public MatrixOp {
 public:
  Solve(const char* name, Structure structure) : MatrixOp(name), structure_(structure) {}

  Specs infer(const Operands& in) const override { return {{in[1].shape(), in[1].dtype()}}; }
  void run(const Operands& in, const Operands& out) const override {
    kernels::solve(name(), in[0], structure_, in[1], out[0]);
  }
  Reads reads(uint32_t needs) const override { return {1, needs & 1}; }

  // db = a^-H seed,  da = -db x^H
  Vars vjp(VarSpan seeds, const Saved& saved) const override {
    const Var by_b = solve_system(name(), adjoint(saved.input(0)), transposed(structure_), seeds[0]);
    return {saved.needs(0) ? -part_that_is_read(matmul(by_b, adjoint(saved.output()))) : Var(), by_b};
  }
  // dx = a^-1 (db - da x)
  Vars jvp(VarSpan tangents, const Saved& saved) const override {
    const Var by_a = tangents[0] ? -matmul(part_that_is_read(tangents[0]), saved.output()) : Var();
    return {solve_system(name(), saved.input(0), structure_, add_optional(by_a, tangents[1]))};
  }
  Vars batch(const Batch& batch) const override {
    return {solve_system(name(), batch.inputs[0], structure_, batch.inputs[1])};
  }

 private:
  Var part_that_is_read(const Var& a) const {
    const int64_t skipped = structure_.has_unit_diagonal ? 1 : 0;
    if (structure_.part == Structure::Whole) return a;
    return structure_.part == Structure::Upper ? triu(a, skipped) : tril(a, -skipped);
  }

  Structure structure_;
};

Var solve_system(const char* op, const Var& a, Structure structure, const Var& b) {
  const Shape batch = broadcast_shapes(op, a.shape().without_last(2), b.shape().without_last(2));
  Dims shared;
  Shape own;
  for (int d = -batch.size() - 2; d < -2; ++d) {
    const bool is_shared = (-d > a.rank() || a.size(d) == 1) && batch.at(d + 2) != 1;
    is_shared ? shared.push_back(d) : own.push_back(batch.at(d + 2));
  }
  if (!shared.empty()) {
    // One factorization serves all the sides that share it, as more columns.
    Dims places;
    for (int d = -shared.size() - 1; d < -1; ++d) places.push_back(d);
    const Var columns = movedim(broadcast_to(b, batch + b.shape().last(2)), shared, places);
    const Var x =
        solve_system(op, view(a, own + a.shape().last(2)), structure, flatten(columns, places[0], -1));
    return movedim(view(x, columns.shape()), places, shared);
  }
  return apply<Solve>(
      {broadcast_to(a, batch + a.shape().last(2)), broadcast_to(b, batch + b.shape().last(2))}, op,
      structure);
}

Var solve_checked(const char* op, const Var& a, Structure structure, const Var& b, bool is_left) {
  check_square(op, a);
  if (a.dtype() != b.dtype()) fail(op, ": the dtypes differ: ", a.dtype(), " and ", b.dtype());
  if (b.rank() < 2 || b.size(is_left ? -2 : -1) != a.size(-1))
    fail(op, ": a right-hand side of shape ", b.shape(), " does not fit matrices of shape ", a.shape());
  return is_left ? solve_system(op, a, structure, b)
                 : transpose(solve_system(op, transpose(a), transposed(structure), transpose(b)));
}

Var cofactors(const Var& a);

// How the cofactors of a move along t. It is symmetric in the two directions, so it is its own adjoint.
Var cofactor_slope(const Var& a, const Var& t) {
  if (is_tracked(a)) {
    const Var inverse_transpose = transpose(inverse(a));
    const Var c = cofactors(a);
    return c * sum(inverse_transpose * t, {-2, -1}, true) - matmul(inverse_transpose, transpose(t), c);
  }
  // Between the singular vectors a is diagonal, and the slope needs no division.
  const Vars factors = svd(a, false);
  const Var& u = factors[0];
  const Var& vh = factors[2];
  const Var is_diagonal = identity_mask(a);
  const Var without_both = cast(
      where(is_diagonal, 0, product_of_others(where(is_diagonal, 1, unsqueeze(factors[1], -2)))), a.dtype());
  const Var m = matmul(adjoint(u), t, adjoint(vh));
  const Var slope =
      diag_embed(sum(without_both * unsqueeze(diagonal(m), -2), {-1})) - without_both * transpose(m);
  return matmul(conj(u), slope, conj(vh)) * as_matrix_factor(det(u) * det(vh));
}

// From square matrices to square matrices, with rules that read the input.
class MatrixFunction : public MatrixOp {
 public:
  using MatrixOp::MatrixOp;
  Specs infer(const Operands& in) const final { return {{in[0].shape(), in[0].dtype()}}; }
  Reads reads(uint32_t) const final { return {.inputs = 1}; }
};

class Cofactors final : public MatrixFunction {
 public:
  Cofactors() : MatrixFunction("det_backward") {}
  void run(const Operands& in, const Operands& out) const override { kernels::cofactors(in[0], out[0]); }
  Vars vjp(VarSpan seeds, const Saved& saved) const override {
    return {conj(cofactor_slope(saved.input(0), conj(seeds[0])))};
  }
  Vars jvp(VarSpan tangents, const Saved& saved) const override {
    return {cofactor_slope(saved.input(0), tangents[0])};
  }
};
const Cofactors cofactors_op;

Var cofactors(const Var& a) { return apply(cofactors_op, {a}); }

class MatrixExp final : public MatrixFunction {
 public:
  MatrixExp() : MatrixFunction("matrix_exp") {}
  void run(const Operands& in, const Operands& out) const override { kernels::matrix_exp(in[0], out[0]); }
  Vars vjp(VarSpan seeds, const Saved& saved) const override {
    return {slope(adjoint(saved.input(0)), seeds[0])};
  }
  Vars jvp(VarSpan tangents, const Saved& saved) const override {
    return {slope(saved.input(0), tangents[0])};
  }

 private:
  // The top right block of exp([[a, t], [0, a]]). A large t would cost squarings, and digits with them.
  static Var slope(const Var& a, const Var& t) {
    const int64_t n = a.size(-1);
    const Var scale = clamp_min(sum(abs(detach(t)), {-2, -1}, true), 1);
    const Var blocks = cat({cat({a, t / scale}, -1), cat({zeros_like(a), a}, -1)}, -2);
    return narrow(narrow(matrix_exp(blocks), -2, 0, n), -1, n, n) * scale;
  }
};
const MatrixExp matrix_exp_op;

class Det final : public MatrixOp {
 public:
  Det() : MatrixOp("det") {}
  Specs infer(const Operands& in) const override { return {{in[0].shape().without_last(2), in[0].dtype()}}; }
  void run(const Operands& in, const Operands& out) const override {
    kernels::determinant(in[0], out[0], {}, {});
  }
  Reads reads(uint32_t) const override { return {.inputs = 1}; }
  Vars vjp(VarSpan seeds, const Saved& saved) const override {
    return {as_matrix_factor(seeds[0]) * conj(cofactors(saved.input(0)))};
  }
  Vars jvp(VarSpan tangents, const Saved& saved) const override {
    return {sum(tangents[0] * cofactors(saved.input(0)), {-2, -1})};
  }
};
const Det det_op;

// d log det(a) = trace(a^-1 da), whose real part moves the magnitude and whose imaginary part turns the sign.
class SignAndLogDet final : public MatrixOp {
 public:
  SignAndLogDet() : MatrixOp("slogdet") {}
  Specs infer(const Operands& in) const override {
    const Shape batch = in[0].shape().without_last(2);
    return {{batch, in[0].dtype()}, {batch, real_dtype(in[0].dtype())}};
  }
  void run(const Operands& in, const Operands& out) const override {
    kernels::determinant(in[0], {}, out[0], out[1]);
  }
  Reads reads(uint32_t) const override { return {1, 1}; }
  Vars vjp(VarSpan seeds, const Saved& saved) const override {
    const bool turns = seeds[0] && is_complex(saved.dtype(0));
    const Var seed = add_optional(seeds[1], turns ? imaginary_part(conj(saved.output(0)) * seeds[0]) : Var());
    return {seed ? as_matrix_factor(seed) * adjoint(inverse(saved.input(0))) : zeros_like(saved.input(0))};
  }
  Vars jvp(VarSpan tangents, const Saved& saved) const override {
    const Var slope = sum(diagonal(solve_system(name(), saved.input(0), {}, tangents[0])), {-1});
    return {imaginary_part(slope) * saved.output(0), real(slope)};
  }

 private:
  // i imag(z)
  static Var imaginary_part(const Var& z) { return z - real(z); }
};
const SignAndLogDet slogdet_op;

}  // namespace

Var solve(const Var& a, const Var& b, bool is_left) {
  check_square("linalg.solve", a);
  if (b.rank() != 1 && b.shape() != a.shape().without_last(1))
    return solve_checked("linalg.solve", a, {}, b, is_left);
  const int vector_dim = is_left ? -1 : -2;
  return squeeze(solve_checked("linalg.solve", a, {}, unsqueeze(b, vector_dim), is_left), Dims{vector_dim});
}

Var solve_triangular(const Var& a, const Var& b, bool is_upper, bool is_left, bool has_unit_diagonal) {
  return solve_checked("linalg.solve_triangular", a,
                       {is_upper ? Structure::Upper : Structure::Lower, has_unit_diagonal}, b, is_left);
}

Var cholesky_solve(const Var& b, const Var& factor, bool is_upper) {
  check_square("cholesky_solve", factor);
  const Var lower = is_upper ? adjoint(factor) : factor;
  return solve_checked("cholesky_solve", adjoint(lower), {Structure::Upper},
                       solve_checked("cholesky_solve", lower, {Structure::Lower}, b, true), true);
}

Var inverse(const Var& a) {
  check_square("linalg.inv", a);
  return solve_system("linalg.inv", a, {}, eye(a.size(-1), a.size(-1), a.dtype(), a.device()));
}

Var matrix_power(const Var& a, int64_t power) {
  if (a.rank() < 2 || a.size(-2) != a.size(-1))
    fail("matrix_power: needs square matrices, not shape ", a.shape());
  if (power == 0) return where(true, eye(a.size(-1), a.size(-1), a.dtype(), a.device()), a);
  Var square = power < 0 ? inverse(a) : a;
  Var result;
  for (uint64_t left = power < 0 ? -static_cast<uint64_t>(power) : power; left > 0; left >>= 1) {
    if ((left & 1) != 0) result = result ? matmul(result, square) : square;
    if (left > 1) square = matmul(square, square);
  }
  return result.is(a) ? clone(a) : result;
}

Var det(const Var& a) {
  check_square("det", a);
  return apply(det_op, {a});
}

Vars slogdet(const Var& a) {
  check_square("slogdet", a);
  return apply_all(slogdet_op, {a});
}

Var logdet(const Var& a) {
  const Vars parts = slogdet(a);
  return is_complex(a.dtype()) ? make_complex(parts[1], angle(parts[0]))
                               : parts[1] + where(lt(parts[0], 0), std::nan(""), zeros_like(parts[1]));
}

Var matrix_exp(const Var& a) {
  check_square("linalg.matrix_exp", a);
  return apply(matrix_exp_op, {a});
}

Var cholesky_inverse(const Var& factor, bool is_upper) {
  if (factor.rank() < 2) fail("cholesky_inverse: needs a matrix, not shape ", factor.shape());
  return cholesky_solve(eye(factor.size(-1), factor.size(-1), factor.dtype(), factor.device()), factor,
                        is_upper);
}

}  // namespace tg
