#include "autograd/apply.h"

#include "autograd/dual.h"
#include "autograd/families.h"
#include "autograd/level.h"
#include "autograd/node.h"
#include "autograd/observer.h"
#include "autograd/witness.h"
#include "autograd/write.h"
#include "core/blocking.h"

namespace tg {
namespace {

// Elements in all operands together, from which other Python threads get to run meanwhile.
constexpr int64_t kLongWork = 1 << 16;

const Tensor undefined_tensor;  // NOLINT(clang-diagnostic-exit-time-destructors): it holds nothing

Operands values_of(VarSpan vars) {
  Operands values;
  for (const Var& var : vars) values.add(var ? var.state().value : undefined_tensor);
  return values;
}

// Another thread may rebind a Var once the host's lock is gone, so the op works on copies of the Tensors.
[[gnu::noinline]] void run_long(const Op& op, const Operands& in, const Operands& out) {
  std::vector<Tensor> copies;
  copies.reserve(in.size() + out.size());
  Operands in_copies;
  Operands out_copies;
  for (int i = 0; i < in.size(); ++i) in_copies.add(copies.emplace_back(in[i]));
  for (int i = 0; i < out.size(); ++i) out_copies.add(copies.emplace_back(out[i]));
  const LongWork long_work;
  op.run(in_copies, out_copies);
}

void run_kernel(const Op& op, const Operands& in, const Operands& out) {
  int64_t elements = 0;
  for (int i = 0; i < in.size(); ++i) elements += std::min(in[i].numel(), kLongWork);
  for (int i = 0; i < out.size(); ++i) elements += std::min(out[i].numel(), kLongWork);
  elements < kLongWork ? op.run(in, out) : run_long(op, in, out);
}

void run(const Op& op, const Operands& in, const Operands& out, bool are_new) {
  if (Witness* recording = witness()) [[unlikely]]
    return recording->run(op, in, out, are_new, [&] { run_kernel(op, in, out); });
  run_kernel(op, in, out);
}

Var allocate_output(const Spec& spec) {
  if (!spec.is_wanted) return {};
  Var output(spec.strides.empty() ? Tensor::empty(spec.shape, spec.dtype)
                                  : Tensor::empty(spec.shape, spec.strides, spec.dtype));
  if (spec.is_number) output.state().value.mark_as_number();
  return output;
}

void compute(const Op& op, VarSpan inputs, Vars& outputs) {
  const Operands in = values_of(inputs);
  if (op.kind() == Op::Kind::View) {
    outputs.emplace_back(static_cast<const View&>(op).view(in[0]));
    return;
  }
  const Specs specs = op.infer(in);
  if (op.kind() == Op::Kind::Write) {
    check_writable(op.name(), in[0]);
    in[0].storage().note_write(op.name());
    outputs.emplace_back(in[0]);
  } else {
    for (const Spec& spec : specs)
      outputs.emplace_back(spec.shared_input < 0 ? allocate_output(spec) : Var(in[spec.shared_input]));
  }
  run(op, in, values_of(outputs), op.kind() == Op::Kind::Compute);
}

[[gnu::noinline]] Vars apply_at_level(Level& level, const Op& op, VarSpan inputs) {
  if (level.is_open()) return level.intercept(op, inputs);
  level.check_escape();
  return apply_all(op, level.unwrap(inputs));
}

}  // namespace

Vars apply_all(const Op& op, VarSpan inputs) {
  Level* top = nullptr;
  bool has_edge = false;
  bool has_tangent = false;
  for (const Var& input : inputs) {
    if (!input) continue;
    const VarState& state = input.current();
    if (state.level && (!top || state.level->number() > top->number())) top = state.level.get();
    has_edge |= static_cast<bool>(state.edge);
    has_tangent |= state.has_tangent();
  }
  const bool records = has_edge && is_recording();

  Vars outputs;
  if (top) {
    outputs = apply_at_level(*top, op, inputs);
  } else if ((records && !op.has_rule(Mode::Reverse)) || (has_tangent && !op.has_rule(Mode::Forward))) {
    outputs = op.composite(inputs);
  } else {
    tell_observers([&](Observer& observer) { observer.before_op(inputs); });
    compute(op, inputs, outputs);
    tell_observers([&](Observer& observer) { observer.after_op(op, inputs, outputs); });
    const std::shared_ptr<Node> node = records ? Node::record(op, inputs, outputs, nullptr) : nullptr;
    if (has_tangent) attach_dual_tangents(op, inputs, outputs);
    if (node) node->save(inputs, outputs);
  }
  if (op.kind() == Op::Kind::View && (!top || top->is_open())) link_view(outputs[0], inputs[0]);
  return outputs;
}

Var apply(const Op& op, VarSpan inputs) { return std::move(apply_all(op, inputs)[0]); }

void apply_into(const char* writer, const Op& op, VarSpan inputs, VarSpan targets) {
  // A recording must see each Var before its version moves.
  for (const VarSpan vars : {inputs, targets}) {
    for (int i = 0; may_be_witnessed() && i < vars.size(); ++i) {
      if (vars[i]) vars[i].current();
    }
  }
  const Operands out = values_of(targets);
  for (int i = 0; i < out.size(); ++i) {
    if (out[i]) check_writable(writer, out[i]);
  }
  for (int i = 0; i < out.size(); ++i) {
    if (out[i]) out[i].storage().note_write(writer);
  }
  tell_observers([&](Observer& observer) { observer.before_op(inputs); });
  run(op, values_of(inputs), out, false);
  tell_observers([&](Observer& observer) { observer.after_op(op, inputs, targets); });
}

void check_writable(const char* writer, const Tensor& target) {
  if (!target.storage().is_writable()) fail(writer, ": cannot write to a read-only array; clone() it first");
  if (target.overlaps_itself()) {
    fail(writer, ": positions of shape ", target.shape(), " with strides ", target.strides(),
         " share memory; clone() it first");
  }
}

bool is_tracked(const Var& var) {
  if (!var) return false;
  const VarState& state = var.current();
  return state.level || state.has_tangent() || (state.edge && is_recording());
}

}  // namespace tg
