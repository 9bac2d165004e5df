// The optimizers' algorithms and the numbers of one step, in a file that vector loops and GPU kernels can
// include too.
#pragma once

#include <cstdint>

namespace tg {

// Each with its settings; then its state, which is single numbers and then tensors of the parameter's shape.
enum class Algorithm : uint8_t {
  Sgd,       // rate, weight decay, momentum, dampening;              [velocity]
  Adam,      // rate, weight decay, epsilon, betas;                   step; mean, square, [largest square]
  Adamax,    // rate, weight decay, epsilon, betas;                   step; mean, largest magnitude
  NAdam,     // rate, weight decay, epsilon, betas, momentum decay;   step, product of momenta; mean, square
  RAdam,     // rate, weight decay, epsilon, betas;                   step; mean, square
  Adagrad,   // rate, weight decay, epsilon, rate decay;              step; sum of squares
  Adadelta,  // rate, weight decay, epsilon, rho;                     step; square, square of the change
  RmsProp,   // rate, weight decay, epsilon, alpha, momentum;         step; square, [mean], [velocity]
  Asgd,      // rate, weight decay, lambda, alpha, t0;                step, rate, gain of the mean; mean
  Rprop,     // the factors that shrink and grow a step, its bounds;  step; last gradient, size of the step
};
inline constexpr int kAlgorithmCount = 10;

// What the settings and the step count of one parameter come to. kernels/formulas/updates.h shows their use.
template <class T>
struct StepFactors {
  T sign, penalty, shrinkage;
  T mean_gain, square_kept, square_gain;
  T rate, gradient_rate, root_scale, epsilon, momentum;
  T step_decay, step_growth, smallest_step, largest_step;
  int buffer_count;
  bool nesterov, is_centred;
};

}  // namespace tg
