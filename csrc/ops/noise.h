// Random ops that are built from the basic draws.
#pragma once

#include "ops/random.h"

namespace tg {

// Drops whole channels: all of the last `rank` dimensions together.
Var channel_dropout(const char* op, const Var& x, int rank, double probability, bool is_training);
// Dropout that keeps the zero mean and unit variance of selu's outputs. The last `rank` dimensions go
// together.
Var alpha_dropout(const char* op, const Var& x, int rank, double probability, bool is_training);

// leaky_relu with a slope from [low, high) for each element, or their mean outside training.
Var rrelu(const Var& x, double low, double high, bool is_training);
// A hard sample is one-hot, and has the gradient of the soft one.
Var gumbel_softmax(const Var& logits, const Var& temperature, bool is_hard, int64_t dim);

Var poisson(const Var& rates, const Generator& generator);

}  // namespace tg
