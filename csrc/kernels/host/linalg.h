// Batched linear algebra on (..., rows, columns). The operands of one call have the same batch shape.
//
// Pivots and `info` are int32 and count from 1, as LAPACK's do. An `info` of 0 says that a matrix has its
// factors; any other is the place at which they failed. Kernels without one raise a LinAlg error.
#pragma once

#include "kernels/kernel.h"

namespace tg::kernels {

namespace cpu {
// Every function here checks this; a caller may do so before it allocates anything.
void check_lapack_size(const char* op, const Tensor& a);
// What these matrices are computed in: float32, float64 or complex128.
DType working_dtype(const Tensor& a);
}  // namespace cpu
using cpu::check_lapack_size;
using cpu::working_dtype;

// Raises a LinAlg error for the first matrix whose `info` is not 0.
enum class Defect : uint8_t { Singular, Indefinite };
TG_HOST_KERNEL(0, check_info, const char* op, Defect defect, const Tensor& info);

// Which part of a matrix holds a triangular system.
struct Triangle {
  bool is_upper = false;
  bool has_unit_diagonal = false;
};

// A zero on the diagonal raises an error in the name of `op`, or gives infinities if that is null.
TG_HOST_KERNEL(1, solve_triangular, const char* op, const Tensor& a, Triangle triangle, const Tensor& b,
               const Tensor& x);

// Reads the lower triangle.
TG_HOST_KERNEL(2, cholesky, const Tensor& a, const Tensor& lower, const Tensor& info);
// The symmetric gradient of a real matrix, from that of its factor.
TG_HOST_KERNEL(1, cholesky_backward, const Tensor& lower, const Tensor& seed, const Tensor& out);

// `factors` holds L below the diagonal, and U. Step i swapped the rows i and pivots[i] - 1.
TG_HOST_KERNEL(3, lu, const Tensor& a, const Tensor& factors, const Tensor& pivots, const Tensor& info);
// Solves with the matrix that has these factors, or with its transpose.
TG_HOST_KERNEL(1, lu_solve, const Tensor& factors, const Tensor& pivots, bool transposes, const Tensor& b,
               const Tensor& x);
// Row i of L U is row order[i] of the matrix; or, for the inverse, the other way round. `order` is int64.
TG_HOST_KERNEL(1, lu_row_order, const Tensor& pivots, bool is_inverse, const Tensor& order);

// Any of the three outputs may be undefined.
TG_HOST_KERNEL(3, determinant, const Tensor& a, const Tensor& value, const Tensor& sign,
               const Tensor& log_magnitude);
// The derivative of the determinant, which singular matrices have too.
TG_HOST_KERNEL(1, cofactors, const Tensor& a, const Tensor& out);

// Bunch and Kaufman's factors of a lower triangle, packed as LAPACK's sytrf packs them.
TG_HOST_KERNEL(3, ldl, const Tensor& a, bool is_hermitian, const Tensor& factors, const Tensor& pivots,
               const Tensor& info);
TG_HOST_KERNEL(1, ldl_solve, const Tensor& factors, const Tensor& pivots, bool is_hermitian, const Tensor& b,
               const Tensor& x);
// How to read them as a[order][:, order] = L D L^T, all in int64. Entry (i, j) of L or D is in row rows[i, j]
// of column j. blocks[i] is the first row of the block of D, 1 x 1 or 2 x 2, that row i belongs to.
TG_HOST_KERNEL(3, ldl_layout, const Tensor& pivots, const Tensor& order, const Tensor& rows,
               const Tensor& blocks);

// `packed` holds R, and below its diagonal the vectors v of the reflectors 1 - scale v v^H, whose product is
// Q. Each v has a 1 on the diagonal, which is not stored.
TG_HOST_KERNEL(2, householder, const Tensor& a, const Tensor& packed, const Tensor& scales);
// Q c or Q^H c. Without c, the first columns of Q.
TG_HOST_KERNEL(1, reflect, const Tensor& packed, const Tensor& scales, bool is_adjoint, const Tensor& c,
               const Tensor& out);

// The factors' shapes say whether they are reduced or full; undefined ones are not computed.
TG_HOST_KERNEL(2, qr, const Tensor& a, const Tensor& q, const Tensor& r);
TG_HOST_KERNEL(3, svd, const Tensor& a, const Tensor& u, const Tensor& values, const Tensor& vh);
// Reads the lower triangle.
TG_HOST_KERNEL(2, eigh, const Tensor& a, const Tensor& values, const Tensor& vectors);
TG_HOST_KERNEL(2, eig, const Tensor& a, const Tensor& values, const Tensor& vectors);

// The shortest x that makes a x - b least, by QR with pivoting. The rank is the size of the largest leading
// triangle whose condition number is below 1 / tolerance.
TG_HOST_KERNEL(2, least_squares, const Tensor& a, const Tensor& b, double tolerance, const Tensor& x,
               const Tensor& rank);

TG_HOST_KERNEL(1, matrix_exp, const Tensor& a, const Tensor& out);

// out[..., i, j] = norm(a[..., i, :] - b[..., j, :]), of order 1, 2 or infinity. Points have some features.
TG_HOST_KERNEL(1, distances, const Tensor& a, const Tensor& b, double order, const Tensor& out);
// The same for the rows i < j of one matrix, in row-major order.
TG_HOST_KERNEL(1, distances_within, const Tensor& points, double order, const Tensor& out);
// out[..., j, :] = sum over i of weights[..., i, j] (b[..., j, :] - a[..., i, :]), or for order 1 of its
// sign.
TG_HOST_KERNEL(1, pull, const Tensor& a, const Tensor& b, const Tensor& weights, double order,
               const Tensor& out);

}  // namespace tg::kernels
