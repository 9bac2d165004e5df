// Optimizer steps over many parameters at once, so that small ones share one hand-off to the pool.
#pragma once

#include <span>

#include "kernels/kernel.h"

namespace tg::kernels {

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
};

struct UpdateRule {
  Algorithm algorithm;
  bool maximize = false;
  bool is_decoupled = false;  // the weight decay shrinks the parameter, and does not join the gradient
  bool nesterov = false;
  bool is_centred = false;  // RMSprop keeps a mean
};

// The tensors of one parameter. What the algorithm does not keep is null.
struct Update {
  const Tensor* parameter = nullptr;
  const Tensor* gradient = nullptr;
  const Tensor* numbers[2] = {};
  const Tensor* buffers[3] = {};
};

inline Device device_of(const std::span<const Update>& updates) { return updates[0].parameter->device(); }

// Raises each step count, and updates the parameters and their state. The settings are contiguous float64.
TG_KERNEL(void, update, const UpdateRule& rule, const Tensor& setting_vector,
          std::span<const Update> updates);

}  // namespace tg::kernels
