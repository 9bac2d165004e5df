// Householder's reflectors on one row-major matrix. kernels/host/linalg.h says how they are stored.
#pragma once

#include "cpu/linalg/submatrix.h"

namespace tg::kernels::cpu {

template <class T>
void make_reflectors(Submatrix<T> a, T* scales);

// c = Q c or Q^H c, with one reflector for each column of `packed`, which may lie in either order. If c
// starts as the identity, a reflector leaves the columns before its own alone.
template <class T>
void apply_reflectors(Submatrix<T> packed, const T* scales, bool is_adjoint, Submatrix<T> c,
                      bool is_identity = false);

}  // namespace tg::kernels::cpu
