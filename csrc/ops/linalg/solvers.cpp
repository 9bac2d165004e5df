#include "ops/linalg/solvers.h"

#include <cmath>

#include "autograd/exporting/described.h"
#include "kernels/host/linalg.h"
#include "ops/elementwise/complex.h"
#include "ops/linalg/decompositions.h"
#include "ops/linalg/lu.h"
#include "ops/linalg/matrix_op.h"
#include "ops/reduce/scans.h"
#include "ops/shape/creation.h"

namespace tg {
namespace {

// How a system's matrix is read: as a triangle, or by way of LU factors.
struct SystemForm {
  kernels::Triangle triangle;
  bool checks_diagonal = false;
  bool has_transposed_factors = false;

  SystemForm transposed() const {
    return {{!triangle.is_upper, triangle.has_unit_diagonal}, checks_diagonal, !has_transposed_factors};
  }
};

// (a, b) for a triangular system, and otherwise (a, b, a's LU factors, their pivots as a row).
Var solve_system(const char* op, SystemForm form, Vars in);

// x with a x = b. The factors have no derivative: the rules give a's, and use the same factors again.
class Solve final : public MatrixOp, public Described {
 public:
  Solve(const char* name, SystemForm form) : MatrixOp(name), form_(form) {}

  Specs infer(const Operands& in) const override { return {{in[1].shape(), in[1].dtype()}}; }
  void run(const Operands& in, const Operands& out) const override {
    if (in.size() > 2)
      return kernels::lu_solve(in[2], in[3].selected(in[3].rank() - 2, 0), form_.has_transposed_factors,
                               in[1], out[0]);
    kernels::solve_triangular(form_.checks_diagonal ? name() : nullptr, in[0], form_.triangle, in[1], out[0]);
  }
  Reads reads(uint32_t needs) const override { return {~2U, needs & 1}; }

  // db = a^-H seed,  da = -db x^H
  Vars vjp(VarSpan seeds, const Saved& saved) const override {
    Vars in{adjoint(saved.input(0)), seeds[0]};
    if (saved.input_count() > 2) in.append(Vars{conj(saved.input(2)), saved.input(3)});
    const Var by_b = solve_system(name(), form_.transposed(), in);
    return {saved.needs(0) ? part_that_is_read(precise_matmul(-by_b, adjoint(saved.output())), saved) : Var(),
            by_b};
  }
  // dx = a^-1 (db - da x)
  Vars jvp(VarSpan tangents, const Saved& saved) const override {
    const Var by_a =
        tangents[0] ? -precise_matmul(part_that_is_read(tangents[0], saved), saved.output()) : Var();
    Vars in(saved.inputs().begin(), saved.inputs().end());
    in[1] = add_optional(by_a, tangents[1]);
    return {solve_system(name(), form_, in)};
  }
  Vars batch(const Batch& batch) const override { return {solve_system(name(), form_, batch.inputs)}; }
  Description describe(const Operands& in) const override {
    return {in.size() > 2 ? "solve" : "solve_triangular",
            {{"is_upper", form_.triangle.is_upper}, {"has_unit_diagonal", form_.triangle.has_unit_diagonal}}};
  }

 private:
  Var part_that_is_read(const Var& a, const Saved& saved) const {
    const int64_t skipped = form_.triangle.has_unit_diagonal ? 1 : 0;
    if (saved.input_count() > 2) return a;
    return form_.triangle.is_upper ? triu(a, skipped) : tril(a, -skipped);
  }

  SystemForm form_;
};

Var solve_system(const char* op, SystemForm form, Vars in) {
  const Var a = in[0];
  const Shape batch = broadcast_shapes(op, a.shape().without_last(2), in[1].shape().without_last(2));
  Dims shared;
  Shape own;
  for (int d = -batch.size() - 2; d < -2; ++d) {
    const bool is_shared = (-d > a.rank() || a.size(d) == 1) && batch.at(d + 2) != 1;
    is_shared ? shared.push_back(d) : own.push_back(batch.at(d + 2));
  }
  if (shared.empty()) {
    for (Var& operand : in) operand = with_batch(operand, batch);
    return apply<Solve>(in, op, form);
  }
  // One factorization serves all the sides that share it, as more columns.
  Dims places;
  for (int d = -shared.size() - 1; d < -1; ++d) places.push_back(d);
  const Var columns = movedim(with_batch(in[1], batch), shared, places);
  for (int i = 0; i < in.size(); ++i)
    in[i] = i == 1 ? flatten(columns, places[0], -1) : view(in[i], own + in[i].shape().last(2));
  return movedim(view(solve_system(op, form, in), columns.shape()), places, shared);
}

// x a = b is a^T x^T = b^T.
Var solve_either_side(const char* op, SystemForm form, Vars in, bool is_left) {
  if (is_left) return solve_system(op, form, in);
  in[0] = transpose(in[0]);
  in[1] = transpose(in[1]);
  return transpose(solve_system(op, form.transposed(), in));
}

Var solve_checked(const char* op, const Var& a, kernels::Triangle triangle, const Var& b, bool is_left) {
  check_system(op, a, b, is_left);
  return solve_either_side(op, {triangle, true}, {a, b}, is_left);
}

Var cofactors(const Var& a);

// How the cofactors of a move along t. It is symmetric in the two directions, so it is its own adjoint.
Var cofactor_slope(const Var& a, const Var& t) {
  if (is_tracked(a)) {
    const Var inverse_transpose = transpose(inverse(a));
    const Var c = cofactors(a);
    return c * sum(inverse_transpose * t, {-2, -1}, true) -
           precise_matmul(inverse_transpose, transpose(t), c);
  }
  // Between the singular vectors a is diagonal, and the slope needs no division.
  const Vars factors = svd(a, false);
  const Var& u = factors[0];
  const Var& vh = factors[2];
  const Var is_diagonal = identity_mask(a);
  const Var without_both = cast(
      where(is_diagonal, 0, product_of_others(where(is_diagonal, 1, unsqueeze(factors[1], -2)))), a.dtype());
  const Var m = precise_matmul(adjoint(u), t, adjoint(vh));
  const Var slope =
      diag_embed(sum(without_both * unsqueeze(diagonal(m), -2), {-1})) - without_both * transpose(m);
  return precise_matmul(conj(u), slope, conj(vh)) * as_matrix_factor(det(u) * det(vh));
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
    const Var slope = sum(diagonal(solve_matrices(name(), saved.input(0), tangents[0], true, true)[0]), {-1});
    return {imaginary_part(slope) * saved.output(0), real(slope)};
  }

 private:
  // i imag(z)
  static Var imaginary_part(const Var& z) { return z - real(z); }
};
const SignAndLogDet slogdet_op;

}  // namespace

Vars solve_matrices(const char* op, const Var& a, const Var& b, bool is_left, bool checks) {
  check_system(op, a, b, is_left);
  const Vars factors = lu_for_solving(op, a, checks);
  return {solve_either_side(op, {}, {a, b, factors[0], unsqueeze(factors[1], -2)}, is_left), factors[2]};
}

Vars solve_with_info(const Var& a, const Var& b, bool is_left, bool checks) {
  check_square("linalg.solve", a);
  if (b.rank() != 1 && b.shape() != a.shape().without_last(1))
    return solve_matrices("linalg.solve", a, b, is_left, checks);
  const int vector_dim = is_left ? -1 : -2;
  const Vars results = solve_matrices("linalg.solve", a, unsqueeze(b, vector_dim), is_left, checks);
  return {squeeze(results[0], Dims{vector_dim}), results[1]};
}

Var solve(const Var& a, const Var& b, bool is_left) { return solve_with_info(a, b, is_left, true)[0]; }

Var solve_from_factors(const Var& factors, const Var& pivots, bool transposes, const Var& b) {
  // Only derivatives by the matrix would read it, so the factors stand in for it.
  return solve_system("linalg.lu_solve", {.has_transposed_factors = transposes},
                      {factors, b, factors, unsqueeze(pivots, -2)});
}

Var over_triangle(const Var& a, kernels::Triangle triangle, const Var& b, bool is_left) {
  return solve_either_side("linalg.solve_triangular", {triangle}, {a, b}, is_left);
}

Var solve_triangular(const Var& a, const Var& b, bool is_upper, bool is_left, bool has_unit_diagonal) {
  return solve_checked("linalg.solve_triangular", a, {is_upper, has_unit_diagonal}, b, is_left);
}

Var cholesky_solve(const Var& b, const Var& factor, bool is_upper) {
  check_square("cholesky_solve", factor);
  const Var lower = is_upper ? adjoint(factor) : factor;
  return over_triangle(adjoint(lower), kUpper, solve_checked("cholesky_solve", lower, kLower, b, true));
}

Vars inverse_with_info(const Var& a, bool checks) {
  check_square("linalg.inv", a);
  return solve_matrices("linalg.inv", a, eye(a.size(-1), a.size(-1), a.dtype(), a.device()), true, checks);
}

Var inverse(const Var& a) { return inverse_with_info(a, true)[0]; }

Var tensor_inverse(const Var& a, int64_t row_rank) {
  if (row_rank < 1 || row_rank > a.rank())
    fail("linalg.tensorinv: ind must lie in [1, ", a.rank(), "] for shape ", a.shape(), ", not ", row_rank);
  const int column_rank = a.rank() - static_cast<int>(row_rank);
  const Shape rows = a.shape().without_last(column_rank);
  const Shape columns = a.shape().last(column_rank);
  const int64_t n = count_elements(rows);
  if (n != count_elements(columns))
    fail("linalg.tensorinv: the sizes ", rows, " and ", columns, " must have the same product");
  return reshape(inverse(reshape(a, {n, n})), columns + rows);
}

Var tensor_solve(const Var& a, const Var& b, const Dims& last_dims) {
  Dims places;
  for (int d = -last_dims.size(); d < 0; ++d) places.push_back(d);
  const Var moved = last_dims.empty() ? a : movedim(a, last_dims, places);
  const Shape shape = moved.shape().last(std::max(a.rank() - b.rank(), 0));
  const int64_t n = b.numel();
  if (a.rank() < b.rank() || count_elements(shape) != n ||
      count_elements(moved.shape().without_last(shape.size())) != n)
    fail("linalg.tensorsolve: shape ", moved.shape(), " is no square system for a side of shape ", b.shape());
  return reshape(solve(reshape(moved, {n, n}), reshape(b, {n})), shape);
}

Var vandermonde(const Var& x, std::optional<int64_t> powers) {
  const Var points = x.rank() == 0 ? unsqueeze(x, 0) : x;
  const int64_t count = powers.value_or(points.size(-1));
  if (count < 2) fail("linalg.vander: N must be greater than 1, not ", count);
  if (x.dtype() == DType::Bool) fail("linalg.vander: is not defined for bool");
  if (count <= 4 && !is_storage_only(x.dtype())) {
    // Rows this short would leave a vector's lanes empty, so the columns are made first.
    const Var base = contiguous(is_inexact(x.dtype()) ? points : cast(points, DType::Int64));
    Vars columns =
        count == 2 ? Vars{base} : unbind(cumprod(expand(base, Shape{count - 1} + base.shape()), 0), 0);
    columns.insert(0, expand(full({}, 1, base.dtype(), x.device()), base.shape()));
    return stack(columns, -1);
  }
  const Var rising = cumprod(expand(unsqueeze(points, -1), points.shape() + Shape{count - 1}), -1);
  return cat({full(points.shape() + Shape{1}, 1, rising.dtype(), x.device()), rising}, -1);
}

Var matrix_power(const Var& a, int64_t power) {
  if (a.rank() < 2 || a.size(-2) != a.size(-1))
    fail("matrix_power: needs square matrices, not shape ", a.shape());
  if (power == 0) return where(true, eye(a.size(-1), a.size(-1), a.dtype(), a.device()), a);
  Var square = power < 0 ? inverse(a) : a;
  Var result;
  for (uint64_t left = power < 0 ? -static_cast<uint64_t>(power) : power; left > 0; left >>= 1) {
    if ((left & 1) != 0) result = result ? precise_matmul(result, square) : square;
    if (left > 1) square = precise_matmul(square, square);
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
