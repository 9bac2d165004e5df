// Parameter updates, each in one pass over memory.
#include "cpu/simd/vec.h"

namespace tg::simd::TG_ISA {
namespace {

// m = beta1 m + (1 - beta1) g;  v = beta2 v + (1 - beta2) g^2
// p -= rate m / (1 - beta1^t) / (sqrt(v / (1 - beta2^t)) + epsilon)
template <class T>
void adam(const AdamStep& step, T* parameter, const T* gradient, T* mean, T* square, T* largest_square,
          int64_t count) {
  const T sign = step.maximize ? -1 : 1;
  const auto l2_penalty = static_cast<T>(step.is_decoupled ? 0 : step.weight_decay);
  const auto decay = static_cast<T>(step.is_decoupled ? 1 - step.learning_rate * step.weight_decay : 1);
  const auto mean_gain = static_cast<T>(1 - step.beta1);
  const auto square_gain = static_cast<T>(1 - step.beta2);
  const auto beta2 = static_cast<T>(step.beta2);
  const auto rate = static_cast<T>(step.learning_rate / (1 - __builtin_pow(step.beta1, step.step)));
  const auto root_scale = static_cast<T>(1 / __builtin_sqrt(1 - __builtin_pow(step.beta2, step.step)));
  const auto epsilon = static_cast<T>(step.epsilon);
  for_vectors<T>(count, [&](auto at) TG_LAMBDA_INLINE {
    const Vec<T> p = at.load(parameter);
    Vec<T> g = at.load(gradient) * sign;
    if (l2_penalty != 0) g += p * l2_penalty;
    Vec<T> m = at.load(mean);
    m += (g - m) * mean_gain;
    Vec<T> v = at.load(square) * beta2 + g * square_gain * g;
    at.store(mean, m);
    at.store(square, v);
    if (largest_square) {
      v = maximum(v, at.load(largest_square));
      at.store(largest_square, v);
    }
    at.store(parameter, p * decay - m * rate / (sqrt(v) * root_scale + epsilon));
  });
}

// v = momentum v + (1 - dampening) g;  p -= rate (v, or g + momentum v)
template <class T>
void sgd(const SgdStep& step, T* parameter, const T* gradient, T* velocity, int64_t count) {
  const T sign = step.maximize ? -1 : 1;
  const auto weight_decay = static_cast<T>(step.weight_decay);
  const auto momentum = static_cast<T>(step.momentum);
  const auto gain = static_cast<T>(1 - step.dampening);
  const auto rate = static_cast<T>(step.learning_rate);
  const bool nesterov = step.nesterov;
  for_vectors<T>(count, [&](auto at) TG_LAMBDA_INLINE {
    const Vec<T> p = at.load(parameter);
    Vec<T> g = at.load(gradient) * sign;
    if (weight_decay != 0) g += p * weight_decay;
    if (velocity) {
      const Vec<T> v = at.load(velocity) * momentum + g * gain;
      at.store(velocity, v);
      g = nesterov ? g + v * momentum : v;
    }
    at.store(parameter, p - g * rate);
  });
}

}  // namespace

void install_optimizers(Table& table) {
  table.f32.adam = adam<float>;
  table.f64.adam = adam<double>;
  table.f32.sgd = sgd<float>;
  table.f64.sgd = sgd<double>;
}

}  // namespace tg::simd::TG_ISA
