// Runs an elementwise function over broadcast operands of any layout and dtype.
#pragma once

#include "kernels/fn.h"
#include "kernels/kernel.h"

namespace tg::kernels {

// Whether the function exists for operands whose common dtype is `dtype`.
namespace cpu {
bool can_map(Fn fn, DType dtype);
}
using cpu::can_map;

// The function that `map` computes for these operands, which it first converts to `dtype`.
struct MapPlan {
  Fn fn;
  DType dtype;
  int inputs;    // how many of the operands it reads
  int64_t cost;  // of one element, relative to an addition
};
namespace cpu {
MapPlan plan_map(Fn fn, DType dtype, const Operands& inputs);
}
using cpu::plan_map;

[[noreturn]] inline void fail_zero_divisor(const char* op, int64_t dividend) {
  fail(op, ": ZeroDivisionError: cannot divide the integer ", dividend, " by zero");
}

// out = fn(inputs...), computed for the common dtype `dtype`. An input may be the same view as `out`, but
// must not overlap it in any other way.
TG_KERNEL(void, map, Fn fn, DType dtype, const Operands& inputs, const Tensor& out);

}  // namespace tg::kernels
