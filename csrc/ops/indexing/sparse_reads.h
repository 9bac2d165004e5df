// Reads that give a leaf a sparse gradient. Their values, and their other derivatives, are the usual ones.
// Also the numbering of places by which tapegrad.sparse adds up the entries of such a gradient.
#pragma once

#include "autograd/var.h"

namespace tg {

// Whether a read of `table` at `index` can give it one: it is a leaf that is being recorded, in no transform.
bool takes_sparse_gradient(const Var& table, const Var& index);

Var embedding_with_sparse_gradient(const Var& ids, const Var& table, std::optional<int64_t> padding_index);
Var gather_with_sparse_gradient(const Var& x, int64_t dim, const Var& index);

// For a vector of int64 keys, none negative: how many distinct keys are less than each.
Var key_ranks(const Var& keys);

}  // namespace tg
