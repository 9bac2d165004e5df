// Reductions over any dimensions. An empty list of dimensions means all of them.
#pragma once

#include "autograd/basic_ops.h"

namespace tg {

// With a dtype, the input is converted first.
Var sum(const Var& x, const Dims& dims = {}, bool keepdim = false, std::optional<DType> dtype = {});
Var mean(const Var& x, const Dims& dims = {}, bool keepdim = false, std::optional<DType> dtype = {});

// These leave out NaN. With nothing else, the sum is 0 and the mean NaN.
Var nansum(const Var& x, const Dims& dims, bool keepdim, std::optional<DType> dtype);
Var nanmean(const Var& x, const Dims& dims, bool keepdim, std::optional<DType> dtype);

// Ties share the gradient.
Var amax(const Var& x, const Dims& dims = {}, bool keepdim = false);
Var amin(const Var& x, const Dims& dims = {}, bool keepdim = false);
// The lower median of all the elements.
Var median_of_all(const Var& x);

Var any(const Var& x, const Dims& dims = {}, bool keepdim = false);
Var all(const Var& x, const Dims& dims = {}, bool keepdim = false);
Var count_nonzero(const Var& x, const Dims& dims = {});

// The sum of squared deviations is divided by the count less `correction`.
Var variance(const Var& x, const Dims& dims, double correction, bool keepdim);
Var standard_deviation(const Var& x, const Dims& dims, double correction, bool keepdim);

// No intermediate overflows, and the gradient at zero is zero.
Var vector_norm(const Var& x, double order = 2, const Dims& dims = {}, bool keepdim = false,
                std::optional<DType> dtype = {});

}  // namespace tg
