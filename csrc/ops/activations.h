// Activations, each with a fused backward pass that can be differentiated again.
#pragma once

#include <string_view>

#include "autograd/pointwise.h"

namespace tg {

extern const Pointwise relu, sigmoid, tanh, silu;

// `approximate` is "none" or "tanh".
Var gelu(const Var& x, std::string_view approximate = "none");

}  // namespace tg
