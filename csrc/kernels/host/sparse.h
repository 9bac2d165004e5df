// Products with a sparse matrix, which is a list of entries in any order: entry e lies at (rows[e],
// columns[e]), and entries at one place add up. The lists are int64 and are checked. Leading dimensions are a
// batch.
#pragma once

#include "kernels/kernel.h"

namespace tg::kernels {

// out[rows[e], :] += values[e] dense[columns[e], :], from zero and in the order of the entries.
TG_HOST_KERNEL(1, sparse_product, const Tensor& rows, const Tensor& columns, const Tensor& values,
               const Tensor& dense, const Tensor& out);

// out[e] = the dot product of left[rows[e], :] and right[columns[e], :].
TG_HOST_KERNEL(1, sampled_product, const Tensor& rows, const Tensor& columns, const Tensor& left,
               const Tensor& right, const Tensor& out);

// out[r, j] = the first entry e of row r whose values[e] dense[columns[e], j] is the largest, or -1 if the
// row has none. A NaN is the largest.
TG_HOST_KERNEL(1, largest_terms, const Tensor& rows, const Tensor& columns, const Tensor& values,
               const Tensor& dense, const Tensor& out);

// out[e] = how many distinct keys are less than keys[e], as unsigned numbers. Both are int64 vectors.
TG_HOST_KERNEL(1, key_ranks, const Tensor& keys, const Tensor& out);

}  // namespace tg::kernels
