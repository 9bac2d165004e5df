// Loops and branches over a program's own functions. Each function is called once, on placeholders.
#pragma once

#include "core/function_ref.h"
#include "transforms/control/tracer.h"

namespace tg::control {

class Closure {
 public:
  // The functions take tensors like these, and may close over others. It fails if they cannot be made graphs.
  Closure(std::span<const Function> functions, VarSpan examples);

  // One function: (carries..., a slice of each sequence...) -> (carries..., a slice of each result...).
  Vars scan(VarSpan carries, VarSpan sequences, int64_t length, bool is_reversed, bool in_blocks) const;
  // One function: carries -> carries. The last is a 0-d bool, and the loop goes on while it is true.
  Vars repeat_while(VarSpan carries) const;
  // Two functions without arguments, for a true and a false predicate.
  Vars cond(const Var& predicate) const;
  // For one function that is to outlive what it closes over. It hands those tensors over, and `call` then
  // takes them, or others like them, before the arguments.
  Vars take_captured();
  Vars call(VarSpan inputs) const;

 private:
  Vars with_outside(int64_t sure_steps, int carried, VarSpan arguments, FunctionRef<Vars(VarSpan)> op) const;
  int state_count() const { return static_cast<int>(traced_.generators.size()); }

  Traced traced_;
};

}  // namespace tg::control
