// What the linear algebra ops share.
#pragma once

#include "autograd/families.h"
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

void check_matrices(const char* op, const Var& a);
void check_square(const char* op, const Var& a);

inline Var matmul(const Var& a, const Var& b, const Var& c) { return matmul(matmul(a, b), c); }
inline Var identity_mask(const Var& square) {
  return eye(square.size(-1), square.size(-1), DType::Bool, square.device());
}
inline Var hermitian_part(const Var& a) { return (a + adjoint(a)) / 2; }
// (...) -> (..., 1, 1)
inline Var as_matrix_factor(const Var& x) { return view(x, x.shape() + Shape{1, 1}); }

}  // namespace tg
