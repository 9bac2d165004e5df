// Average pooling of too few planes to fill a vector's lanes.
#pragma once

#include "cpu/convolution/window_table.h"

namespace tg::kernels::cpu {

// `to` gets the averages of `from`, or for the adjoint its spread. Both are contiguous float32 or float64.
void average_by_rows(const Sliding& sliding, const simd::Windows& windows, bool is_adjoint,
                     const Tensor& from, const Tensor& to);

}  // namespace tg::kernels::cpu
