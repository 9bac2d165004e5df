// Elementwise steps that the CPU can take on a product's float32 results while they are in its registers or
// its cache, with the bits of the separate ops.
#pragma once

#include <optional>

#include "core/tensor.h"
#include "kernels/fn.h"

namespace tg::kernels {

// y = activation(clamp(y scale + shift + addend, low, high)). The scale and the shift are contiguous, with a
// value for each channel, or each column of a matrix. The addend and y are dense, with those last.
struct Epilogue {
  Tensor scale, shift, addend;  // undefined for a step that is left out
  std::optional<std::pair<float, float>> bounds;
  std::optional<Fn> activation;
};

}  // namespace tg::kernels
