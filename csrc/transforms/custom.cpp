#include "transforms/custom.h"

#include "autograd/apply.h"
#include "autograd/basic_ops.h"
#include "autograd/tape.h"
#include "transforms/levels.h"

namespace tg {
namespace {

// A custom op on whole batches, as the levels below a vmap see it.
class BatchedCustomOp final : public CustomOp {
 public:
  BatchedCustomOp(const CustomOp& op, const Batch& batch)
      : CustomOp(op.name(), op.argument_count(), op.differentiable_outputs(), op.reads(kAll)),
        op_(Ref<const CustomOp>::share(op)),
        size_(batch.size),
        is_batched_(batch.is_batched) {}

  // The gradient of an argument that was not batched comes back with a batch, which the engine sums.
  Vars vjp(VarSpan seeds, const Saved& saved) const override {
    return per_sample(saved, [&](VmapLevel& level, const Saved& sample) {
      Vars gradients = op_->vjp(wrapped(level, seeds, false), sample);
      for (int i = 0; i < gradients.size(); ++i) {
        if (gradients[i]) gradients[i] = sum_to(gradients[i], sample.shape(i));
      }
      return gradients;
    });
  }

  Vars jvp(VarSpan tangents, const Saved& saved) const override {
    return per_sample(saved, [&](VmapLevel& level, const Saved& sample) {
      Vars results = op_->jvp(wrapped(level, tangents, true), sample);
      for (int i = 0; i < results.size(); ++i) {
        if (results[i]) results[i] = broadcast_to(results[i], sample.output(i).shape());
      }
      return results;
    });
  }

 private:
  bool has_batch(int input) const { return input >= argument_count() || is_batched_[input]; }

  Vars wrapped(VmapLevel& level, VarSpan vars, bool are_inputs) const {
    Vars samples;
    for (int i = 0; i < vars.size(); ++i)
      samples.push_back(vars[i] && (!are_inputs || has_batch(i)) ? level.batch(vars[i], 0) : vars[i]);
    return samples;
  }

  template <class Rule>
  Vars per_sample(const Saved& saved, const Rule& rule) const {
    std::vector<Port> ports;
    SmallVector<bool, 8> needs;
    for (int i = 0; i < saved.input_count(); ++i) {
      ports.push_back(
          {{}, saved.shape(i).last(saved.shape(i).size() - (has_batch(i) ? 1 : 0)), saved.dtype(i)});
      needs.push_back(saved.needs(i));
    }
    const auto level = std::make_shared<VmapLevel>(size_, Randomness::Error);
    const OpenScope scope(*level);
    const Vars inputs = wrapped(*level, saved.inputs(), true);
    const Vars outputs = wrapped(*level, saved.outputs(), false);
    Vars results = rule(*level, Saved(inputs, outputs, {needs.begin(), needs.end()}, ports.data()));
    for (Var& result : results) {
      if (result) result = level->unbatch(result, 0);
    }
    return results;
  }

  Ref<const CustomOp> op_;
  int64_t size_;
  SmallVector<bool, 8> is_batched_;
};

}  // namespace

Specs CustomOp::infer(const Operands& in) const {
  Specs specs;
  for (int i = arguments_; i < in.size(); ++i) specs.push_back({.shared_input = i});
  return specs;
}

Vars CustomOp::batch(const Batch& batch) const {
  Vars inputs = batch.inputs;
  for (int i = arguments_; i < inputs.size(); ++i) {
    if (!batch.is_batched[i]) inputs[i] = contiguous(batch.expanded(i));
  }
  return apply_all<BatchedCustomOp>(inputs, *this, batch);
}

}  // namespace tg
