// What the linear algebra ops share.
#pragma once

#include "autograd/families.h"
#include "kernels/host/linalg.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/logic.h"
#include "ops/indexing/rearrange.h"
#include "ops/linalg/products.h"
#include "ops/reduce/reductions.h"
#include "ops/shape/creation.h"
#include "ops/shape/views.h"

namespace tg {

// Works on the last two dimensions, so the vmap rule is the op itself.
class MatrixOp : public Op {
 public:
  using Op::Op;
  bool can_fail(const Operands&) const override { return true; }
  Vars batch(const Batch& batch) const override { return batch_by_expanding(*this, batch); }
};

// (x, value) -> value. It gives rules to a function of x that was computed outside the graph.
class Attached : public MatrixOp {
 public:
  using MatrixOp::MatrixOp;
  Specs infer(const Operands& in) const final { return {{in[1].shape(), in[1].dtype()}}; }
  void run(const Operands& in, const Operands& out) const final;
  Reads reads(uint32_t) const final { return {1, 1}; }
};

// A kernel for inputs that need no derivative. Any others get its composite.
class Shortcut : public FusedBackward {
 public:
  using FusedBackward::FusedBackward;
};

inline constexpr kernels::Triangle kLower{false, false}, kUpper{true, false};
inline constexpr kernels::Triangle kUnitLower{false, true}, kUnitUpper{true, true};

void check_matrices(const char* op, const Var& a);
void check_square(const char* op, const Var& a);
// Of a x = b, or of x a = b.
void check_system(const char* op, const Var& a, const Var& b, bool is_left);

// x[i, j] / (values[j] - values[i]) off the diagonal, and zero on it.
Var over_gaps(const Var& x, const Var& values);
// What is below the diagonal, and ones on it.
Var unit_lower(const Var& a);
// x, with zeros below it and to its right up to the sides of `larger`.
Var padded_like(const Var& x, const Var& larger);
// Row i is x's row order[..., i]. The two batches broadcast.
Var take_rows(const Var& x, const Var& order);

inline Var with_batch(const Var& a, const Shape& batch) { return broadcast_to(a, batch + a.shape().last(2)); }
inline Var precise_matmul(const Var& a, const Var& b, const Var& c) {
  return precise_matmul(precise_matmul(a, b), c);
}
inline Var identity_mask(const Var& square) {
  return eye(square.size(-1), square.size(-1), DType::Bool, square.device());
}
inline Var hermitian_part(const Var& a) { return (a + adjoint(a)) / 2; }
// (...) -> (..., 1, 1)
inline Var as_matrix_factor(const Var& x) { return view(x, x.shape() + Shape{1, 1}); }

}  // namespace tg
