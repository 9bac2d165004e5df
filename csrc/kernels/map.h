// Runs an elementwise function over broadcast operands of any layout and dtype.
#pragma once

#include "core/tensor.h"
#include "kernels/fn.h"
#include "cpu/simd/table.h"

namespace tg::kernels {

// Whether the function exists for operands whose common dtype is `dtype`.
bool can_map(Fn fn, DType dtype);

// The loop that `map` runs for these operands, which it first converts to `dtype`.
struct MapPlan {
  simd::MapLoop run;
  DType dtype;
  int inputs;    // how many of the operands it reads
  int64_t cost;  // of one element, relative to an addition
};
MapPlan plan_map(Fn fn, DType dtype, const Operands& inputs);

// out = fn(inputs...), computed for the common dtype `dtype`. An input may be the same view as `out`, but
// must not overlap it in any other way.
void map(Fn fn, DType dtype, const Operands& inputs, const Tensor& out);

}  // namespace tg::kernels
