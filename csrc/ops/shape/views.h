// Ops that show a tensor's elements under other strides, without copying them.
#pragma once

#include "autograd/basic_ops.h"

namespace tg {

// What a slicing view does with one dimension.
struct Cut {
  enum Kind : uint8_t { Range, Pick, NewAxis };
  Kind kind;
  int64_t start = 0, length = 1, step = 1;
};
using Cuts = SmallVector<Cut, 4>;

// The cuts apply to the last dimensions, and lie inside them. `is_whole` promises that they only add axes,
// whatever the sizes.
Var cut(const char* op, const Var& x, Cuts cuts, bool is_whole = false);

Var narrow(const Var& x, int64_t dim, int64_t start, int64_t length);
Var select(const Var& x, int64_t dim, int64_t index);
Var diagonal(const Var& x, int64_t offset = 0, int64_t dim1 = -2, int64_t dim2 = -1);
Var unfold(const Var& x, int64_t dim, int64_t size, int64_t step);
Var reversed(const Var& x, const Dims& dims);
// The offset counts from the start of the storage. Elements outside x and its base are constants.
Var as_strided(const Var& x, const Shape& shape, const Strides& strides, std::optional<int64_t> offset);

Var permute(const Var& x, const Dims& order);
Var transpose(const Var& x, int64_t a = -2, int64_t b = -1);
// For at most two dimensions.
Var transposed_matrix(const Var& x);
Var movedim(const Var& x, const Dims& from, const Dims& to);
// The conjugate transpose of the last two dimensions.
Var adjoint(const Var& x);

// Without dimensions, every one of size 1.
Var squeeze(const Var& x, const std::optional<Dims>& dims);
Var unsqueeze(const Var& x, int64_t dim);
Var flatten(const Var& x, int64_t first = 0, int64_t last = -1);
Var unflatten(const Var& x, int64_t dim, const Shape& sizes);
// Moves `dims` to the end, and merges them into one.
Var flatten_to_last(const Var& x, DimSet dims);

Vars split_with_sizes(const Var& x, const Shape& sizes, int64_t dim);
Vars split(const Var& x, int64_t size, int64_t dim);
Vars chunk(const Var& x, int64_t chunks, int64_t dim);
// Exactly `count` pieces, the first ones longer by one; or the pieces between these positions.
Vars split_evenly(const Var& x, int64_t count, int64_t dim);
Vars split_at(const Var& x, const Shape& positions, int64_t dim);
Vars unbind(const Var& x, int64_t dim);

Vars broadcast_tensors(VarSpan vars);

}  // namespace tg
