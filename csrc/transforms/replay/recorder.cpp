#include "transforms/replay/recorder.h"

#include <numeric>

#include "autograd/node.h"
#include "kernels/kernel.h"
#include "transforms/replay/gradients.h"

namespace tg::replay {
namespace {

using History = Traits::History;

uint64_t stamp_of(const Vertex* vertex) { return vertex ? vertex->stamp : 0; }

std::string reading(const char* op) {
  return op ? concat("reads a tensor's value into Python with ", op,
                     "; return the tensor and read it outside, or choose with where()")
            : "runs an op whose shape or steps depend on a tensor's values; use where() in place of a mask, "
              "and Python numbers for sizes";
}

}  // namespace

template <class Action>
auto Recorder::or_refuse(const Action& action) {
  try {
    return action();
  } catch (const Unrepeatable& found) {
    refuse(found.what);
  }
}

void Recorder::refuse(std::string_view what) { fail(note_refusal(what)); }

std::string Recorder::note_refusal(std::string_view what) {
  std::string message = explain_(what);
  if (refusal_.empty()) refusal_ = message;
  return message;
}

void Recorder::start(VarSpan arguments) {
  if (thread_witness || start_ != 0) fail("replay: a recording is already open");
  for (const Var& argument : arguments) boundary_.arguments.push_back(root_of(argument.settled(), false));
  boundary_.modes = Boundary::Modes::now();
  start_ = next_stamp();
  open();
  thread_witness = this;
  ++open_witnesses;
}

void Recorder::add_argument(const Var& var) {
  if (thread_witness != this) fail("replay: this recording is not open");
  boundary_.arguments.push_back(root_of(var, false));
  befores_.back().is_made_here = true;
}

void Recorder::pin(const Var& argument) {
  if (const auto entry = roots_.find(argument.id()); entry != roots_.end())
    boundary_.roots[entry->second].is_pinned = true;
}

void Recorder::stop() {
  if (thread_witness != this) return;
  --open_witnesses;
  thread_witness = nullptr;
  close();
}

int Recorder::root_of(const Var& var, bool is_pinned) {
  const VarState& state = var.state();
  const auto [entry, is_new] = roots_.try_emplace(state.id, static_cast<int>(befores_.size()));
  const int root = entry->second;
  if (!is_new) return root;
  const Tensor& value = state.value;
  boundary_.roots.push_back({.var = var.weak(),
                             .is_pinned = is_pinned,
                             .traits = Traits::of(var),
                             .gradient = state.cell ? Root::kAny : Root::kNone,
                             .buffer = tracer_.add_outside(value),
                             .relative = root});
  befores_.push_back({state.id, value.storage().version(), stamp_of(state.edge.target.get()),
                      stamp_of(state.cell.get()), &value.storage(), value.bytes(), value.byte_offset()});
  if (state.cell) cells_[state.cell->stamp] = root;
  if (state.gradient_owner) root_of(state.gradient_owner, true);
  return root;
}

void Recorder::before_using(const Var& var) {
  if (var.id() < start_) root_of(var, true);
}

// A gradient that is overwritten before it is read need not be there, and is freed at the same point.
void Recorder::before_using(const GradientCell& cell, bool is_read) {
  if (is_looking_ || is_abandoned_ || cell.stamp > start_) return;
  const auto entry = cells_.find(cell.stamp);
  if (entry == cells_.end()) {
    if (is_read) refuse("uses the gradient of a tensor through a graph from before the call");
    return;
  }
  const int root = entry->second;
  const bool is_first = befores_[root].use_time < 0;
  const ScopedValue looking(is_looking_, true);
  const Var gradient = cell.get();
  if (is_first && is_read) {
    const int found = gradient ? root_of(gradient, false) : Root::kNone;
    boundary_.roots[root].gradient = found;
  } else if (is_first) {
    boundary_.cleared.push_back(root);
    tracer_.add_mark();
  }
  befores_[root].notice(gradient);
  befores_[root].use_time = tracer_.time();
}

void Recorder::Before::notice(const Var& gradient_now) {
  const uint64_t id = gradient_now ? gradient_now.id() : 0;
  if (std::exchange(gradient, id) != id && use_time >= 0) change_time = use_time;
}

void Recorder::before_op(VarSpan inputs) {
  for (const Var& input : inputs) {
    const auto entry =
        input && input.id() < start_ && is_recording() ? roots_.find(input.id()) : roots_.end();
    if (entry != roots_.end()) befores_[entry->second].is_differentiated = true;
  }
}

// Of all views, only this one may count from the start of the storage.
void Recorder::after_op(const Op& op, VarSpan inputs, VarSpan) {
  if (op.kind() != Op::Kind::View || std::string_view(op.name()) != "as_strided") return;
  const Storage& storage = inputs[0].state().value.storage();
  if (tracer_.is_fresh(storage)) return;
  for (size_t i = 0; i < befores_.size(); ++i) {
    if (befores_[i].storage == &storage) boundary_.roots[i].byte_offset = befores_[i].byte_offset;
  }
}

void Recorder::before_rule(const Node& node) {
  if (node.stamp < start_)
    refuse(
        "runs a backward pass into a graph from before the call; compute that tensor inside, or detach() it");
  has_backward_ = true;
}

void Recorder::before_reading(const char* op, const Tensor& tensor) {
  if (is_in_kernel_ || is_abandoned_ || (allows_reading_ && tracer_.is_as_before(tensor))) return;
  if (varies(tensor)) refuse(reading(op));
}

void Recorder::before_exporting(const char* op, const Tensor& tensor, bool is_shared) {
  if (is_abandoned_) return;
  if (is_shared || !allows_reading_) refuse(reading(op));
  before_reading(op, tensor);
}

bool Recorder::varies(const Tensor& tensor) {
  return !is_abandoned_ && tensor.numel() > 0 && !tensor.is_number() &&
         or_refuse([&] { return tracer_.varies(tensor); });
}

void Recorder::stands_for_view(const Tensor& copy, const Tensor& source) {
  or_refuse([&] { tracer_.stands_for_view(copy, source); });
}

void Recorder::run(const Op& op, const Operands& in, const Operands& out, bool are_new,
                   FunctionRef<void()> kernel) {
  if (is_in_kernel_) return kernel();
  if (kernels::device_of(out) == Device::Meta) obstacle_ = "it computes with meta tensors";
  or_refuse([&] { tracer_.add_call(op, in, out, are_new); });
  try {
    const ScopedValue in_kernel(is_in_kernel_, true);
    kernel();
  } catch (...) {
    obstacle_ = "it caught an error that depends on the values";
    throw;
  }
  tracer_.fold(out);
}

int Recorder::product_of(const Var& var) {
  if (const auto entry = products_.find(var.id()); entry != products_.end()) return entry->second;
  Product product;
  if (var.id() < start_) {
    product.root = root_of(var, true);
  } else {
    const VarState& state = var.current();
    product.place = tracer_.hand_out(state.value);
    product.is_cut = state.is_cut;
    const std::vector<Root>& roots = boundary_.roots;
    if (tracer_.trace().buffers[product.place.buffer].kind == Buffer::Outside)
      product.root =
          static_cast<int>(std::ranges::find(roots, product.place.buffer, &Root::buffer) - roots.begin());
    // A view of an argument that is itself a view follows that argument, whatever its base is later.
    const bool has_unknown_base = state.base && state.base.id() < start_ && !roots_.contains(state.base.id());
    const Var base = !has_unknown_base   ? state.base
                     : product.root >= 0 ? Var::locked(roots[product.root].var)
                                         : Var();
    if (base) product.base = product_of(base);
  }
  boundary_.products.push_back(product);
  return products_[var.id()] = static_cast<int>(boundary_.products.size()) - 1;
}

// A result that needs a gradient becomes an output of the op that stands for the call. Where results are
// views of one tensor, that tensor does, so that a write to one of them still reaches the graphs of the
// others.
void Recorder::list_results(VarSpan results) {
  Vars attached;
  for (const Var& given : results) {
    Var result = given.settled();
    const VarState& state = result.state();
    const bool is_new = result.id() > start_;
    if (state.level || state.has_tangent()) refuse("returns a result that still has a tangent");
    if (is_new && state.cell && (state.cell->get() || state.edge))
      obstacle_ = "it returns a new tensor that has a .grad, or is a leaf that needs one";
    if (is_new && state.edge && !products_.contains(result.id())) {
      const auto shares_memory = [&](const Var& other) {
        return !other.settled().is(result) && &other.as_stored().storage() == &state.value.storage();
      };
      if (!tracer_.is_fresh(state.value.storage()) || state.gradient_owner)
        obstacle_ = "it returns a view of a tensor from outside it that needs a gradient";
      const bool stays_a_view = state.base && std::ranges::any_of(results, shares_memory);
      const Var owner = stays_a_view ? state.base : state.base ? frozen(result) : result;
      const int product = product_of(owner);
      if (std::ranges::count(boundary_.attached, product) == 0) {
        boundary_.attached.push_back(product);
        attached.push_back(owner);
      }
      if (stays_a_view) boundary_.products[product_of(result)].needs_gradient = true;
      products_.try_emplace(result.id(), product);
    }
    boundary_.results.push_back(product_of(result));
  }
  if (!attached.empty() && !obstacle_) list_gradients(attached);
}

void Recorder::list_gradients(VarSpan attached) {
  const Gradients::Cut cut = Gradients::cut(attached, start_);
  if (!cut.can_repeat)
    obstacle_ = "a hook, a retained gradient, a checkpoint or another result lies behind one of its results";
  std::map<std::pair<const Vertex*, int>, int> roots;
  for (int root = 0; root < std::ssize(befores_); ++root) {
    if (const Var var = Var::locked(boundary_.roots[root].var); var && var.state().edge)
      roots.try_emplace({var.state().edge.target.get(), var.state().edge.slot}, root);
  }
  for (const Edge& edge : cut.arguments) {
    const auto entry = roots.find({edge.target.get(), edge.slot});
    // Nobody can read the gradient of a leaf that the call made for itself.
    if (entry == roots.end() && edge.target->stamp < start_)
      obstacle_ = "it changes the graph or the flag of a tensor that its results depend on";
    boundary_.gradient_arguments.push_back(entry == roots.end() ? -1 : entry->second);
  }
  if (std::ranges::max(boundary_.gradient_arguments) < 0)
    obstacle_ = "its results need a gradient only by tensors that it made itself; detach() them";
  for (const Var& residual : cut.residuals) {
    if (residual.as_stored().storage().is_borrowed() && tracer_.is_fresh(residual.as_stored().storage()))
      obstacle_ = "backward needs a tensor that it made on an array's memory";
    if (obstacle_) return;
    boundary_.residuals.push_back(product_of(residual));
  }
  boundary_.gradients = cut.gradients;
}

void Recorder::list_changes(int root, const Var& var) {
  const VarState& state = var.state();
  const Before before = befores_[root];
  const Traits traits = boundary_.roots[root].traits;
  const Traits::Flags flags = Traits::Flags::of(state);
  const uint64_t edge = stamp_of(state.edge.target.get());
  if ((flags.history == History::Computed && edge != before.edge && !state.base) ||
      (flags.is_transformed && !traits.flags.is_transformed))
    refuse("writes a value that needs a gradient into a tensor from outside it; detach() the value");
  if ((traits.flags.history == History::Computed && edge != before.edge) ||
      (flags.history == History::Computed && edge != before.edge) ||
      flags.is_watched != traits.flags.is_watched ||
      (before.cell != 0 && stamp_of(state.cell.get()) != before.cell))
    obstacle_ = "it changes the graph, hooks or shape of a tensor from outside it";
  const Tensor& value = state.value;
  if (&value.storage() != before.storage || tracer_.is_fresh(value.storage()) ||
      value.bytes() != before.first || value.shape() != traits.shape || value.strides() != traits.strides ||
      value.dtype() != traits.dtype || value.device() != traits.device) {
    boundary_.changes.push_back({Change::Data, root, product_of(Var(value)), INT32_MAX});
    // Its old memory may live on in another Var.
    boundary_.roots[root].writer =
        tracer_.trace().buffers[boundary_.roots[root].buffer].is_written ? "replay" : nullptr;
  } else if (value.storage().version() != before.version) {
    boundary_.roots[root].writer = value.storage().last_writer();
  }
  if (flags.history != traits.flags.history)
    boundary_.changes.push_back({Change::RequiresGrad, root, flags.history == History::Leaf, INT32_MAX});
  list_gradient_change(root, state);
}

void Recorder::list_gradient_change(int root, const VarState& state) {
  if (!state.cell || (befores_[root].cell != 0 && befores_[root].use_time < 0)) return;
  const Var gradient = state.cell->get();
  befores_[root].notice(gradient);
  const int time = befores_[root].change_time;
  const int old = boundary_.roots[root].gradient;
  if (gradient ? old >= 0 && befores_[old].id == gradient.id() : old < 0) return;
  if (gradient && !gradient.current().is_plain())
    refuse("leaves a .grad that needs a gradient; use autograd.grad with create_graph, or set .grad to None");
  boundary_.changes.push_back({Change::Gradient, root, gradient ? product_of(gradient) : -1, time});
}

ByteRange Recorder::addresses_of(int root) const {
  const Traits& traits = boundary_.roots[root].traits;
  return ByteRange::of({{}, 0, traits.shape, traits.strides, traits.dtype},
                       reinterpret_cast<intptr_t>(befores_[root].first));
}

// Where roots overlap, a place may be in either, so they have to keep their distance.
void Recorder::find_families() {
  std::vector<int> order(befores_.size());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](int root) {
    return befores_[root].is_made_here || count_elements(boundary_.roots[root].traits.shape) == 0;
  });
  std::ranges::sort(order, {}, [&](int root) { return addresses_of(root).begin; });
  int first = -1;
  int64_t end = INT64_MIN;
  for (const int number : order) {
    const ByteRange range = addresses_of(number);
    if (range.begin >= end) first = number;
    end = std::max(end, range.end);
    Root& root = boundary_.roots[number];
    root.relative = first;
    root.shift = reinterpret_cast<intptr_t>(befores_[number].first) -
                 reinterpret_cast<intptr_t>(befores_[first].first);
    tracer_.trace().buffers[root.buffer].family = boundary_.roots[first].buffer;
  }
}

std::shared_ptr<Recording> Recorder::finish(VarSpan results) {
  if (thread_witness != this) fail("replay: this recording is not open");
  if (!refusal_.empty()) fail(refusal_);
  if (is_abandoned_ && obstacle_) return nullptr;
  const ScopedValue looking(is_looking_, true);
  or_refuse([&] {
    list_results(results);
    // The list grows when a gradient is an older Var that nothing had used.
    for (int root = 0; root < std::ssize(befores_); ++root) {
      if (const Var var = Var::locked(boundary_.roots[root].var)) {
        list_changes(root, var);
      } else if (tracer_.trace().buffers[boundary_.roots[root].buffer].is_written) {
        boundary_.roots[root].writer = "replay";
      }
      if (has_backward_ && befores_[root].is_differentiated &&
          boundary_.roots[root].traits.flags.history == History::Computed)
        boundary_.roots[root].node = befores_[root].edge;
    }
  });
  stop();
  if (boundary_.is_obsolete())
    obstacle_ = "it replaces a tensor that it reads; change that one in place, with copy_()";
  if (boundary_.modes != Boundary::Modes::now())
    obstacle_ = "it leaves the grad mode, autocast or the default dtype changed";
  if (tracer_.has_met_strangers()) obstacle_ = "it uses a tensor that another thread computed while it ran";
  if (obstacle_) return nullptr;
  for (int root = 0; root < std::ssize(befores_); ++root) {
    const Root& found = boundary_.roots[root];
    if (tracer_.trace().buffers[found.buffer].is_written && count_elements(found.traits.shape) > 0)
      written_.push_back(addresses_of(root));
  }
  find_families();
  for (const auto& [buffer, storage] : tracer_.borrowed()) boundary_.arrays.push_back({buffer, storage});
  has_survivors_ = tracer_.has_survivors();
  return std::make_shared<Recording>(std::move(tracer_.trace()), boundary_);
}

bool Recorder::writes_to(intptr_t begin, intptr_t end) const {
  return std::ranges::any_of(written_, [&](const ByteRange& range) { return range.meets({begin, end}); });
}

}  // namespace tg::replay
