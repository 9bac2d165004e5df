// The 3x3 convolution with stride 1, and its adjoints, by Winograd's F(2x2, 3x3). A tile of 2x2 outputs reads
// a 4x4 patch d through a filter g:
//   tile = A^T ((B^T d B) * (G g G^T)) A,  where * is elementwise and sums over the input channels.
// So all the tiles together are 16 matrix products (tiles, inputs) (inputs, outputs), with 4/9 of the
// multiplications. A, B and G hold only 0, 1 and 1/2, so the error is about that of the direct sum, and an
// output depends on its own window alone.
//
// Within that window every pixel meets every tap, and the wrong products cancel only up to rounding. That is
// lost among the terms of a learnt filter, but shows where the direct sum is exact: behind a zero tap, or in
// the sign of a sum of like terms. Those cases are left to it.
#pragma once

#include "kernels/convolution.h"

namespace tg::kernels::cpu {

// Each stands in for the method of its name, and returns whether it did. It declines shapes that would not
// gain, values for which its cancelling terms would show, and results that are not finite: its differences
// turn infinities into NaN.
bool winograd_forward(const Convolution& convolution, const Tensor& x, const Tensor& w, const Tensor& bias,
                      const Epilogue& epilogue, const Tensor& y);
bool winograd_transposed(const Convolution& convolution, const Tensor& y, const Tensor& w, const Tensor& bias,
                         const Tensor& x);
bool winograd_correlate(const Convolution& convolution, const Tensor& x, const Tensor& y, const Tensor& w);

}  // namespace tg::kernels::cpu
