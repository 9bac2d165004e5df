#include "transforms/replay_boundary.h"

#include "autograd/node.h"
#include "autograd/precision.h"
#include "autograd/tape.h"
#include "kernels/isa.h"

namespace tg::replay {
namespace {

constexpr const char* kSharing = "its tensors share memory in another way";

template <class T>
using List = std::vector<T, CachingAllocator<T>>;

bool are_distinct(const std::vector<Var>& vars) {
  List<uint64_t> ids;
  ids.reserve(vars.size());
  for (const Var& var : vars) ids.push_back(var.id());
  std::ranges::sort(ids);
  return std::ranges::adjacent_find(ids) == ids.end();
}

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
  flags.gradient_owner = state.gradient_owner ? state.gradient_owner.id() : 0;
  return flags;
}

Traits Traits::of(const Var& var) {
  const VarState& state = var.state();
  return {state.value.shape(), state.value.strides(), state.value.dtype(), Flags::of(state)};
}

const char* Traits::mismatch(const Var& var) const {
  const VarState& state = var.current();
  if (state.value.shape() != shape) return "a tensor has another shape";
  if (state.value.dtype() != dtype) return "a tensor has another dtype";
  if (!state.value.has_strides(strides)) return "a tensor has another layout";
  return Flags::of(state) == flags ? nullptr : "a tensor's requires_grad, graph or hooks changed";
}

Boundary::Modes Boundary::Modes::now() {
  return {tg::is_recording(), tg::default_dtype(),
          thread_precision.is_mixed ? std::optional(thread_precision.low) : std::nullopt,
          &kernels::simd_table()};
}

const char* Boundary::bind(const Trace& trace, VarSpan given, std::vector<Var>& vars) const {
  if (modes != Modes::now()) return "the grad mode, autocast or the default dtype changed";
  if (given.size() != std::ssize(arguments)) return "it got other arguments";
  vars.assign(roots.size(), {});
  const auto assign = [&](int root, const Var& var) {
    if (!vars[root]) vars[root] = var;
    return vars[root].is(var);
  };
  for (size_t i = 0; i < roots.size(); ++i) {
    if (roots[i].is_pinned && !(vars[i] = Var::locked(roots[i].var)))
      return "a tensor that it uses was replaced";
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
    if (root.gradient == Root::kAny) continue;
    const Var gradient = state.cell ? state.cell->get() : Var();
    if (root.gradient == Root::kNone ? static_cast<bool>(gradient)
                                     : !gradient || !assign(root.gradient, gradient))
      return "a .grad came or went";
  }
  return are_distinct(vars) ? check_memory(trace, vars) : kSharing;
}

// Roots that overlapped must lie as they did. No others may overlap, unless both are only read.
const char* Boundary::check_memory(const Trace& trace, const std::vector<Var>& vars) const {
  struct Span {
    ByteRange range;
    int family;
    bool is_written;
  };
  const auto address = [](const void* pointer) { return reinterpret_cast<intptr_t>(pointer); };
  List<Span> spans;
  spans.reserve(roots.size() + arrays.size());
  for (size_t i = 0; i < roots.size(); ++i) {
    const Root& root = roots[i];
    const Tensor& value = vars[i].state().value;
    if (value.numel() == 0) continue;
    const Buffer& buffer = trace.buffers[root.buffer];
    if (buffer.is_written && !value.storage().is_writable()) return "a tensor is read-only";
    if (address(value.bytes()) - address(vars[root.relative].state().value.bytes()) != root.shift)
      return kSharing;
    spans.push_back({ByteRange::of(value, address(value.bytes())), buffer.family, buffer.is_written});
  }
  for (const auto& [buffer, storage] : arrays)
    spans.push_back({{address(storage->data()), address(storage->data()) + storage->bytes()}, buffer, false});
  std::ranges::sort(spans, {}, [](const Span& span) { return span.range.begin; });
  for (auto span = spans.begin(); span != spans.end(); ++span) {
    for (auto later = span + 1; later != spans.end() && later->range.begin < span->range.end; ++later) {
      if (later->family != span->family && (span->is_written || later->is_written)) return kSharing;
    }
  }
  return nullptr;
}

bool Boundary::is_obsolete() const {
  return std::ranges::any_of(roots, [](const Root& root) { return root.is_pinned && root.var.expired(); });
}

}  // namespace tg::replay
