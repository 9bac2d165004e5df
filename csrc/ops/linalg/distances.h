// Unit vectors, and the angles and distances between vectors.
#pragma once

#include "autograd/var.h"

namespace tg {

// x / max(norm(x), eps)
Var normalize(const Var& x, double order, const Dims& dims, double eps);
Var cosine_similarity(const Var& a, const Var& b, int64_t dim, double eps);
// Scales down each slice along `dim` whose norm is above the limit.
Var renorm(const Var& x, double order, int64_t dim, double limit);
// x / (offset + alpha mean(x^2))^beta, over `size` neighbouring channels of (batch, channels, ...).
Var local_response_norm(const Var& x, int64_t size, double alpha, double beta, double offset);

// norm(a - b + eps), along the last dimension.
Var pairwise_distance(const Var& a, const Var& b, double order, double eps, bool keepdim);
// Between rows i < j of a matrix, in row-major order.
Var pdist(const Var& x, double order);

// (..., p, m) and (..., r, m) -> (..., p, r)
Var cdist(const Var& a, const Var& b, double order);

}  // namespace tg
