#include "ops/linalg/matrix_op.h"

#include "kernels/copy.h"
#include "kernels/host/linalg.h"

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

}  // namespace tg
