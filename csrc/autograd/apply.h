// The one way that ops run: forward ops, the ops inside derivative rules, and optimizer updates.
#pragma once

#include "autograd/op.h"

namespace tg {

Vars apply_all(const Op& op, VarSpan inputs);

// For an op with one output.
Var apply(const Op& op, VarSpan inputs);

// apply<Sum>({x}, dims) makes the op from its fields, and applies it.
template <class T, class... Fields>
Var apply(VarSpan inputs, Fields&&... fields) {
  return apply(*Op::make<T>(std::forward<Fields>(fields)...), inputs);
}
template <class T, class... Fields>
Vars apply_all(VarSpan inputs, Fields&&... fields) {
  return apply_all(*Op::make<T>(std::forward<Fields>(fields)...), inputs);
}

// Runs the op into `targets` and raises their versions in the name of `writer`. It records nothing, so
// the caller has made sure that no derivative is lost, and that the shapes are what the op infers.
void apply_into(const char* writer, const Op& op, VarSpan inputs, VarSpan targets);

// Refuses read-only memory, and layouts in which positions share an element.
void check_writable(const char* writer, const Tensor& target);

// Whether an op on this Var has more to do than compute.
bool is_tracked(const Var& var);

}  // namespace tg
