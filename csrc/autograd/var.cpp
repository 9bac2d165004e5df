#include "autograd/var.h"

#include "autograd/basic_ops.h"
#include "autograd/level.h"
#include "autograd/node.h"
#include "autograd/observer.h"
#include "autograd/tape.h"
#include "autograd/witness.h"
#include "autograd/write.h"
#include "core/allocator.h"
#include "kernels/kernel.h"

namespace tg {
namespace {

std::atomic<uint64_t> stamps{1};

const Var& owner_of_gradient(const Var& var) {
  const VarState& state = var.current();
  return state.gradient_owner ? state.gradient_owner : var;
}

GradientCell& cell_of(const Var& var) {
  VarState& state = var.state();
  if (!state.cell) {
    state.cell = std::make_shared<GradientCell>(state.value);
    state.cell->owner = var.weak();
  }
  return *state.cell;
}

}  // namespace

uint64_t next_stamp() { return stamps.fetch_add(1, std::memory_order_relaxed); }

VarState::VarState(Tensor&& tensor) : value(std::move(tensor)), id(next_stamp()), born(id) {}

// Nobody can read the gradient any more, and one made with create_graph would keep its own cell alive.
VarState::~VarState() {
  if (cell) cell->abandon();
}

void VarState::stop_being_a_view() {
  base = {};
  gradient_owner = {};
  is_cut = false;
}

Var::Var(Tensor&& value)
    : state_(std::allocate_shared<VarState>(CachingAllocator<VarState>(), std::move(value))) {}

Var& Var::operator=(Var&& other) noexcept = default;

void Var::release() noexcept { state_.reset(); }

Var Var::locked(const Weak& weak) {
  Var var;
  var.state_ = weak.lock();
  return var;
}

void Var::refresh() const {
  if (state_->is_stale()) renew_view(*this);
  if (Witness* recording = witness()) recording->before_using(*this);
}

void Var::fail_undefined() { fail<ErrorKind::Type>("expected a tensor, but got None"); }

Var Var::settled() const {
  const VarState& state = current();
  if (!state.level || state.level->is_open()) return *this;
  state.level->check_escape();
  return state.inner.settled();
}

const Tensor& Var::readable(const char* op) const {
  for (const VarState* state = &current(); state->level; state = &state->inner.current()) {
    if (state->level->is_batching()) fail(op, ": cannot read the values of a tensor that vmap has batched");
  }
  if (device() == Device::Meta) kernels::fail_without_elements(op);
  note_reading(op, value());
  return value();
}

bool Var::requires_grad() const {
  const VarState& state = current();
  if (!state.level) return static_cast<bool>(state.edge);
  return (state.edge && state.level->is_open()) || state.inner.requires_grad();
}

bool Var::is_leaf() const {
  const VarState& state = current();
  if (state.level && !(state.edge && state.level->is_open())) return state.inner.is_leaf();
  return !state.edge || state.edge.target->is_leaf;
}

void Var::set_requires_grad(bool wanted) const {
  if (wanted == requires_grad()) return;
  if (!is_leaf())
    fail("requires_grad: only a leaf's flag can change; detach() gives a leaf with the same value");
  if (!is_inexact(dtype()))
    fail("requires_grad: only floating and complex tensors have gradients, not ", dtype());
  if (const Var& owner = owner_of_gradient(*this); !owner.is(*this)) return owner.set_requires_grad(wanted);
  VarState& state = current();
  if (state.level) {
    if (state.level->is_open()) fail("requires_grad: cannot change inside a func transform; use func.grad");
    return settled().set_requires_grad(wanted);
  }
  state.stop_being_a_view();
  cell_of(*this).is_open = wanted;
  state.edge = wanted ? Edge{state.cell} : Edge{};
  ++state.epoch;
}

Var Var::grad() const {
  const Var& owner = owner_of_gradient(*this);
  const std::shared_ptr<GradientCell> cell = owner.state().cell;
  if (!cell) return {};
  Var gradient = cell->get();
  if (!gradient || owner.is(*this)) return gradient;
  if (!gradient.value().is_contiguous()) cell->set(gradient = contiguous(gradient));
  return view(gradient, shape());
}

void Var::set_grad(const Var& gradient) const {
  const Var& owner = owner_of_gradient(*this);
  if (!gradient) {
    if (owner.state().cell) owner.state().cell->set({});
    return;
  }
  if (gradient.is(*this)) fail("grad: a tensor cannot be its own gradient");
  if (gradient.shape() != shape())
    fail("grad: cannot assign shape ", gradient.shape(), " to a tensor of shape ", shape());
  if (gradient.dtype() != dtype() && gradient.dtype() != at_least_float32(dtype())) {
    fail("grad: cannot assign ", gradient.dtype(), " to a tensor of ", dtype());
  }
  if (gradient.device() != device())
    fail("grad: cannot assign a gradient on ", gradient.device(), " to a tensor on ", device());
  const Var widened = cast(gradient.settled(), at_least_float32(dtype()));
  if (widened.current().level) fail("grad: cannot assign a value from inside a func transform");
  cell_of(owner).set(owner.is(*this) ? widened : reshape(widened, owner.shape()));
}

void Var::zero_grad() const {
  const Var& owner = owner_of_gradient(*this);
  const std::shared_ptr<GradientCell> cell = owner.state().cell;
  if (const SparseGradient sparse = cell ? cell->get_sparse() : SparseGradient(); !sparse.empty()) {
    const int64_t rank = sparse[0].indices.size(0);
    return cell->set_sparse(
        {{zeros({rank, 0}, DType::Int64, device()),
          zeros(Shape{0} + cell->shape.last(cell->shape.size() - rank), cell->dtype, device())}});
  }
  Var gradient = owner.grad();
  if (!gradient) return;
  if (!gradient.current().is_plain()) return owner.set_grad(zeros_like(gradient));
  write("zero_grad", gradient, 0);
}

void Var::retain_grad() const {
  if (!requires_grad()) fail("retain_grad: this tensor does not require a gradient");
  VarState& state = owner_of_gradient(*this).current();
  if (!state.edge || state.edge.target->is_leaf) return;
  cell_of(owner_of_gradient(*this)).is_open = true;
  state.edge.target->keep_gradient(state.edge.slot, state.cell);
}

Var Var::reshaped(const Shape& shape) const {
  const VarState& state = current();
  if (state.level) return view(*this, shape);
  const Tensor elements = value().viewed(resolve_shape("reshaped", shape, this->shape()));
  if (!elements) {
    fail("reshaped: shape ", this->shape(), " with strides ", value().strides(), " cannot be viewed as ",
         shape, "; use reshape");
  }
  Var result(elements);
  link_view(result, *this);
  result.state().gradient_owner = owner_of_gradient(*this);
  result.state().is_cut = state.is_cut;
  renew_view(result);
  return result;
}

void Var::set_data(const Var& data) const {
  VarState& state = current();
  const Var source = data.settled();
  if (state.level || source.state().level) fail("data: cannot be assigned inside a func transform");
  // `x.data -= y` ends by assigning what x has, which must not part it from its base or its views.
  if (&source.value().storage() == &state.value.storage() && source.value().is_same_view(state.value) &&
      source.value().strides() == state.value.strides())
    return;
  const bool is_alike = source.shape() == shape() && source.dtype() == dtype() && source.device() == device();
  if (!is_alike && (!is_leaf() || state.has_tangent())) {
    fail("data: a tensor that was computed keeps its shape ", shape(), ", its dtype ", dtype(),
         " and its device ", device());
  }
  if (requires_grad() && !is_inexact(source.dtype()))
    fail("data: a tensor that requires a gradient cannot take ", source.dtype());
  if (state.gradient_owner && state.edge)
    fail("data: cannot be assigned on a reshaped() view; assign its source's");
  tell_observers([&](Observer& observer) { observer.before_rebinding(*this); });
  state.stop_being_a_view();
  state.value = source.value().restrided(source.shape(), source.value().strides());
  state.rebound_at = ++state.epoch;
  if (is_alike || !state.cell) return;
  // Graphs recorded so far expect the old shape and dtype, so they keep the old cell.
  const std::shared_ptr<GradientCell> old = std::exchange(state.cell, nullptr);
  cell_of(*this).is_open = old->is_open.load();
  state.cell->take_watchers(*old);
  if (state.edge) state.edge = {state.cell};
  const Var gradient = old->get();
  old->is_replaced = old->is_open.load();
  old->abandon();
  const NoGrad no_grad;
  if (gradient && gradient.shape() == shape() && gradient.device() != Device::Meta)
    state.cell->set(to_device(cast(gradient, state.cell->dtype), device()));
}

void Var::detach_in_place() const {
  VarState& state = current();
  if (state.level) fail("detach_: cannot be called inside a func transform; use detach()");
  if (is_leaf()) set_requires_grad(false);
  state.edge = {};
  state.tangent = nullptr;
  state.stop_being_a_view();
  // The epoch stays: its views keep the graph that they have, and a write through one still reaches it.
}

Var frozen(const Var& var) {
  const VarState& from = var.current();
  Var copy(var.value());
  VarState& to = copy.state();
  to.edge = from.edge;
  to.tangent = from.tangent;
  to.level = from.level;
  if (from.level) to.inner = frozen(from.inner);
  return copy;
}

Var detach(const Var& var) {
  const VarState& state = var.current();
  Var result = state.level ? state.level->detached(var) : Var(var.value());
  if (!result) return detach(state.inner);
  result.state().born = state.born;
  std::shared_ptr<void>& aliases = (state.base ? state.base : var).state().aliases;
  if (!aliases) aliases = std::allocate_shared<char>(CachingAllocator<char>());
  result.state().aliases = aliases;
  return result;
}

const Tensor& innermost_value(const Var& var) {
  var.value();
  const VarState* state = &var.current();
  while (state->level) state = &state->inner.current();
  return state->value;
}

bool is_exclusive(const Var& var) {
  const VarState& state = var.state();
  const Storage& storage = state.value.storage();
  return var.has_one_owner() && state.is_plain() && !state.base && !state.cell && storage.has_one_owner() &&
         !storage.is_borrowed() && !state.value.is_number() &&
         storage.bytes() == state.value.numel() * item_size(state.value.dtype()) && state.value.is_dense();
}

}  // namespace tg
