// Evenly spaced numbers.
#pragma once

#include "autograd/var.h"

namespace tg {

// Both ends are exact, and may be tensors with gradients.
Var linspace(const Var& start, const Var& end, int64_t steps, std::optional<DType> dtype, Device device);
Var logspace(const Var& start, const Var& end, int64_t steps, double base, std::optional<DType> dtype,
             Device device);

}  // namespace tg
