// Ops that copy whole slices into a new order: joining, flipping and rolling.
#pragma once

#include "autograd/var.h"

namespace tg {

Var cat(VarSpan pieces, int64_t dim = 0);
Var stack(VarSpan pieces, int64_t dim = 0);
Var hstack(VarSpan pieces);
Var vstack(VarSpan pieces);
// Adds dimensions of size 1 as NumPy does, up to a rank of 3: (n,) becomes (1, n), and then (1, n, 1).
Vars with_rank_at_least(VarSpan pieces, int rank);
Var block_diag(VarSpan blocks);

Var rot90(const Var& x, int64_t turns, const Dims& plane);
Var flip(const Var& x, const Dims& dims);
Var roll(const Var& x, const Shape& shifts, const Dims& dims);
// Moves everything one place along `dim`, later or earlier, and puts `filler` in the gap.
Var shifted(const Var& x, int dim, bool is_later, const Var& filler);

}  // namespace tg
