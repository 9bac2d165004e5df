// Layer norm and RMS norm over the last dimensions. The weight and the bias may be undefined.
#pragma once

#include "autograd/var.h"

namespace tg {

// z = (x - mean) / sqrt(variance + epsilon), and that inverse deviation, in simple ops: the composite of
// every norm.
class Standardized {
 public:
  Standardized(const Var& x, DimSet dims, double epsilon, bool is_centred);
  // The gradient of x from that of z:  (g - mean(g) - z mean(g z)) scale
  Var pull_back(const Var& g) const;
  Var mean_of(const Var& x) const;

  Var z, scale;

 private:
  DimSet dims_;
  bool is_centred_;
};

// The mean and 1 / sqrt(variance + epsilon) over these dimensions, which stay. The mean of nothing is 0.
Vars mean_and_inverse_deviation(const Var& x, DimSet dims, double epsilon, DType dtype);

Var layer_norm(const Var& x, const Shape& normalized_shape, const Var& weight, const Var& bias,
               double epsilon);
// The same, and then each row's mean and inverse deviation, in the weight's dtype.
Vars native_layer_norm(const Var& x, const Shape& normalized_shape, const Var& weight, const Var& bias,
                       double epsilon);
// Without an epsilon, the machine epsilon of the dtype that it computes in.
Var rms_norm(const Var& x, const Shape& normalized_shape, const Var& weight, std::optional<double> epsilon);

}  // namespace tg
