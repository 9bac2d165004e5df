// One optimizer step on some elements of a parameter, for both devices. V and TG_FORMULA_SCOPE are as in
// real.h.
#pragma once

#include "kernels/formulas/algorithm.h"

namespace TG_FORMULA_SCOPE {

// p is the parameter, g its gradient, and `state` the buffers that Algorithm lists, of which the first
// f.buffer_count are in use. NAdam and RAdam are Adam with other factors.
template <Algorithm A, class V, class T>
TG_INLINE void update_elements(const StepFactors<T>& f, V& p, V g, V (&state)[3]) {
  g *= f.sign;
  if (f.penalty != 0) g += p * f.penalty;
  const auto average = [&](V& mean) { return mean += (g - mean) * f.mean_gain; };
  const auto average_square = [&](V& square, V x) {
    return square = square * f.square_kept + x * f.square_gain * x;
  };
  V change;
  if constexpr (A == Algorithm::Sgd) {
    // v = momentum v + (1 - dampening) g;  p -= rate (v, or g + momentum v)
    if (f.buffer_count > 0) {
      state[0] = state[0] * f.momentum + g * f.mean_gain;
      g = f.nesterov ? g + state[0] * f.momentum : state[0];
    }
    change = g * f.rate;
  } else if constexpr (A == Algorithm::Adam) {
    // p -= rate m / (1 - beta1^t) / (sqrt(v / (1 - beta2^t)) + epsilon), where m and v average g and g^2
    change = average(state[0]) * f.rate;
    if (f.gradient_rate != 0) change += g * f.gradient_rate;
    V square = average_square(state[1], g);
    if (f.buffer_count > 2) square = state[2] = maximum(square, state[2]);
    if (f.root_scale != 0) change /= sqrt(square) * f.root_scale + f.epsilon;
  } else if constexpr (A == Algorithm::Adamax) {
    // u = max(beta2 u, |g| + epsilon);  p -= rate m / (1 - beta1^t) / u
    state[1] = maximum(abs(g) + f.epsilon, state[1] * f.square_kept);
    change = average(state[0]) * f.rate / state[1];
  } else if constexpr (A == Algorithm::Adagrad) {
    // s += g^2;  p -= rate / (1 + (t - 1) decay) g / (sqrt(s) + epsilon)
    state[0] += g * g;
    change = g * f.rate / (sqrt(state[0]) + f.epsilon);
  } else if constexpr (A == Algorithm::Adadelta) {
    // d = g sqrt((u + epsilon) / (v + epsilon)), where u and v average d^2 and g^2;  p -= rate d
    change = g * sqrt((state[1] + f.epsilon) / (average_square(state[0], g) + f.epsilon));
    average_square(state[1], change);
    change *= f.rate;
  } else if constexpr (A == Algorithm::Asgd) {
    // p -= rate g, and then its mean moves towards it
    change = g * f.rate;
  } else if constexpr (A == Algorithm::Rprop) {
    // The step grows while the gradient keeps its sign. When that turns, it shrinks and is left out.
    const V agreement = g * state[0];
    V& size = state[1];
    size = agreement > 0 ? size * f.step_growth : (agreement < 0 ? size * f.step_decay : size);
    size = minimum(maximum(size, splat<V>(f.smallest_step)), splat<V>(f.largest_step));
    g = state[0] = agreement < 0 ? V{} : g;
    change = g > 0 ? size : (g < 0 ? -size : g * size);
  } else {
    // RMSprop: d = g / (sqrt(v - m^2) + epsilon), with m = 0 unless centred;  p -= rate (d, or its velocity)
    V variance = average_square(state[0], g);
    if (f.is_centred) {
      const V mean = average(state[1]);
      variance =
          at_least(variance - mean * mean, V{});  // under a steady gradient, rounding can take it below zero
    }
    change = g / (sqrt(variance) + f.epsilon);
    if (f.buffer_count == 3) change = state[2] = state[2] * f.momentum + change;
    if (f.buffer_count == 2 && !f.is_centred) change = state[1] = state[1] * f.momentum + change;
    change *= f.rate;
  }
  p = p * f.shrinkage - change;
  if constexpr (A == Algorithm::Asgd)
    state[0] = f.mean_gain == 1 ? p : state[0] + (p - state[0]) * f.mean_gain;
}

}  // namespace TG_FORMULA_SCOPE
