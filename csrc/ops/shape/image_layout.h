// How the ops on images (batch, channels, spatial...) lay out their results.
#pragma once

#include "autograd/op.h"

namespace tg {

// With the channels last, provisionally: see Var::value. A transform's results stay contiguous, since its
// wrappers share their memory.
Spec provisional_images(const Shape& shape, DType dtype);

// The CPU keeps the channels last if x has them so. The program sees that only where PyTorch shows it, and
// never in a gradient, whose seed may have any layout.
Spec images_like(const Tensor& x, const Shape& shape, DType dtype, bool is_gradient = false);

}  // namespace tg
