#include "autograd/apply.h"

#include "autograd/basic_ops.h"
#include "autograd/dual.h"
#include "autograd/families.h"
#include "autograd/level.h"
#include "autograd/node.h"
#include "autograd/observer.h"
#include "autograd/witness.h"
#include "autograd/write.h"
#include "core/blocking.h"
#include "core/writes/write_log.h"
#include "kernels/copy.h"

namespace tg {
namespace {

// Elements in all operands together, from which other Python threads get to run meanwhile.
constexpr int64_t kLongWork = 1 << 16;

const Tensor undefined_tensor;  // NOLINT(clang-diagnostic-exit-time-destructors): it holds nothing

[[gnu::always_inline]] inline Operands values_of(VarSpan vars) {
  Operands values;
  for (const Var& var : vars) values.add(var ? var.state().value : undefined_tensor);
  return values;
}

class Rearrangement final : public Constant {
 public:
  Rearrangement() : Constant("contiguous") {}
  Specs infer(const Operands& in) const override { return {{in[0].shape(), in[0].dtype()}}; }
  void run(const Operands& in, const Operands& out) const override { kernels::copy(in[0], out[0]); }
  bool is_copy() const override { return true; }
};
const Rearrangement rearrangement;

// Another thread may rebind a Var once the host's lock is gone, so the op works on copies of the Tensors.
[[gnu::noinline]] void run_long(const Op& op, const Operands& in, const Operands& out, bool are_new) {
  // A write to a provisional value would be lost if another thread moved it meanwhile, so both keep the lock.
  if (&op == &rearrangement || (!are_new && out[0].is_provisional())) return op.run(in, out);
  std::vector<Tensor> copies;
  copies.reserve(in.size() + out.size());
  Operands in_copies;
  Operands out_copies;
  for (int i = 0; i < in.size(); ++i) in_copies.add(copies.emplace_back(in[i]));
  for (int i = 0; i < out.size(); ++i) out_copies.add(copies.emplace_back(out[i]));
  const LongWork long_work;
  op.run(in_copies, out_copies);
}

[[gnu::always_inline]] inline void run_kernel(const Op& op, const Operands& in, const Operands& out,
                                              bool are_new) {
  const Device device = kernels::device_of(out);
  // The GPU's kernels are only queued, and a meta tensor has nothing to compute.
  if (device != Device::Cpu) return device == Device::Cuda ? op.run(in, out) : void();
  int64_t elements = 0;
  for (int i = 0; i < in.size(); ++i) elements += std::min(in[i].numel(), kLongWork);
  for (int i = 0; i < out.size(); ++i) elements += std::min(out[i].numel(), kLongWork);
  elements < kLongWork ? op.run(in, out) : run_long(op, in, out, are_new);
}

void run(const Op& op, const Operands& in, const Operands& out, bool are_new) {
  if (Witness* recording = witness()) [[unlikely]]
    return recording->run(op, in, out, are_new, [&] { run_kernel(op, in, out, are_new); });
  run_kernel(op, in, out, are_new);
}

[[noreturn]] void fail_for_storage_dtype(const char* op, DType dtype) {
  fail<ErrorKind::NotImplemented>(op, ": is not defined for ", dtype, ", which is for storage only; work in ",
                                  traits_of(dtype).holder, " and convert with to()");
}

// The dtype of the first input that is for storage only, and that the op would compute with.
std::optional<DType> unusable_dtype(const Op& op, VarSpan inputs) {
  for (int i = 0; i < inputs.size(); ++i) {
    if (inputs[i] && is_storage_only(inputs[i].state().value.dtype()) && !op.only_moves(i))
      return inputs[i].state().value.dtype();
  }
  return std::nullopt;
}

Var allocate_output(const Op& op, const Spec& spec, Device of_inputs) {
  if (!spec.is_wanted) return {};
  if (is_storage_only(spec.dtype) && !op.only_moves(0)) fail_for_storage_dtype(op.name(), spec.dtype);
  const Device device = spec.device.value_or(of_inputs);
  Var output(spec.strides.empty() ? Tensor::empty(spec.shape, spec.dtype, device)
                                  : Tensor::empty(spec.shape, spec.strides, spec.dtype, device));
  if (spec.is_number) output.state().value.mark_as_number();
  if (spec.is_provisional) output.state().value.mark_as_provisional();
  return output;
}

void compute(const Op& op, VarSpan inputs, Device device, Vars& outputs) {
  const Operands in = values_of(inputs);
  if (op.kind() == Op::Kind::View) {
    outputs.emplace_back(static_cast<const View&>(op).view(inputs[0].value()));
    return;
  }
  const Specs specs = op.infer(in);
  if (op.kind() == Op::Kind::Write) {
    check_writable(op.name(), in[0]);
    tell_observers([&](Observer& observer) { observer.before_write(inputs[0]); });
    in[0].storage().note_write(op.name());
    outputs.emplace_back(in[0]);
  } else {
    for (const Spec& spec : specs) {
      if (spec.shared_input < 0) {
        outputs.push_back(allocate_output(op, spec, device));
      } else {
        outputs.emplace_back(spec.is_provisional ? in[spec.shared_input] : inputs[spec.shared_input].value());
      }
    }
  }
  run(op, in, values_of(outputs), op.kind() == Op::Kind::Compute);
}

[[gnu::noinline]] Vars apply_at_level(Level& level, const Op& op, VarSpan inputs) {
  if (level.is_open()) return level.intercept(op, inputs);
  level.check_escape();
  return apply_all(op, level.unwrap(inputs));
}

// The inputs as the op can take them on this device, or nothing if they will do as they are.
[[gnu::noinline]] Vars brought_to(Device device, const char* name, const Op& op, VarSpan inputs) {
  Vars brought;
  for (int i = 0; i < inputs.size(); ++i) {
    if (!inputs[i] || inputs[i].state().value.device() == device || op.is_copy() ||
        op.kind() == Op::Kind::Write)
      continue;
    const Tensor& input = inputs[i].state().value;
    if (input.device() == Device::Cpu && op.reads_on_host(i, input)) continue;
    if (input.device() != Device::Cpu || input.rank() > 0) {
      fail(name, ": expected all tensors to be on the same device, but one of shape ", input.shape(),
           " is on ", input.device(), " and another on ", device, "; move one with .to(device)");
    }
    if (brought.empty()) brought = Vars(inputs.begin(), inputs.end());
    brought[i] = to_device(inputs[i], device);
  }
  return brought;
}

}  // namespace

// The Var stays the same value in the same graph, so only a recording is told.
void give_expected_layout(VarState& state) {
  const Tensor old = state.value;
  Tensor moved = Tensor::empty(old.shape(), old.dtype(), old.device());
  run(rearrangement, {&old}, {&moved}, true);
  moved.storage().take_version_of(old.storage());
  state.value = std::move(moved);
}

Vars Op::on_storage_dtypes(VarSpan inputs) const {
  fail_for_storage_dtype(name(), unusable_dtype(*this, inputs).value_or(inputs[0].dtype()));
}

Vars apply_all(const Op& op, VarSpan inputs) {
  Level* top = nullptr;
  bool has_edge = false;
  bool has_tangent = false;
  bool has_storage_dtype = false;
  Device device = Device::Cpu;
  for (const Var& input : inputs) {
    if (!input) continue;
    const VarState& state = input.current();
    if (state.level && (!top || state.level->number() > top->number())) top = state.level.get();
    has_edge |= static_cast<bool>(state.edge);
    has_tangent |= state.has_tangent();
    has_storage_dtype |= is_storage_only(state.value.dtype());
    device = std::max(device, state.value.device());
  }
  if (has_storage_dtype && unusable_dtype(op, inputs)) [[unlikely]]
    return op.on_storage_dtypes(inputs);
  const bool records = has_edge && is_recording();
  if (device != Device::Cpu) {
    if (const Vars brought = brought_to(device, op.name(), op, inputs); !brought.empty())
      return apply_all(op, brought);
  }

  if (Level* tracer = open_tracer(); tracer && (!top || top->number() < tracer->number())) [[unlikely]] {
    if (std::ranges::any_of(inputs, [&](const Var& input) { return tracer->takes(input); })) top = tracer;
  }

  Vars outputs;
  if (top) {
    outputs = apply_at_level(*top, op, inputs);
  } else if ((records && !op.has_rule(Mode::Reverse)) || (has_tangent && !op.has_rule(Mode::Forward)) ||
             (device == Device::Cuda && !op.has_gpu_kernel(values_of(inputs)))) {
    outputs = op.composite(inputs);
  } else {
    tell_observers([&](Observer& observer) { observer.before_op(inputs); });
    compute(op, inputs, device, outputs);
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
  for (const VarSpan vars : {inputs, targets}) {
    if (const std::optional<DType> dtype = unusable_dtype(op, vars)) fail_for_storage_dtype(writer, *dtype);
  }
  const Operands in = values_of(inputs);
  const Operands out = values_of(targets);
  if (const Device device = std::max(kernels::device_of(in), kernels::device_of(out));
      device != Device::Cpu) {
    if (!op.is_copy() && kernels::device_of(out) != device)
      fail(writer, ": expected all tensors to be on the same device, but cannot write a result on ", device,
           " in place into a tensor on ", kernels::device_of(out));
    if (const Vars brought = brought_to(device, writer, op, inputs); !brought.empty())
      return apply_into(writer, op, brought, targets);
  }
  for (int i = 0; i < out.size(); ++i) {
    if (out[i]) check_writable(writer, out[i]);
  }
  for (int i = 0; i < out.size(); ++i) {
    if (!out[i]) continue;
    tell_observers([&](Observer& observer) { observer.before_write(targets[i]); });
    out[i].storage().note_write(writer);
    if (WriteLog* log = out[i].storage().write_log()) log->add(out[i]);
  }
  tell_observers([&](Observer& observer) { observer.before_op(inputs); });
  run(op, in, out, false);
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
  return state.level || state.has_tangent() || (state.edge && is_recording()) ||
         (open_tracer() && open_tracer()->takes(var));
}

}  // namespace tg
