#include "ops/shape/recomputed.h"

#include "autograd/backward.h"
#include "autograd/basic_ops.h"
#include "autograd/families.h"
#include "autograd/level.h"
#include "autograd/tape.h"
#include "kernels/copy.h"

namespace tg {
namespace {

// (result, inputs...) -> result
class Recomputed final : public Fused {
 public:
  Recomputed(const char* name, BlockFormula formula) : Fused(name), formula_(std::move(formula)) {}

  Specs infer(const Operands& in) const override { return {{in[0].shape(), in[0].dtype()}}; }
  void run(const Operands& in, const Operands& out) const override { kernels::copy(in[0], out[0]); }
  Vars composite(VarSpan inputs) const override { return {formula_(inputs.from(1))}; }
  Reads reads(uint32_t) const override { return {.inputs = ~1U}; }

  Vars vjp(VarSpan seeds, const Saved& saved) const override {
    const bool is_recorded =
        is_recording() && (is_tracked(seeds[0]) || std::ranges::any_of(saved.inputs(), is_tracked));
    const ScopedValue<Tape*> tape(thread_modes.tape, is_recorded ? thread_modes.tape : nullptr);
    const Recording recording(true);
    Vars inputs;
    Vars wanted;
    for (int i = 1; i < saved.input_count(); ++i) {
      inputs.push_back(saved.needs(i) ? wanted.emplace_back(with_own_edge(saved.input(i))) : saved.input(i));
    }
    const Vars found = grad({formula_(inputs)}, wanted, seeds, {is_recorded, is_recorded});
    Vars gradients(saved.input_count());
    for (int i = 1, next = 0; i < saved.input_count(); ++i) {
      if (saved.needs(i)) gradients[i] = found[next++];
    }
    return gradients;
  }

 private:
  // The same tensor may be two of the inputs, or one may come from another.
  static Var with_own_edge(const Var& input) {
    if (input.requires_grad()) return view(input, input.shape());
    Var leaf = detach(input);
    leaf.set_requires_grad(true);
    return leaf;
  }

  BlockFormula formula_;
};

}  // namespace

Var recomputed(const char* name, VarSpan inputs, BlockFormula formula) {
  // The rule runs a backward pass on plain tensors, which is what one `grad` transform alone hands it.
  const auto is_transformed = [](const Var& x) {
    const VarState& state = x.current();
    if (!state.level || state.has_tangent()) return state.has_tangent();
    const VarState& inner = state.inner.current();
    return state.level.get() != thread_modes.level || state.level->is_batching() || inner.level ||
           inner.has_tangent();
  };
  if (std::ranges::none_of(inputs, is_tracked) || std::ranges::any_of(inputs, is_transformed))
    return formula(inputs);
  Vars operands;
  {
    const NoGrad no_grad;
    operands.push_back(formula(inputs));
  }
  operands.append(inputs.begin(), inputs.end());
  return apply<Recomputed>(operands, name, std::move(formula));
}

}  // namespace tg
