// Batch norm, instance norm and group norm of x (batch, channels, ...), with a weight and a bias per channel.
#pragma once

#include "autograd/var.h"

namespace tg {

// The two statistics may be undefined where the input's own are used. They then move towards the input's by
// `momentum`, which is a number or a 0-d tensor.
struct RunningMoments {
  Var mean, variance, momentum;
};

Var batch_norm(const Var& x, const RunningMoments& running, const Var& weight, const Var& bias,
               bool uses_input_moments, double epsilon);
Var instance_norm(const Var& x, const RunningMoments& running, const Var& weight, const Var& bias,
                  bool uses_input_moments, double epsilon);
Var group_norm(const Var& x, int64_t groups, const Var& weight, const Var& bias, double epsilon);

// These also give the mean and 1 / sqrt(variance + epsilon) of each channel or group, in the weight's dtype.
// Batch norm's are empty unless it uses the input's moments.
Vars native_batch_norm(const Var& x, const RunningMoments& running, const Var& weight, const Var& bias,
                       bool uses_input_moments, double epsilon);
Vars native_group_norm(const Var& x, int64_t groups, const Var& weight, const Var& bias, double epsilon);

}  // namespace tg
