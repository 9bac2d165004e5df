// The loop that goes on while a condition holds.
#include "autograd/basic_ops.h"
#include "core/blocking.h"
#include "ops/reduce/reductions.h"
#include "transforms/control/choice.h"
#include "transforms/control/loop.h"
#include "transforms/control/tracer.h"

namespace tg::control {
namespace {

// The loop whose steps change nothing once its condition has failed, so that it can be given too many.
Loop idling(const Loop& loop) {
  const auto make = [&] {
    const Layouts layouts = inputs_of(loop.graph());
    // A body of its own, or `loop.body` would own itself through what is derived from it.
    const auto go = body_of(loop.graph());
    const auto stay = body_of(graph_of([&](VarSpan inputs) { return part(inputs, loop.fixed); }, layouts));
    const auto step = [&](VarSpan inputs) { return branch(inputs[inputs.size() - 1], go, stay, inputs); };
    return Derived{body_of(graph_of(step, layouts))};
  };
  return {loop.body->derived("idling", {}, make).body, loop.fixed, loop.carried};
}

// The wanted inputs to which the seeds of the last carries lead, after some number of steps.
Mask reached_in_any_step(const Loop& loop, const Mask& wanted, Mask is_seeded) {
  Mask followed = wanted;
  for (int i = loop.fixed; i < followed.size(); ++i) followed[i] = is_inexact(loop.graph().input(i).dtype());
  Mask of_step;
  for (Mask before; before != is_seeded;) {
    before = is_seeded;
    of_step = reached_inputs(*loop.body, followed, is_seeded);
    for (int i = 0; i < loop.carried; ++i) is_seeded[i] |= of_step[loop.fixed + i];
  }
  Mask reached = part(of_step, 0, loop.fixed) + is_seeded;
  for (int i = 0; i < reached.size(); ++i) reached[i] &= wanted[i];
  return reached;
}

// (fixed..., carries...) -> (carries..., the number of steps)
class While final : public Op {
 public:
  explicit While(Loop loop) : Op("while_loop"), loop_(std::move(loop)) {}

  Specs infer(const Operands&) const override {
    Specs specs;
    for (const Tensor& like : outputs_of(loop_.graph())) specs.push_back({like.shape(), like.dtype()});
    specs.push_back({{}, DType::Int64});
    return specs;
  }

  void run(const Operands& in, const Operands& out) const override {
    Carrier carrier(loop_, in);
    const LongWork long_work;
    int64_t steps = 0;
    for (; *carrier.carry(loop_.carried - 1).data<bool>(); ++steps) carrier.step();
    carrier.finish(out);
    *out[loop_.carried].data<int64_t>() = steps;
  }
  bool can_fail(const Operands&) const override { return true; }

  Reads reads(uint32_t) const override { return {kAll, 1U << std::min(loop_.carried, 31)}; }

  // Once the number of steps is known, the loop is a scan.
  Vars vjp(VarSpan seeds, const Saved& saved) const override {
    const auto as_scan = [loop = idling(loop_)](int64_t steps, VarSpan inputs) {
      return scan(loop, steps, false, inputs);
    };
    const Vars of_carries = part(seeds, 0, loop_.carried);
    return counted_gradients(saved.output(loop_.carried), as_scan, saved.inputs(),
                             reached_in_any_step(loop_, needs_of(saved), defined(of_carries)), of_carries);
  }

  Vars jvp(VarSpan tangents, const Saved& saved) const override {
    return loop_tangents(loop_, saved.inputs(), tangents,
                         [](const Loop& loop, VarSpan inputs) { return repeat_while(loop, inputs); });
  }

  // If each sample has its own condition, the loop goes on while any holds, and the others idle.
  Vars batch(const Batch& batch) const override {
    const int flag = loop_.fixed + loop_.carried - 1;
    const Derived together = batched_loop(loop_, part(batch.is_batched, 0), batch.size);
    if (!together.inputs[flag]) {
      return loop_batch(loop_, together, batch,
                        [](const Loop& loop, VarSpan inputs) { return apply_all<While>(inputs, loop); });
    }
    const Derived each = batched_loop(idling(loop_), together.inputs, batch.size);
    return loop_batch(loop_, each, batch, [&](const Loop& loop, VarSpan inputs) {
      const auto with_any = [](const Vars& vars) { return vars + Vars{any(vars.back())}; };
      const Derived until_all = loop.body->derived("until all", {}, [&] {
        const auto step = [&](VarSpan all) { return with_any(loop.graph()(all)); };
        return Derived{body_of(graph_of(step, inputs_of(loop.graph()) + Layouts{layout({}, DType::Bool)}))};
      });
      const Vars results =
          apply_all<While>(with_any(part(inputs, 0)), Loop{until_all.body, loop.fixed, loop.carried + 1});
      return part(results, 0, loop.carried) + Vars{results.back()};
    });
  }

 private:
  Loop loop_;
};

}  // namespace

Vars repeat_while(const Loop& loop, VarSpan inputs) {
  return part(apply_all<While>(inputs, loop), 0, loop.carried);
}

}  // namespace tg::control
