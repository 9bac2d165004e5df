#include "ops/linalg/matrix_op.h"

#include "kernels/copy.h"
#include "ops/indexing/indexing.h"
#include "ops/indexing/patches.h"

namespace tg {

void Attached::run(const Operands& in, const Operands& out) const { kernels::copy(in[1], out[0]); }

void check_matrices(const char* op, const Var& a) {
  if (!is_inexact(a.dtype())) fail(op, ": needs a floating or complex tensor, not ", a.dtype());
  if (a.rank() < 2) fail(op, ": needs a matrix or a batch of them, not shape ", a.shape());
}

void check_square(const char* op, const Var& a) {
  check_matrices(op, a);
  if (a.size(-2) != a.size(-1)) fail(op, ": needs square matrices, not shape ", a.shape());
  kernels::check_lapack_size(op, a.value());
}

void check_system(const char* op, const Var& a, const Var& b, bool is_left) {
  check_square(op, a);
  if (a.dtype() != b.dtype()) fail(op, ": the dtypes differ: ", a.dtype(), " and ", b.dtype());
  if (b.rank() < 2 || b.size(is_left ? -2 : -1) != a.size(-1))
    fail(op, ": a right-hand side of shape ", b.shape(), " does not fit matrices of shape ", a.shape());
}

Var over_gaps(const Var& x, const Var& values) {
  const Var is_diagonal = identity_mask(x);
  return where(is_diagonal, 0, x / where(is_diagonal, 1, unsqueeze(values, -2) - unsqueeze(values, -1)));
}

Var unit_lower(const Var& a) { return tril(a, -1) + eye(a.size(-2), a.size(-1), a.dtype(), a.device()); }

Var padded_like(const Var& x, const Var& larger) {
  if (x.shape().last(2) == larger.shape().last(2)) return x;
  return pad(x, {0, larger.size(-1) - x.size(-1), 0, larger.size(-2) - x.size(-2)}, "constant", 0);
}

Var take_rows(const Var& x, const Var& order) {
  const Shape shape = broadcast_shapes("linalg", x.shape().without_last(2), order.shape().without_last(1)) +
                      x.shape().last(2);
  if (shape.size() == 2) return index_select(x, 0, order);
  return gather(broadcast_to(x, shape), -2, broadcast_to(unsqueeze(order, -1), shape));
}

}  // namespace tg
