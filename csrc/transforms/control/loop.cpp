#include "transforms/control/loop.h"

#include "autograd/basic_ops.h"
#include "kernels/copy.h"
#include "ops/shape/views.h"
#include "transforms/control/tracer.h"

namespace tg::control {
namespace {

// What reaches a carry in one step is there from the start of the next. So `make` is tried with more and more
// carries among the masked inputs, until its masked outputs add none.
Derived until_settled(const Loop& loop, Mask inputs, FunctionRef<Derived(const Mask&)> make) {
  for (;;) {
    Derived made = make(inputs);
    made.inputs = inputs;
    for (int i = 0; i < loop.carried; ++i) inputs[loop.fixed + i] |= made.outputs[i];
    if (inputs == made.inputs) return made;
  }
}

// Puts the tangents of each group of inputs before it: fixed ones, carries, sequences.
template <class List>
List interleaved(const Loop& loop, const List& inputs, const List& tangents, const Mask& has_tangent) {
  List all;
  int first = 0;
  for (const int count : {loop.fixed, loop.carried, loop.sequences()}) {
    all = all + picked(part(tangents, first, count), part(has_tangent, first, count)) +
          part(inputs, first, count);
    first += count;
  }
  return all;
}

// Its outputs are the carries' tangents, the carries, and the tangents of the stacked results.
Derived tangent_body(const Loop& loop, const Mask& has_tangent) {
  Derived made;
  const auto step = [&](VarSpan all) {
    Vars inputs;
    Vars tangents;
    for (const int count : {loop.fixed, loop.carried, loop.sequences()}) {
      const Mask mask = part(has_tangent, inputs.size(), count);
      tangents = tangents + spread(all, mask);
      inputs = inputs + part(all, count_of(mask), count);
      all = all.from(count_of(mask) + count);
    }
    const auto [results, found] = pushed_forward(std::cref(loop.graph()), inputs, tangents);
    made.outputs = defined(found);
    Vars outputs;
    for (int i = 0; i < loop.carried; ++i) {
      if (has_tangent[loop.fixed + i]) outputs.push_back(or_zeros(found[i], loop.graph().output(i)));
    }
    return outputs + part(results, 0, loop.carried) +
           picked(part(found, loop.carried), part(made.outputs, loop.carried));
  };
  const Layouts layouts = inputs_of(loop.graph());
  Graph graph = graph_of(step, interleaved(loop, layouts, contiguous_layouts(layouts), has_tangent));
  graph.prune();
  graph.is_derivative = true;
  made.body = body_of(std::move(graph));
  return made;
}

}  // namespace

Vars loop_tangents(const Loop& loop, VarSpan inputs, VarSpan tangents, LoopOp op) {
  const Derived made = loop.body->derived("loop jvp", defined(tangents), [&] {
    return until_settled(loop, defined(tangents), [&](const Mask& mask) { return tangent_body(loop, mask); });
  });
  const Mask of_carries = part(made.inputs, loop.fixed, loop.carried);
  Vars given = part(tangents, 0);
  for (int i = loop.fixed; i < loop.fixed + loop.carried; ++i) {
    if (made.inputs[i]) given[i] = or_zeros(given[i], loop.graph().input(i));
  }
  const Loop wider{made.body, loop.fixed + count_of(part(made.inputs, 0, loop.fixed)),
                   loop.carried + count_of(of_carries)};
  const Vars results = op(wider, interleaved(loop, part(inputs, 0), given, made.inputs));
  return spread(results, of_carries) + spread(part(results, wider.carried), part(made.outputs, loop.carried));
}

Derived batched_loop(const Loop& loop, const Mask& is_batched, int64_t size) {
  const auto make = [&](const Mask& mask) {
    Derived made;
    const auto step = [&](VarSpan inputs) {
      const Mask must = part(mask, loop.fixed, loop.carried) + Mask(loop.stacked(), false);
      Mapped found = mapped(std::cref(loop.graph()), inputs, mask, size, must);
      made.outputs = found.is_batched;
      return std::move(found.results);
    };
    Graph graph = graph_of(step, batched_layouts(inputs_of(loop.graph()), mask, size));
    graph.is_derivative = loop.graph().is_derivative;
    made.body = body_of(std::move(graph));
    return made;
  };
  return loop.body->derived(concat("loop batch ", size), is_batched,
                            [&] { return until_settled(loop, is_batched, make); });
}

// In sequences and stacked results the steps come first, and the batch second.
Vars loop_batch(const Loop& loop, const Derived& batched, const Batch& batch, LoopOp op) {
  Vars inputs = batch.inputs;
  for (int i = 0; i < inputs.size(); ++i) {
    if (!batched.inputs[i]) continue;
    inputs[i] = i < loop.fixed + loop.carried ? batch.expanded(i) : movedim(inputs[i], {0}, {1});
  }
  Vars results = op({batched.body, loop.fixed, loop.carried}, inputs);
  for (int i = 0; i < results.size(); ++i) {
    if (i >= batched.outputs.size() || !batched.outputs[i]) {
      results[i] = contiguous(expand(results[i], Shape{batch.size} + results[i].shape()));
    } else if (i >= loop.carried) {
      results[i] = movedim(results[i], {1}, {0});
    }
  }
  return results;
}

Carrier::Carrier(const Loop& loop, const Operands& in) : runner_(*loop.body), fixed_(loop.fixed) {
  for (int i = 0; i < fixed_; ++i) runner_.set_input(i, in[i]);
  for (int i = fixed_; i < fixed_ + loop.carried; ++i) {
    const Tensor& like = loop.graph().input(i);
    for (std::vector<Tensor>& set : sets_) set.push_back(Tensor::empty(like.shape(), like.dtype()));
    kernels::copy(in[i], sets_[0].back());
  }
}

void Carrier::step() {
  for (int i = 0; i < std::ssize(sets_[0]); ++i) {
    runner_.set_input(fixed_ + i, carry(i).bytes());
    runner_.set_output(i, sets_[1 - turn_][i].bytes());
  }
  runner_.run();
  turn_ = 1 - turn_;
}

void Carrier::finish(const Operands& out) const {
  for (int i = 0; i < std::ssize(sets_[0]); ++i) kernels::copy(carry(i), out[i]);
}

}  // namespace tg::control
