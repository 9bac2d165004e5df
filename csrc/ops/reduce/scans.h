// Running sums and products. Their rules divide by nothing, so they are exact at zeros to every order.
#pragma once

#include "autograd/var.h"

namespace tg {

// Integers give int64 unless a dtype is named.
Var cumsum(const Var& x, int64_t dim, std::optional<DType> dtype = {});
Var cumprod(const Var& x, int64_t dim, std::optional<DType> dtype = {});
Var logcumsumexp(const Var& x, int64_t dim);
// out[i] = factors[i] out[i - 1] + terms[i], for two tensors of one shape and dtype.
Var recurrence(const Var& terms, const Var& factors, int64_t dim);
// An empty list of dimensions means all of them.
Var prod(const Var& x, const Dims& dims = {}, bool keepdim = false, std::optional<DType> dtype = {});
// For each element of the last dimension, the product of all the others; in double, for the range.
Var product_of_others(const Var& x);

Var diff(const Var& x, int64_t order, int64_t dim, const Var& prepend, const Var& append);

}  // namespace tg
