#include "autograd/write.h"

#include "autograd/apply.h"
#include "autograd/basic_ops.h"
#include "autograd/dual.h"
#include "autograd/level.h"
#include "autograd/node.h"
#include "autograd/tape.h"
#include "autograd/window.h"
#include "autograd/witness.h"

namespace tg {
namespace {

const Var& base_of(const Var& var) {
  const VarState& state = var.current();
  return state.base ? state.base : var;
}

// A Var that retains its gradient goes on doing so under its new edge.
void set_edge(VarState& state, const Edge& edge) {
  if (state.cell && state.edge && !state.edge.target->is_leaf &&
      state.edge.target->stop_keeping(state.cell) && edge) {
    edge.target->keep_gradient(edge.slot, state.cell);
  }
  state.edge = edge;
}

void check_history(const char* writer, const Var& target, const Var& source) {
  if (!is_recording()) return;
  if (target.state().is_cut && (base_of(target).requires_grad() || source.requires_grad())) {
    fail(writer,
         ": this view was made under no_grad, so a write in place cannot be recorded; make the view again");
  }
  for (const Var* layer = &base_of(target);; layer = &base_of(layer->state().inner)) {
    const VarState& state = layer->state();
    if (state.edge && state.edge.target->is_leaf) {
      fail(writer,
           ": a leaf that requires a gradient, or a view of one, cannot change in place; use no_grad()");
    }
    if (!state.level) return;
  }
}

// Only a Var that was made inside a transform may join it. For any other, the derivative would be dropped.
void check_levels(const char* writer, const Var& base, const Var& source) {
  for (const VarState* from = &source.current(); from->level; from = &from->inner.current()) {
    const Level& level = *from->level;
    const VarState* to = &base.state();
    while (to->level && to->level->number() > level.number()) to = &base_of(to->inner).state();
    if (!level.is_open() || to->level == from->level) continue;
    if (level.is_batching() && to->born > level.number() && to->aliases.use_count() > 1) {
      fail(writer,
           ": a batched value moves this tensor to new memory, where its detached alias cannot follow; "
           "clone() one of them");
    }
    if (to->born < level.number()) {
      fail(writer,
           ": cannot write a value from inside a func transform in place into a tensor from outside it");
    }
  }
}

// Makes `base` stand for what `written` does, at every level.
void adopt(const char* writer, const Var& base, const Var& written) {
  VarState& state = base.state();
  const VarState& next = written.state();
  if (next.level && next.level != state.level) {
    Var inner = frozen(base);
    inner.state().born = state.born;
    inner.state().aliases = std::move(state.aliases);
    if (next.level->is_batching()) {
      inner = next.inner;
    } else {
      adopt(writer, inner, next.inner);
    }
    state.level = next.level;
    state.inner = std::move(inner);
    state.edge = {};
  } else if (next.level) {
    // The inner Var may be the caller's own argument, or a view of it.
    state.inner.current().base ? write(writer, state.inner, next.inner)
                               : adopt(writer, state.inner, next.inner);
  }
  if (is_recording()) set_edge(state, next.edge);
  state.value = next.value;
  state.tangent = next.tangent;
  ++state.epoch;
}

void write_checked(const char* writer, const Var& target, const Var& source, bool replaces_history) {
  if (!is_write_tracked(target) && !is_tracked(source)) return copy_into(writer, target, source);
  // The only view of a temporary, such as what a copying reshape gives, cannot disagree with its base.
  VarState& state = target.state();
  if (state.is_cut && state.base.has_one_owner() && !state.base.requires_grad()) state.is_cut = false;
  const Var base = base_of(target);
  check_writable(writer, target.as_stored());
  check_history(writer, target, source);
  check_levels(writer, base, source);
  const std::optional<Window> window =
      base.is(target) ? std::nullopt : std::optional(Window::of_view(target.state()));
  adopt(writer, base, write_window(writer, base, window, source, replaces_history));
}

// No recorded write makes a base a leaf, so the view's graph is from before a detach_, and still holds.
bool keeps_its_graph(const VarState& view, const VarState& base) {
  return view.edge && base.edge && base.edge.target->is_leaf && !base.level && !base.has_tangent() &&
         !view.has_tangent();
}

}  // namespace

void link_view(const Var& view, const Var& source) {
  const VarState& from = source.state();
  VarState& state = view.state();
  state.base = from.base ? from.base : source;
  const VarState& base = state.base.state();
  state.base_offset = state.value.byte_offset() - base.value.byte_offset();
  state.epoch = base.epoch;
  state.born = base.born;
  state.is_cut = from.is_cut || !is_recording();
}

void renew_view(const Var& view) {
  VarState& state = view.state();
  const Var base = state.base;
  const VarState& base_state = base.state();
  // A base that took other storage has no more to do with this view, and one that overlaps itself has no
  // layout in which to find it.
  if (state.epoch < base_state.rebound_at || base_state.value.overlaps_itself())
    return state.stop_being_a_view();
  if (state.gradient_owner && !base_state.level) {
    const VarState& owner = state.gradient_owner.current();
    state.edge = owner.edge;
    state.tangent = nullptr;
    if (owner.has_tangent()) set_dual_tangent(state, reshape(owner.tangent->value, state.value.shape()));
  } else if (!keeps_its_graph(state, base_state)) {
    const Recording recording(!state.is_cut);
    // A view from before a tracer opened must not become one of its placeholders.
    Level* no_tracer = nullptr;
    const bool is_older = open_tracer() && state.id < open_tracer()->number();
    const ScopedValue untraced(is_older ? witness()->tracer : no_tracer, nullptr);
    const Var fresh = read_window(base, Window::of_view(state));
    const VarState& next = fresh.state();
    set_edge(state, next.edge);
    state.value = next.value;
    state.tangent = next.tangent;
    state.level = next.level;
    state.inner = next.inner;
  }
  state.epoch = base_state.epoch;
}

// A base is never stale. Leaving `current` out keeps a recording from depending on which base it is.
bool is_write_tracked(const Var& target) {
  if (is_tracked(target)) return true;
  const Var& base = target.state().base;
  return base && !base.state().is_plain() && is_tracked(base);
}

void write(const char* writer, const Var& target, const Var& source) {
  if (!broadcasts_to(source.shape(), target.shape())) {
    fail(writer, ": cannot write a value of shape ", source.shape(), " in place into shape ", target.shape());
  }
  write_checked(writer, target.settled(), source, false);
}

void check_result_fits(const char* writer, const Shape& shape, DType dtype, const Var& target) {
  if (shape != target.shape())
    fail(writer, ": a result of shape ", shape, " does not fit in place into shape ", target.shape());
  if (!can_cast(dtype, target.dtype()))
    fail(writer, ": a result of ", dtype, " cannot be stored in place in ", target.dtype());
}

void write_result(const char* writer, const Var& target, const Var& result) {
  check_result_fits(writer, result.shape(), result.dtype(), target);
  write_checked(writer, target.settled(), result, result.requires_grad());
}

void write_by(const char* writer, const Op& op, VarSpan inputs, const Var& target) {
  check_history(writer, target, target);
  apply_into(writer, op, inputs, VarSpan(&target, 1));
  const Var written(target.as_stored());
  Node::record(op, inputs, VarSpan(&written, 1), nullptr)->save(inputs, VarSpan(&written, 1));
  adopt(writer, target, written);
}

Var protect_from_write(const Var& operand, const Var& target) {
  return operand && &operand.as_stored().storage() == &target.as_stored().storage() ? clone(operand)
                                                                                    : operand;
}

}  // namespace tg
