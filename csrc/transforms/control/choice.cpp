#include "transforms/control/choice.h"

#include "autograd/basic_ops.h"
#include "autograd/tape.h"
#include "kernels/copy.h"
#include "ops/elementwise/logic.h"
#include "ops/indexing/indexing.h"
#include "ops/indexing/sorting.h"
#include "ops/reduce/reductions.h"
#include "ops/shape/views.h"
#include "transforms/control/tracer.h"

namespace tg::control {
namespace {

// (selector, arguments...) -> results. Each rule is the same kind of op again, on transformed functions.
class Choice : public Op {
 public:
  Choice(const char* name, Layouts results) : Op(name), results_(std::move(results)) {}

  Specs infer(const Operands&) const final {
    Specs specs;
    for (const Tensor& result : results_) specs.push_back({result.shape(), result.dtype()});
    return specs;
  }
  bool can_fail(const Operands&) const final { return true; }
  Reads reads(uint32_t) const final { return {kAll, 0}; }

  Vars vjp(VarSpan seeds, const Saved& saved) const final {
    const Mask wanted = reached(part(needs_of(saved), 1), defined(seeds));
    return Vars(1) + gradients(saved.input(0), saved.inputs().from(1), wanted, seeds);
  }

  Vars gradients(const Var& selector, VarSpan arguments, const Mask& wanted, VarSpan seeds) const {
    if (count_of(wanted) == 0) return Vars(wanted.size());
    const Mask is_seeded = defined(seeds);
    const Layouts results = picked(layouts_of(arguments), wanted);
    const auto transform = [=](const Function& function, VarSpan all) {
      const Vars found = pulled_back(function, part(all, 0, wanted.size()), wanted,
                                     spread(all.from(wanted.size()), is_seeded));
      return filled(picked(found, wanted), results);
    };
    return spread(apply_transformed({"vjp", wanted + is_seeded, transform, results}, selector,
                                    part(arguments, 0) + picked(seeds, is_seeded)),
                  wanted);
  }

  Vars jvp(VarSpan tangents, const Saved& saved) const final {
    const Mask has_tangent = defined(tangents.from(1));
    Mask can_have;
    for (const Tensor& result : results_) can_have.push_back(is_inexact(result.dtype()));
    const Layouts results = picked(results_, can_have);
    const auto transform = [=](const Function& function, VarSpan all) {
      const Pushed pushed = pushed_forward(function, part(all, 0, has_tangent.size()),
                                           spread(all.from(has_tangent.size()), has_tangent));
      return filled(picked(pushed.tangents, can_have), results);
    };
    return spread(apply_transformed({"jvp", has_tangent, transform, results}, saved.input(0),
                                    part(saved.inputs(), 1) + picked(tangents.from(1), has_tangent)),
                  can_have);
  }

 protected:
  struct Transform {
    std::string name;
    Mask mask;  // with the name, it tells this transform from any other
    std::function<Vars(const Function&, VarSpan)> apply;
    Layouts results;
  };

  // The wanted arguments to which the seeds may lead, whatever the selector says. The others get no gradient.
  virtual Mask reached(const Mask& wanted, const Mask& /*is_seeded*/) const { return wanted; }
  virtual Vars apply_transformed(const Transform& transform, const Var& selector,
                                 VarSpan arguments) const = 0;

  Transform batching(const Batch& batch) const {
    const Mask is_batched = part(batch.is_batched, 1);
    const Mask all(results_.size(), true);
    const auto transform = [=, size = batch.size](const Function& function, VarSpan arguments) {
      return mapped(function, arguments, is_batched, size, all).results;
    };
    return {concat("batch ", batch.size), is_batched, transform, batched_layouts(results_, all, batch.size)};
  }

  static Layouts layouts_of(VarSpan vars) {
    Layouts layouts;
    for (const Var& var : vars) layouts.push_back(layout(var.shape(), var.dtype()));
    return layouts;
  }

  static Vars filled(Vars vars, const Layouts& layouts) {
    for (int i = 0; i < vars.size(); ++i) vars[i] = or_zeros(vars[i], layouts[i]);
    return vars;
  }

 private:
  Layouts results_;
};

class Cond final : public Choice {
 public:
  Cond(std::shared_ptr<const Body> if_true, std::shared_ptr<const Body> if_false)
      : Choice("cond", outputs_of(if_true->graph)),
        if_true_(std::move(if_true)),
        if_false_(std::move(if_false)) {}

  void run(const Operands& in, const Operands& out) const override {
    Runner runner(*in[0].data<bool>() ? *if_true_ : *if_false_);
    for (int i = 1; i < in.size(); ++i) runner.set_input(i - 1, in[i]);
    for (int i = 0; i < out.size(); ++i) runner.set_output(i, out[i].bytes());
    runner.run();
  }

  Vars batch(const Batch& batch) const override {
    const Transform transform = batching(batch);
    const Var& predicate = batch.inputs[0];
    const Vars arguments = part(batch.inputs, 1);
    if (!batch.is_batched[0] || batch.size == 0)
      return apply_transformed(transform, any(predicate), arguments);
    const Vars if_true = for_samples(predicate, *if_true_, transform, arguments);
    Vars results = for_samples(logical_not(predicate), *if_false_, transform, arguments);
    for (int i = 0; i < results.size(); ++i)
      results[i] = where(by_sample(predicate, results[i]), if_true[i], results[i]);
    return results;
  }

 private:
  static Var by_sample(const Var& flags, const Var& like) {
    return view(flags, flags.shape() + Shape(like.rank() - 1, 1));
  }

  static std::shared_ptr<const Body> transformed(const Body& body, const Transform& transform,
                                                 VarSpan arguments) {
    const auto make = [&] {
      Graph graph = graph_of([&](VarSpan all) { return transform.apply(std::cref(body.graph), all); },
                             layouts_of(arguments));
      if (!transform.name.starts_with("batch")) graph.prune();
      return Derived{body_of(std::move(graph))};
    };
    return body.derived("cond " + transform.name, transform.mask, make).body;
  }

  Mask reached(const Mask& wanted, const Mask& is_seeded) const override {
    Mask either = reached_inputs(*if_true_, wanted, is_seeded);
    for (int i = 0; const bool is_reached : reached_inputs(*if_false_, wanted, is_seeded))
      either[i++] |= is_reached;
    return either;
  }

  Vars apply_transformed(const Transform& transform, const Var& predicate, VarSpan arguments) const override {
    return branch(predicate, transformed(*if_true_, transform, arguments),
                  transformed(*if_false_, transform, arguments), arguments);
  }

  // One branch for a whole batch, if any sample takes it. A sample that does not is given the detached
  // arguments of one that does, so it meets no error, NaN or endless loop of its own.
  static Vars for_samples(const Var& takes, const Body& body, const Transform& transform, Vars arguments) {
    const auto is_work = [](const Graph::Call& call) { return call.op->kind() != Op::Kind::View; };
    if (std::ranges::any_of(body.graph.calls, is_work)) {
      const Var donor = view(arg_extreme(true, cast(takes, DType::UInt8), 0, false), {1});
      for (int i = 0; i < arguments.size(); ++i) {
        Var& x = arguments[i];
        if (transform.mask[i]) x = where(by_sample(takes, x), x, index_select(detach(x), 0, donor));
      }
    }
    const auto make_idle = [&] {
      const auto give_zeros = [&](VarSpan) {
        return filled(Vars(transform.results.size()), transform.results);
      };
      return Derived{body_of(graph_of(give_zeros, layouts_of(arguments)))};
    };
    return branch(any(takes), transformed(body, transform, arguments),
                  body.derived("idle " + transform.name, transform.mask, make_idle).body, arguments);
  }

  std::shared_ptr<const Body> if_true_, if_false_;
};

class Counted final : public Choice {
 public:
  Counted(Family family, Layouts results)
      : Choice("while_loop", std::move(results)), family_(std::move(family)) {}

  // The ops that it applies are part of this one kernel, and hidden from whatever is open around it.
  void run(const Operands& in, const Operands& out) const override {
    const ScopedValue alone(thread_modes, ThreadModes());
    const ScopedValue unseen(thread_witness, nullptr);
    Vars arguments;
    for (int i = 1; i < in.size(); ++i) arguments.emplace_back(in[i]);
    const Vars results = family_(*in[0].data<int64_t>(), arguments);
    for (int i = 0; i < out.size(); ++i) kernels::copy(results[i].value(), out[i]);
  }

  Vars batch(const Batch& batch) const override {
    const Var& counts = batch.inputs[0];
    return apply_transformed(batching(batch), batch.size == 0 ? sum(counts) : amax(counts),
                             part(batch.inputs, 1));
  }

 private:
  Vars apply_transformed(const Transform& transform, const Var& count, VarSpan arguments) const override {
    const auto family = [apply = transform.apply, inner = family_](int64_t steps, VarSpan all) {
      return apply([&](VarSpan own) { return inner(steps, own); }, all);
    };
    return apply_all<Counted>(Vars{count} + part(arguments, 0), family, transform.results);
  }

  Family family_;
};

}  // namespace

Vars branch(const Var& predicate, std::shared_ptr<const Body> if_true, std::shared_ptr<const Body> if_false,
            VarSpan arguments) {
  if (if_true->graph.outputs.empty()) return {};
  return apply_all<Cond>(Vars{predicate} + part(arguments, 0), std::move(if_true), std::move(if_false));
}

Vars counted_gradients(const Var& count, Family family, VarSpan arguments, const Mask& wanted,
                       VarSpan seeds) {
  return Op::make<Counted>(std::move(family), Layouts())->gradients(count, arguments, wanted, seeds);
}

}  // namespace tg::control
