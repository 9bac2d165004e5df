// The derivatives and the batched form of a function, and the list handling that rules over many operands
// need.
#pragma once

#include "transforms/control/body.h"

namespace tg::control {

// `part` and `picked` work on lists of Vars, layouts and flags alike. A negative count takes the rest.
template <class List>
auto part(const List& list, int first, int count = -1) {
  SmallVector<std::remove_cvref_t<decltype(list[0])>, 3> found;
  for (int i = first; i < (count < 0 ? static_cast<int>(list.size()) : first + count); ++i)
    found.push_back(list[i]);
  return found;
}

template <class List, class Flags>
auto picked(const List& list, const Flags& mask) {
  SmallVector<std::remove_cvref_t<decltype(list[0])>, 3> found;
  for (int i = 0; i < mask.size(); ++i) {
    if (mask[i]) found.push_back(list[i]);
  }
  return found;
}

// The reverse of `picked`: the next of `vars` wherever the mask is set, and undefined elsewhere.
Vars spread(VarSpan vars, const Mask& mask);
int count_of(const Mask& mask);
Mask defined(VarSpan vars);
Mask needs_of(const Saved& saved);

using Layouts = SmallVector<Tensor, 3>;
Layouts inputs_of(const Graph& graph);
Layouts outputs_of(const Graph& graph);
Layouts contiguous_layouts(const Layouts& layouts);
// With a first dimension of this size, where the mask is set.
Layouts batched_layouts(Layouts layouts, const Mask& mask, int64_t size);
// `var` in the dtype of `like`, or zeros if it is undefined.
Var or_zeros(const Var& var, const Tensor& like);

// The gradients of the wanted arguments; undefined for the others, and where no seed leads.
Vars pulled_back(const Function& function, VarSpan arguments, const Mask& wanted, VarSpan seeds);

// Which of the wanted inputs of a body get a gradient when these outputs have seeds.
Mask reached_inputs(const Body& body, const Mask& wanted, const Mask& is_seeded);

struct Pushed {
  Vars results, tangents;
};
Pushed pushed_forward(const Function& function, VarSpan arguments, VarSpan tangents);

// The results that `must` names get a batch even if they depend on no batched argument.
struct Mapped {
  Vars results;
  Mask is_batched;
};
Mapped mapped(const Function& function, VarSpan arguments, const Mask& is_batched, int64_t size,
              const Mask& must);

}  // namespace tg::control
