// Ops that copy elements into a new arrangement: repeating, and triangles and diagonals.
#pragma once

#include <string_view>

#include "ops/shape/joining.h"

namespace tg {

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

// For each position below `count`, how many of the marks, which lie in [0, count], are at it or before it.
Var marks_passed(const Var& marks, int64_t count);

}  // namespace tg
