// Optimizer steps over many parameters at once, so that small ones share one hand-off to the pool.
#pragma once

#include <span>

#include "kernels/copy.h"
#include "kernels/formulas/algorithm.h"

namespace tg::kernels {

struct UpdateRule {
  Algorithm algorithm;
  bool maximize = false;
  bool is_decoupled = false;  // the weight decay shrinks the parameter, and does not join the gradient
  bool nesterov = false;
  bool is_centred = false;  // RMSprop keeps a mean
};

// Whose formula an algorithm uses.
constexpr Algorithm formula_of(Algorithm algorithm) {
  return algorithm == Algorithm::NAdam || algorithm == Algorithm::RAdam ? Algorithm::Adam : algorithm;
}

// The tensors of one parameter. What the algorithm does not keep is null.
struct Update {
  const Tensor* parameter = nullptr;
  const Tensor* gradient = nullptr;
  const Tensor* numbers[3] = {};
  const Tensor* buffers[3] = {};
};

inline Device device_of(const std::span<const Update>& updates) { return updates[0].parameter->device(); }

// Raises the step count, which is on the host, and gives the factors of that step.
template <class T>
StepFactors<T> advance(const UpdateRule& rule, const Tensor& setting_vector, const Update& update);

// The tensors of an Update, contiguous in the dtypes that a kernel wants. A complex number counts as two
// reals.
class StagedUpdate {
 public:
  // The gradient and the state have at least 32 bits.
  StagedUpdate(const Update& update, DType parameter_dtype);
  void commit() const;

  int64_t count;
  void *parameter, *gradient, *buffers[3];

 private:
  std::vector<Staged> gradient_copy_, written_copies_;
};

// Raises each step count, and updates the parameters and their state. The settings are contiguous float64.
TG_KERNEL(void, update, const UpdateRule& rule, const Tensor& setting_vector,
          std::span<const Update> updates);

}  // namespace tg::kernels
