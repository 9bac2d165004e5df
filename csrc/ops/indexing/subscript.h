// x[...] and x[...] = value, with PyTorch's rules for mixing integers, slices, tensors and masks.
#pragma once

#include "ops/indexing/indexing.h"

namespace tg {

struct Subscript {
  enum Kind : uint8_t { Integer, Slice, NewAxis, Ellipsis, Array };
  Kind kind;
  // A slice's bounds are as Python's slice.indices takes them: any size, and clamped later.
  int64_t start = 0, stop = 0, step = 1;
  Var array;  // of integers, or a mask
};
using Subscripts = SmallVector<Subscript, 4>;

// A view, unless there is an array among the subscripts.
Var get_item(const Var& x, const Subscripts& subscripts);
void set_item(const char* writer, const Var& x, const Subscripts& subscripts, const Var& value,
              bool accumulates = false);

}  // namespace tg
