#include "ops/shape/recomputed.h"

#include "autograd/backward.h"
#include "autograd/basic_ops.h"
#include "autograd/families.h"
#include "autograd/level.h"
#include "autograd/tape.h"
#include "core/function_ref.h"
#include "kernels/copy.h"

namespace tg {
namespace {

// The same tensor may be two of the inputs, or one may come from another.
Var with_own_edge(const Var& input) {
  if (input.requires_grad()) return view(input, input.shape());
  Var leaf = detach(input);
  leaf.set_requires_grad(true);
  return leaf;
}

// Works the formula out again, for the gradients of the inputs for which `needs(i)` holds.
Vars gradients_of(const BlockFormula& formula, VarSpan given, const Var& seed, FunctionRef<bool(int)> needs) {
  const bool is_recorded = is_recording() && (is_tracked(seed) || std::ranges::any_of(given, is_tracked));
  const ScopedValue<Tape*> tape(thread_modes.tape, is_recorded ? thread_modes.tape : nullptr);
  const Recording recording(true);
  Vars inputs;
  Vars wanted;
  for (int i = 0; i < given.size(); ++i)
    inputs.push_back(needs(i) ? wanted.emplace_back(with_own_edge(given[i])) : given[i]);
  const Var result = formula(inputs);
  const Vars found = result.requires_grad() ? grad({result}, wanted, {seed}, {is_recorded, is_recorded})
                                            : Vars(wanted.size());
  Vars gradients(given.size());
  for (int i = 0, next = 0; i < given.size(); ++i) {
    if (!needs(i)) continue;
    gradients[i] = found[next] ? found[next] : zeros(given[i].shape(), given[i].dtype(), given[i].device());
    ++next;
  }
  return gradients;
}

// That runs a backward pass on plain tensors, which is what one `grad` transform alone hands it.
bool is_transformed(const Var& x) {
  const VarState& state = x.current();
  if (!state.level || state.has_tangent()) return state.has_tangent();
  const VarState& inner = state.inner.current();
  return state.level.get() != thread_modes.level || state.level->is_batching() || inner.level ||
         inner.has_tangent();
}

// (result, inputs...) -> result
class Recomputed final : public Fused {
 public:
  Recomputed(const char* name, BlockFormula formula) : Fused(name), formula_(std::move(formula)) {}

  Specs infer(const Operands& in) const override { return {{in[0].shape(), in[0].dtype()}}; }
  void run(const Operands& in, const Operands& out) const override { kernels::copy(in[0], out[0]); }
  Vars composite(VarSpan inputs) const override { return {formula_(inputs.from(1))}; }
  Reads reads(uint32_t) const override { return {.inputs = ~1U}; }

  Vars vjp(VarSpan seeds, const Saved& saved) const override {
    Vars gradients =
        gradients_of(formula_, saved.inputs().from(1), seeds[0], [&](int i) { return saved.needs(i + 1); });
    gradients.insert(0, Var());
    return gradients;
  }

 private:
  BlockFormula formula_;
};

// (seed, inputs...) -> the gradients of those inputs that are in the mask `needs`
class GradientsOnCpu final : public FusedBackward {
 public:
  GradientsOnCpu(const FusedOnCpu& forward, uint32_t needs)
      : FusedBackward(forward.name()), forward_(Ref<const FusedOnCpu>::share(forward)), needs_(needs) {}

  Specs infer(const Operands& in) const override {
    Specs specs;
    for (int i = 1; i < in.size(); ++i)
      specs.push_back(needs(i - 1) ? Spec{in[i].shape(), in[i].dtype()} : Spec::unwanted());
    return specs;
  }
  void run(const Operands& in, const Operands& out) const override { forward_->run_backward(in, out); }
  bool has_gpu_kernel(const Operands&) const override { return false; }
  Vars composite(VarSpan inputs) const override {
    return gradients_of([&](VarSpan in) { return forward_->composite(in)[0]; }, inputs.from(1), inputs[0],
                        [&](int i) { return needs(i); });
  }

 private:
  bool needs(int i) const { return (needs_ >> i & 1) != 0; }

  Ref<const FusedOnCpu> forward_;
  uint32_t needs_;
};

}  // namespace

Var FusedOnCpu::operator()(VarSpan inputs) const {
  const bool has_kernel = inputs[0].device() != Device::Cuda && std::ranges::none_of(inputs, is_transformed);
  return has_kernel ? apply(*this, inputs) : composite(inputs)[0];
}

Vars FusedOnCpu::vjp(VarSpan seeds, const Saved& saved) const {
  uint32_t needs = 0;
  for (int i = 0; i < saved.input_count(); ++i) needs |= saved.needs(i) ? 1U << i : 0;
  Vars inputs{seeds[0]};
  inputs.append(saved.inputs().begin(), saved.inputs().end());
  const auto backward = Op::make<GradientsOnCpu>(*this, needs);
  return std::ranges::any_of(inputs, is_tracked) ? backward->composite(inputs) : apply_all(*backward, inputs);
}

Var recomputed(const char* name, VarSpan inputs, BlockFormula formula) {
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
