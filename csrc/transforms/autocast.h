// Autocast: which functions change their operands' dtype while the thread's precision is mixed.
//
// It acts on the functions that a program calls, not on the ops inside them, so that no formula or
// derivative rule loses precision behind the program's back.
#pragma once

#include <string_view>

#include "autograd/precision.h"
#include "autograd/var.h"

namespace tg {

enum class Autocast : uint8_t { Unchanged, ToLow, ToFloat32, ToLowOnGpu, ToFloat32OnGpu };

inline bool applies_to_cpu(Autocast rule) { return rule == Autocast::ToLow || rule == Autocast::ToFloat32; }

// Whether the rule may change an operand now.
inline bool is_in_force(Autocast rule) {
  return rule != Autocast::Unchanged &&
         (thread_precision.gpu.is_mixed || (thread_precision.cpu.is_mixed && applies_to_cpu(rule)));
}

// By a function's name in the extension, which starts with "_linalg_" or "_nn_" for those namespaces.
Autocast autocast_rule(std::string_view function);

// float64, integer and complex operands stay as they are, and so do plain numbers.
Var autocast(Autocast rule, const Var& operand);

}  // namespace tg
