// Activations, each with a fused backward pass that can be differentiated again.
#pragma once

#include <string_view>

#include "autograd/pointwise.h"

namespace tg {

extern const Pointwise relu, sigmoid, tanh, silu, logsigmoid, mish, hardsigmoid, hardswish;

// `approximate` is "none" or "tanh".
Var gelu(const Var& x, std::string_view approximate = "none");

// In place, a function writes its result to x and returns that.

// At zero, these take the slope of their negative side.
Var leaky_relu(const Var& x, const Var& slope, bool is_in_place = false);
// One slope, or one for each channel of (batch, channels, ...).
Var prelu(const Var& x, const Var& slopes);
Var elu(const Var& x, double alpha, bool is_in_place = false);
Var celu(const Var& x, double alpha, bool is_in_place = false);

inline constexpr double kSeluAlpha = 1.6732632423543772;
inline constexpr double kSeluScale = 1.0507009873554805;
Var selu(const Var& x, bool is_in_place = false);

// log(1 + exp(beta x)) / beta, and x itself where beta x is above the threshold.
Var softplus(const Var& x, double beta, double threshold);
Var softsign(const Var& x);
Var glu(const Var& x, int64_t dim);

// At a kink, these have a gradient of zero.
Var hardtanh(const Var& x, const Var& low, const Var& high, bool is_in_place = false);
Var threshold(const Var& x, const Var& bound, const Var& value, bool is_in_place = false);
Var hardshrink(const Var& x, double width);
Var softshrink(const Var& x, double width);

}  // namespace tg
