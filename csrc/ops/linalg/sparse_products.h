// Products with a sparse matrix whose entry e lies at (rows[e], columns[e]). Entries may come in any order,
// and those at one place add up. tapegrad.sparse builds its tensors' products from these.
#pragma once

#include "autograd/var.h"

namespace tg {

// The matrix of `row_count` rows with these values, times `dense` (columns, width).
Var sparse_product(const Var& rows, const Var& columns, const Var& values, const Var& dense,
                   int64_t row_count);

// For each entry, the dot product of its row of `left` (rows, width) and its row of `right` (columns, width).
Var sampled_product(const Var& rows, const Var& columns, const Var& left, const Var& right);

// As `sparse_product`, with the largest or the smallest term in place of the sum. An empty row gives zeros.
// Of equal terms, the first gets the gradient.
Var sparse_extremes(const Var& rows, const Var& columns, const Var& values, const Var& dense,
                    int64_t row_count, bool is_max);

}  // namespace tg
