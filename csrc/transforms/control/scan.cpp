// The loop of a known length.
#include <cmath>

#include "autograd/basic_ops.h"
#include "core/blocking.h"
#include "kernels/copy.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/shape/joining.h"
#include "ops/shape/views.h"
#include "transforms/control/loop.h"
#include "transforms/control/tracer.h"

namespace tg::control {
namespace {

// The body of a scan's gradient, which goes through the steps the other way and runs the forward body again.
//
//   fixed:      the fixed inputs
//   carries:    the seeds of the carries that matter, then the running sums of the fixed inputs' gradients
//   sequences:  the carries that each step got, the sequences, and the seeds of the stacked results
//   stacked:    the sequences' gradients
//
// `is_seeded` is for the outputs. In the result, `inputs` says which inputs get a gradient from a step.
Derived gradient_body(const Loop& loop, const Mask& wanted, const Mask& is_seeded) {
  const Layouts inputs = inputs_of(loop.graph());
  const Layouts outputs = outputs_of(loop.graph());
  const int first_sequence = loop.fixed + loop.carried;
  const Mask has_seed = part(is_seeded, 0, loop.carried);
  const Mask has_sum = part(wanted, 0, loop.fixed);
  Layouts sums;
  for (const Tensor& like : picked(inputs, has_sum))
    sums.push_back(layout(like.shape(), at_least_float32(like.dtype())));
  const int carried = count_of(has_seed) + sums.size();
  Derived made{.outputs = is_seeded};
  const auto step = [&](VarSpan all) {
    const VarSpan sequences = all.from(loop.fixed + carried);
    const int own = inputs.size() - loop.fixed;
    const Vars seeds =
        spread(all.from(loop.fixed), has_seed) + spread(sequences.from(own), part(is_seeded, loop.carried));
    const Vars found = pulled_back(std::cref(loop.graph()),
                                   part(all, 0, loop.fixed) + part(sequences, 0, own), wanted, seeds);
    made.inputs = defined(found);
    Vars results;
    for (int i = 0; i < loop.carried; ++i) {
      if (has_seed[i]) results.push_back(or_zeros(found[loop.fixed + i], outputs[i]));
    }
    for (const Var& term : picked(found, has_sum))
      results.push_back(add_optional(all[loop.fixed + results.size()], term));
    for (int i = first_sequence; i < inputs.size(); ++i) {
      if (found[i]) results.push_back(or_zeros(found[i], inputs[i]));
    }
    return results;
  };
  Graph graph = graph_of(step, part(inputs, 0, loop.fixed) + picked(outputs, has_seed) + sums +
                                   part(inputs, loop.fixed) +
                                   picked(part(outputs, loop.carried), part(is_seeded, loop.carried)));
  graph.prune();
  graph.is_derivative = true;
  made.body = body_of(std::move(graph));
  return made;
}

// A carry gets a seed only if a seeded result depends on it, so that one that is beside the point costs
// nothing, and cannot turn a zero seed into NaN.
Derived settled_gradient_body(const Loop& loop, Mask wanted, Mask is_seeded) {
  for (int i = loop.fixed; i < loop.fixed + loop.carried; ++i)
    wanted[i] = is_inexact(loop.graph().input(i).dtype());
  return loop.body->derived("loop vjp", wanted + is_seeded, [&] {
    for (;;) {
      Derived made = gradient_body(loop, wanted, is_seeded);
      for (int i = 0; i < loop.carried; ++i) is_seeded[i] |= made.inputs[loop.fixed + i];
      if (is_seeded == made.outputs) return made;
    }
  });
}

class Scan final : public Op {
 public:
  // With `keeps_carries`, the last stacked results are the carries that each step got, which backward needs.
  Scan(Loop loop, int64_t length, bool is_reversed, bool keeps_carries)
      : Op("scan"),
        loop_(std::move(loop)),
        length_(length),
        is_reversed_(is_reversed),
        keeps_carries_(keeps_carries) {}

  Specs infer(const Operands&) const override {
    Specs specs;
    for (const Tensor& like : outputs_of(loop_.graph()))
      specs.push_back(
          {specs.size() < loop_.carried ? like.shape() : Shape{length_} + like.shape(), like.dtype()});
    return specs;
  }

  void run(const Operands& in, const Operands& out) const override {
    Carrier carrier(loop_, in);
    const int first_sequence = loop_.fixed + loop_.carried;
    Layouts sequences;
    for (int i = first_sequence; i < in.size(); ++i)
      sequences.push_back(kernels::contiguous(in[i], loop_.graph().input(i).dtype()));
    const LongWork long_work;
    const auto slice = [](const Tensor& all, const Tensor& one, int64_t at) {
      return all.bytes() + at * one.numel() * item_size(one.dtype());
    };
    for (int64_t step = 0; step < length_; ++step) {
      const int64_t at = is_reversed_ ? length_ - 1 - step : step;
      for (int i = first_sequence; i < in.size(); ++i)
        carrier.runner().set_input(i, slice(sequences[i - first_sequence], loop_.graph().input(i), at));
      for (int i = loop_.carried; i < out.size(); ++i)
        carrier.runner().set_output(i, slice(out[i], loop_.graph().output(i), at));
      carrier.step();
    }
    carrier.finish(out);
  }
  bool can_fail(const Operands&) const override { return true; }

  bool has_rule(Mode mode) const override { return mode == Mode::Forward || keeps_carries_; }
  Vars composite(VarSpan inputs) const override {
    const Derived keeping = loop_.body->derived("keeping", {}, [&] {
      Graph graph = loop_.graph();
      graph.outputs = graph.outputs + part(graph.inputs, loop_.fixed, loop_.carried);
      return Derived{body_of(std::move(graph))};
    });
    const Loop loop{keeping.body, loop_.fixed, loop_.carried};
    return part(apply_all<Scan>(inputs, loop, length_, is_reversed_, true), 0, loop_.graph().outputs.size());
  }

  Reads reads(uint32_t) const override {
    const auto from = [](int first) { return kAll << std::min(first, 31); };
    return {~from(loop_.fixed) | from(loop_.fixed + loop_.carried),
            loop_.carried > 0 ? from(first_kept()) : 0};
  }

  Vars vjp(VarSpan seeds, const Saved& saved) const override {
    const int first_sequence = loop_.fixed + loop_.carried;
    const Mask wanted = needs_of(saved);
    const Derived made = settled_gradient_body(loop_, wanted, defined(seeds));
    const Mask has_seed = part(made.outputs, 0, loop_.carried);
    const Mask has_sum = part(wanted, 0, loop_.fixed);
    const Loop backward{made.body, loop_.fixed, count_of(has_seed) + count_of(has_sum)};
    const Vars first_seeds = picked(seeds, has_seed) + Vars(count_of(has_sum));
    Vars inputs = part(saved.inputs(), 0, loop_.fixed);
    for (const Var& seed : first_seeds)
      inputs.push_back(or_zeros(seed, backward.graph().input(inputs.size())));
    inputs = inputs + part(saved.outputs(), first_kept()) + part(saved.inputs(), first_sequence) +
             picked(seeds.from(loop_.carried), part(made.outputs, loop_.carried));
    const Vars found = scan(backward, length_, !is_reversed_, inputs);
    Vars sums = spread(part(found, count_of(has_seed)), has_sum);
    for (int i = 0; i < loop_.fixed; ++i) {
      if (!made.inputs[i]) sums[i] = {};
    }
    return sums + spread(found, has_seed) +
           spread(part(found, backward.carried), part(made.inputs, first_sequence));
  }

  Vars jvp(VarSpan tangents, const Saved& saved) const override {
    return loop_tangents(loop_, saved.inputs(), tangents, [&](const Loop& loop, VarSpan inputs) {
      return scan(loop, length_, is_reversed_, inputs);
    });
  }

  Vars batch(const Batch& batch) const override {
    return loop_batch(loop_, batched_loop(loop_, part(batch.is_batched, 0), batch.size), batch,
                      [&](const Loop& loop, VarSpan inputs) {
                        return apply_all<Scan>(inputs, loop, length_, is_reversed_, keeps_carries_);
                      });
  }

 private:
  int first_kept() const { return loop_.graph().outputs.size() - loop_.carried; }

  Loop loop_;
  int64_t length_;
  bool is_reversed_, keeps_carries_;
};

}  // namespace

Vars scan(const Loop& loop, int64_t length, bool is_reversed, VarSpan inputs) {
  if (loop.graph().outputs.empty()) return {};
  return apply_all<Scan>(inputs, loop, length, is_reversed, false);
}

// A scan over blocks, whose body is a scan, and after it a plain scan over the steps that are left.
Vars scan_in_blocks(const Loop& loop, int64_t length, bool is_reversed, VarSpan inputs) {
  const auto block = std::max<int64_t>(std::llround(std::sqrt(length)), 1);
  const int64_t blocks = length / block;
  const int64_t rest = length % block;
  const int first_sequence = loop.fixed + loop.carried;
  const Mask is_sequence = Mask(first_sequence, false) + Mask(loop.sequences(), true);
  const Loop outer{body_of(graph_of([&](VarSpan own) { return scan(loop, block, is_reversed, own); },
                                    batched_layouts(inputs_of(loop.graph()), is_sequence, block))),
                   loop.fixed, loop.carried};
  Vars in_blocks = part(inputs, 0, first_sequence);
  Vars left;
  for (const Var& sequence : inputs.from(first_sequence)) {
    in_blocks.push_back(reshape(narrow(sequence, 0, is_reversed ? rest : 0, length - rest),
                                Shape{blocks, block} + sequence.shape().last(sequence.rank() - 1)));
    left.push_back(narrow(sequence, 0, is_reversed ? 0 : length - rest, rest));
  }
  const Vars most = scan(outer, blocks, is_reversed, in_blocks);
  Vars results =
      scan(loop, rest, is_reversed, part(inputs, 0, loop.fixed) + part(most, 0, loop.carried) + left);
  for (int i = loop.carried; i < results.size(); ++i) {
    const Var earlier = flatten(most[i], 0, 1);
    results[i] = is_reversed ? cat({results[i], earlier}, 0) : cat({earlier, results[i]}, 0);
  }
  return results;
}

}  // namespace tg::control
