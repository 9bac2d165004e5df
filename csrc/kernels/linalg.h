// Batched linear algebra on (..., rows, columns), computed in double precision whatever the dtype.
// The operands of one call have the same batch shape. A matrix that has no answer raises a LinAlg error.
#pragma once

#include "core/tensor.h"

namespace tg::kernels {

// Every function here checks this; a caller may do so before it allocates anything.
void check_lapack_size(const char* op, const Tensor& a);

// Which part of a matrix holds the system.
struct Structure {
  enum Part : uint8_t { Whole, Lower, Upper };
  Part part = Whole;
  bool has_unit_diagonal = false;
};

void solve(const char* op, const Tensor& a, Structure structure, const Tensor& b, const Tensor& x);

// Any of the three outputs may be undefined.
void determinant(const Tensor& a, const Tensor& value, const Tensor& sign, const Tensor& log_magnitude);
// The derivative of the determinant, which singular matrices have too.
void cofactors(const Tensor& a, const Tensor& out);

// These two read the lower triangle.
void cholesky(const Tensor& a, const Tensor& lower);
void eigh(const Tensor& a, const Tensor& values, const Tensor& vectors);

// The factors' shapes say whether they are reduced or full; undefined ones are not computed.
void svd(const Tensor& a, const Tensor& u, const Tensor& values, const Tensor& vh);
void qr(const Tensor& a, const Tensor& q, const Tensor& r);

void matrix_exp(const Tensor& a, const Tensor& out);

}  // namespace tg::kernels
