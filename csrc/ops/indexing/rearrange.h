// Ops that copy elements into a new arrangement: joining, repeating, rolling and triangles.
#pragma once

#include <string_view>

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

Var repeat(const Var& x, const Shape& times);
Var tile(const Var& x, const Shape& times);
// `repeats` is a number or a tensor of counts. Without a dimension, x is flattened.
Var repeat_interleave(const Var& x, const Var& repeats, std::optional<int64_t> dim,
                      std::optional<int64_t> output_size = {});
Vars meshgrid(VarSpan axes, std::optional<std::string_view> indexing);

Var tril(const Var& x, int64_t diagonal = 0);
Var triu(const Var& x, int64_t diagonal = 0);
Var diag_embed(const Var& x, int64_t offset = 0, int64_t dim1 = -2, int64_t dim2 = -1);
Var diag(const Var& x, int64_t offset);

// In place. With `wraps`, the diagonal starts again below each square of a tall matrix.
void fill_diagonal(const Var& x, const Var& value, bool wraps);

}  // namespace tg
