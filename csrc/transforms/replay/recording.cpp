#include "transforms/replay/recording.h"

#include "autograd/dual.h"
#include "autograd/node.h"
#include "autograd/tape.h"
#include "autograd/write.h"
#include "core/blocking.h"
#include "transforms/replay/gradients.h"

namespace tg::replay {

bool must_run_eagerly() {
  const ThreadModes& modes = thread_modes;
  return modes.level || modes.tape || modes.observer || modes.saver || is_dual_level_open();
}

// One replay. It holds the roots' memory and cells itself, since other threads may rebind their Vars
// meanwhile.
class Recording::Run {
 public:
  Run(const Boundary& boundary, Program& program, CachedVector<Var> vars)
      : boundary_(boundary), program_(program), vars_(std::move(vars)), products_(boundary.products.size()) {
    memory_.reserve(vars_.size());
    for (size_t i = 0; i < vars_.size(); ++i) {
      const Root& root = boundary.roots[i];
      const Tensor& value = vars_[i].state().value;
      memory_.push_back({Ref<Storage>::share(value.storage()), value.byte_offset()});
      program.locate(root.buffer, value.bytes());
      if (root.writer) value.storage().note_write(root.writer);
    }
    for (const auto& [buffer, storage] : boundary.arrays) program.locate(buffer, storage->data());
    cleared_.reserve(boundary.cleared.size());
    for (const int root : boundary.cleared) cleared_.push_back(vars_[root].state().cell);
  }

  void execute(Arena& arena, FunctionRef<void()> poll) {
    for (size_t i = 0; i < memory_.size(); ++i) {
      if (boundary_.roots[i].is_pinned) program_.watch(boundary_.roots[i].buffer, *memory_[i].storage, arena);
    }
    std::optional<LongWork> long_work;
    if (program_.is_long()) long_work.emplace();
    const auto clear = [&](int mark) {
      if (cleared_[mark]) cleared_[mark]->set({});
    };
    program_.run(arena, progress_, clear, poll);
  }

  // Those that an eager call would have made by now.
  void make_changes() {
    for (const Change& change : boundary_.changes) {
      if (change.time > progress_.time || (change.kind == Change::Gradient && !is_made(change.value)))
        continue;
      const Var& var = vars_[change.root];
      switch (change.kind) {
        case Change::Data: rebind(var, product(change.value)); break;
        case Change::RequiresGrad: var.set_requires_grad(change.value != 0); break;
        case Change::Gradient: var.set_grad(change.value < 0 ? Var() : product(change.value)); break;
      }
    }
  }

  // Makes the results that need a gradient the outputs of one op.
  void attach_gradients() {
    Vars arguments;
    Vars results;
    Vars residuals;
    for (const int root : boundary_.gradient_arguments) arguments.push_back(root < 0 ? Var() : vars_[root]);
    for (const int number : boundary_.attached) results.push_back(product(number));
    for (const int number : boundary_.residuals) residuals.push_back(product(number));
    const tg::Recording recording(true);  // the function may have turned it on itself
    Vars attached = boundary_.gradients->attach(arguments, results, residuals);
    for (int i = 0; i < attached.size(); ++i) products_[boundary_.attached[i]] = std::move(attached[i]);
  }

  const Var& product(int number) {
    Var& var = products_[number];
    if (var) return var;
    const Product& made = boundary_.products[number];
    if (!made.place) return var = vars_[made.root];
    const Trace& trace = program_.trace();
    var = Var(made.root >= 0
                  ? trace.tensor(made.place, memory_[made.root].storage, memory_[made.root].offset)
                  : trace.tensor(made.place, progress_.results[program_.result_number(made.place.buffer)]));
    // A base that the step gave other data has left its views behind.
    if (made.base >= 0 && &product(made.base).value().storage() == &var.value().storage()) {
      link_view(var, product(made.base));
      var.state().is_cut = made.is_cut || var.state().base.requires_grad();
      if (made.needs_gradient) {
        var.state().is_cut = false;
        renew_view(var);
      }
    }
    return var;
  }

 private:
  struct Memory {
    Ref<Storage> storage;
    int64_t offset;
  };

  bool is_made(int number) const {
    if (number < 0 || boundary_.products[number].root >= 0) return true;
    return static_cast<bool>(
        progress_.results[program_.result_number(boundary_.products[number].place.buffer)]);
  }

  // Another shape for the same memory, as from unsqueeze_, leaves a view a view.
  static void rebind(const Var& var, const Var& data) {
    VarState& state = var.state();
    const bool stays = state.is_plain() && !state.cell && &state.value.storage() == &data.value().storage() &&
                       state.value.bytes() == data.value().bytes();
    stays ? void(state.value = data.value()) : var.set_data(data);
  }

  const Boundary& boundary_;
  Program& program_;
  CachedVector<Var> vars_, products_;
  CachedVector<Memory> memory_;
  std::vector<std::shared_ptr<GradientCell>> cleared_;
  Program::Progress progress_;
};

Program& Recording::program() {
  if (!program_) {
    if (std::exchange(is_taken_, true)) fail("replay: this recording was lost when memory ran out");
    program_ = std::make_unique<Program>(std::move(trace_));
  }
  return *program_;
}

const char* Recording::bind(VarSpan arguments, CachedVector<Var>& vars) {
  if (is_lost()) return "memory had run out";
  return boundary_.bind(program_ ? program_->trace() : trace_, arguments, vars);
}

bool Recording::changes_gradients() const {
  return !boundary_.changes.empty() || !boundary_.cleared.empty() ||
         std::ranges::any_of(boundary_.roots, [](const Root& root) { return root.gradient >= 0; });
}

const char* Recording::try_run(VarSpan arguments, Arena& arena, FunctionRef<void()> poll, Vars& results) {
  CachedVector<Var> vars;
  if (const char* reason = bind(arguments, vars)) return reason;
  Run run(boundary_, program(), std::move(vars));
  try {
    run.execute(arena, poll);
  } catch (...) {
    run.make_changes();
    throw;
  }
  run.make_changes();
  if (boundary_.gradients) run.attach_gradients();
  for (const int result : boundary_.results) results.push_back(run.product(result));
  return nullptr;
}

}  // namespace tg::replay
