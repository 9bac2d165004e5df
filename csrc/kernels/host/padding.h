// Padding with a tensor's own elements. The GPU runs the op's composite instead.
#pragma once

#include "kernels/kernel.h"

namespace tg::kernels {

enum class Padding : uint8_t { Reflect, Replicate, Circular };

// `amounts` has (before, after) for the last dimensions, from the last one on. None is negative, or more than
// the mode can take from x. `out` is contiguous.
namespace cpu {
void pad(Padding mode, const Shape& amounts, const Tensor& x, const Tensor& out);
// Its adjoint, in float32 or float64.
void fold_margins(Padding mode, const Shape& amounts, const Tensor& padded, const Tensor& out);
}  // namespace cpu

}  // namespace tg::kernels
