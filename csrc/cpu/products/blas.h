// The door to OpenBLAS: matrix products, and the guard that every call into the library holds.
#pragma once

#include <string>

#include "cpu/simd/table.h"

// The bundled library prefixes its symbols, so that it can share a process with any other BLAS. Accelerate's
// plain names are those of a LAPACK from 2009, which lacks routines that we call.
#ifdef TG_BUNDLED_BLAS
#define TG_BLAS(name) scipy_##name##_
#elif defined(TG_ACCELERATE)
#define TG_BLAS(name) name##$NEWLAPACK
#else
#define TG_BLAS(name) name##_
#endif

namespace tg::kernels::cpu {

// Keeps OpenBLAS on the calling thread, sees that it has a buffer for the call, and makes `fork` and `exit`
// wait for the call's end. One inside another, on the same thread, costs nothing.
class BlasCall {
 public:
  BlasCall();
  BlasCall(const BlasCall&) = delete;
  BlasCall& operator=(const BlasCall&) = delete;
  ~BlasCall();
};

std::string blas_description();

// Whether BLAS can read a (rows, columns) matrix with these strides as it lies.
bool is_blas_layout(int64_t rows, int64_t columns, int64_t row_stride, int64_t column_stride);

// For float, double and complex128, on one thread. Sizes fit 32 bits, and both operands have BLAS layouts.
template <class T>
void blas_multiply(const simd::Product<T>& product);

}  // namespace tg::kernels::cpu
