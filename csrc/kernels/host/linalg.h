// Batched linear algebra on (..., rows, columns), computed in double precision whatever the dtype.
// The operands of one call have the same batch shape. A matrix that has no answer raises a LinAlg error.
#pragma once

#include "kernels/kernel.h"

namespace tg::kernels {

// Every function here checks this; a caller may do so before it allocates anything.
namespace cpu {
void check_lapack_size(const char* op, const Tensor& a);
}
using cpu::check_lapack_size;

// Which part of a matrix holds the system.
struct Structure {
  enum Part : uint8_t { Whole, Lower, Upper };
  Part part = Whole;
  bool has_unit_diagonal = false;
};

TG_HOST_KERNEL(1, solve, const char* op, const Tensor& a, Structure structure, const Tensor& b,
               const Tensor& x);

// Any of the three outputs may be undefined.
TG_HOST_KERNEL(3, determinant, const Tensor& a, const Tensor& value, const Tensor& sign,
               const Tensor& log_magnitude);
// The derivative of the determinant, which singular matrices have too.
TG_HOST_KERNEL(1, cofactors, const Tensor& a, const Tensor& out);

// These two read the lower triangle.
TG_HOST_KERNEL(1, cholesky, const Tensor& a, const Tensor& lower);
TG_HOST_KERNEL(2, eigh, const Tensor& a, const Tensor& values, const Tensor& vectors);

// The factors' shapes say whether they are reduced or full; undefined ones are not computed.
TG_HOST_KERNEL(3, svd, const Tensor& a, const Tensor& u, const Tensor& values, const Tensor& vh);
TG_HOST_KERNEL(2, qr, const Tensor& a, const Tensor& q, const Tensor& r);

TG_HOST_KERNEL(1, matrix_exp, const Tensor& a, const Tensor& out);

}  // namespace tg::kernels
