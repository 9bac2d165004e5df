// Autocast: how a function's operands change their dtype while the thread's precision is mixed. Each row of
// the bindings states its rule.
//
// It acts on the functions that a program calls, not on the ops inside them, so that no formula or
// derivative rule loses precision behind the program's back.
#pragma once

#include "autograd/precision.h"
#include "autograd/var.h"

namespace tg {

// Products run in the low dtype, and what is sensitive to rounding in float32. The GPU's usual low dtype is
// float16, whose range more functions would leave, so some rules hold there alone.
enum class Autocast : uint8_t { Unchanged, ToLow, ToFloat32, ToLowOnGpu, ToFloat32OnGpu };

inline bool applies_to_cpu(Autocast rule) { return rule == Autocast::ToLow || rule == Autocast::ToFloat32; }

// Whether the rule may change an operand now.
inline bool is_in_force(Autocast rule) {
  return rule != Autocast::Unchanged &&
         (thread_precision.gpu.is_mixed || (thread_precision.cpu.is_mixed && applies_to_cpu(rule)));
}

const char* rule_name(Autocast rule);

// float64, integer and complex operands stay as they are, and so do plain numbers.
Var autocast(Autocast rule, const Var& operand);

}  // namespace tg
