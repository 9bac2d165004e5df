#include "transforms/replay/boundary.h"

#include "autograd/node.h"
#include "autograd/precision.h"
#include "autograd/tape.h"
#include "kernels/expression.h"
#include "kernels/matmul.h"

namespace tg::replay {
namespace {

constexpr const char* kSharing = "its tensors share memory in another way";

// Pinned roots are distinct from each other already.
bool are_distinct(const std::vector<Root>& roots, const CachedVector<Var>& vars) {
  CachedVector<uint64_t> ids;
  for (size_t i = 0; i < roots.size(); ++i) {
    if (!roots[i].is_pinned) ids.push_back(vars[i].id());
  }
  std::ranges::sort(ids);
  for (size_t i = 0; i < roots.size(); ++i) {
    if (roots[i].is_pinned && std::ranges::binary_search(ids, vars[i].id())) return false;
  }
  return std::ranges::adjacent_find(ids) == ids.end();
}

intptr_t address(const void* pointer) { return reinterpret_cast<intptr_t>(pointer); }

}  // namespace

Traits::Flags Traits::Flags::of(const VarState& state) {
  Flags flags;
  if (state.edge) {
    flags.history = state.edge.target->is_leaf ? History::Leaf : History::Computed;
    flags.is_watched = state.edge.target->is_watched();
  }
  flags.is_transformed = state.level || state.has_tangent();
  flags.has_tracked_base = state.base && !state.base.state().is_plain();
  flags.is_cut = flags.has_tracked_base && state.is_cut;
  flags.is_provisional = state.value.is_provisional();
  flags.gradient_owner = state.gradient_owner ? state.gradient_owner.id() : 0;
  return flags;
}

Traits Traits::of(const Var& var) {
  const VarState& state = var.state();
  return {state.value.shape(), state.value.strides(), state.value.dtype(), state.value.device(),
          Flags::of(state)};
}

const char* Traits::mismatch(const Var& var) const {
  const VarState& state = var.current();
  if (state.value.shape() != shape) return "a tensor has another shape";
  if (state.value.dtype() != dtype) return "a tensor has another dtype";
  if (state.value.device() != device) return "a tensor is on another device";
  if (!state.value.has_strides(strides) || state.value.is_provisional() != flags.is_provisional)
    return "a tensor has another layout";
  return Flags::of(state) == flags ? nullptr : "a tensor's requires_grad, graph or hooks changed";
}

Boundary::Modes Boundary::Modes::now() {
  return {tg::is_recording(),
          tg::default_dtype(),
          {thread_precision.cpu.products(), thread_precision.gpu.products()},
          cpu::current_loops(),
          tg::default_device,
          kernels::allows_tf32_products,
          kernels::allows_tf32_convolutions,
          kernels::chosen_precision};
}

const char* Boundary::bind(const Trace& trace, VarSpan given, CachedVector<Var>& vars) {
  if (modes != Modes::now())
    return "the grad mode, autocast, the precision, or the default dtype or device changed";
  if (given.size() != std::ssize(arguments)) return "it got other arguments";
  vars.assign(roots.size(), {});
  const auto assign = [&](int root, const Var& var) {
    if (!vars[root]) vars[root] = var;
    return vars[root].is(var);
  };
  // A long step leaves none of them in the cache, and each lock would wait for its own.
  for (const char* state : states_) {
    for (int offset = -16; offset < static_cast<int>(sizeof(VarState)); offset += 64)
      __builtin_prefetch(state + offset, 0, 2);
  }
  states_.clear();
  for (size_t i = 0; i < roots.size(); ++i) {
    if (!roots[i].is_pinned) continue;
    if (!(vars[i] = Var::locked(roots[i].var))) return "a tensor that it uses was replaced";
    const VarState& state = vars[i].state();
    states_.push_back(reinterpret_cast<const char*>(&state));
    __builtin_prefetch(state.edge.target.get());
    __builtin_prefetch(&state.value.storage());
  }
  for (int i = 0; i < given.size(); ++i) {
    if (!assign(arguments[i], given[i].settled()))
      return "an argument was the same tensor as another, and is not now";
  }
  for (size_t i = 0; i < roots.size(); ++i) {
    const Root& root = roots[i];
    if (const char* difference = root.traits.mismatch(vars[i])) return difference;
    const VarState& state = vars[i].state();
    if (root.node != 0 && state.edge.target->stamp != root.node) return "a tensor is part of another graph";
    if (root.byte_offset && root.byte_offset != state.value.byte_offset())
      return "a tensor has another layout";
    if (root.gradient == Root::kAny) continue;
    const Var gradient = state.cell ? state.cell->get() : Var();
    if (root.gradient == Root::kNone ? static_cast<bool>(gradient)
                                     : !gradient || !assign(root.gradient, gradient))
      return "a .grad came or went";
  }
  return are_distinct(roots, vars) ? check_memory(trace, vars) : kSharing;
}

// Roots that overlapped must lie as they did. No others may overlap, unless both are only read.
const char* Boundary::check_memory(const Trace& trace, const CachedVector<Var>& vars) {
  if (spans_.empty()) list_spans(trace, vars);
  for (Span& span : spans_) {
    if (span.root < 0) continue;
    const Root& root = roots[span.root];
    const Tensor& value = vars[span.root].state().value;
    if (span.is_written && !value.storage().is_writable()) return "a tensor is read-only";
    span.first = address(value.bytes());
    if (span.first - address(vars[root.relative].state().value.bytes()) != root.shift) return kSharing;
  }
  // From one run to the next, few of them move.
  if (!std::ranges::is_sorted(spans_, {}, &Span::begin)) std::ranges::sort(spans_, {}, &Span::begin);
  for (auto span = spans_.begin(); span != spans_.end(); ++span) {
    for (auto later = span + 1; later != spans_.end() && later->begin() < span->end(); ++later) {
      if (later->family != span->family && (span->is_written || later->is_written)) return kSharing;
    }
  }
  return nullptr;
}

void Boundary::list_spans(const Trace& trace, const CachedVector<Var>& vars) {
  spans_.reserve(roots.size() + arrays.size());
  for (int i = 0; i < std::ssize(roots); ++i) {
    const Tensor& value = vars[i].state().value;
    const Buffer& buffer = trace.buffers[roots[i].buffer];
    if (value.numel() > 0) spans_.push_back({0, ByteRange::of(value), i, buffer.family, buffer.is_written});
  }
  for (const auto& [buffer, storage] : arrays)
    spans_.push_back({address(storage->data()), {0, storage->bytes()}, -1, buffer, false});
}

bool Boundary::is_obsolete() const {
  return std::ranges::any_of(roots, [](const Root& root) { return root.is_pinned && root.var.expired(); });
}

}  // namespace tg::replay
