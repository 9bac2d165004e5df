#include "bindings/exchange/listener.h"

#include <pybind11/stl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <ranges>
#include <thread>
#include <unordered_map>
#include <unordered_set>

#include "autograd/basic_ops.h"
#include "autograd/exporting/described.h"
#include "autograd/families.h"
#include "autograd/observer.h"
#include "autograd/pointwise.h"
#include "autograd/window.h"
#include "autograd/witness.h"
#include "bindings/callback.h"
#include "bindings/function.h"
#include "core/scoped_value.h"
#include "kernels/copy.h"
#include "kernels/expression.h"
#include "transforms/custom.h"

namespace tg::python {
namespace {

constinit thread_local bool is_listening = false;

template <Fn Loop>  // Clang leaves a parameter without a name out of the signature
const char* signature_naming() {
  return __PRETTY_FUNCTION__;
}

// The enumerator's name, which the compiler spells out at the end of a signature: "... = tg::Fn::Add]".
template <int... I>
std::string_view name_of_loop(Fn fn, std::integer_sequence<int, I...>) {
  const std::string_view signature =
      std::array{signature_naming<static_cast<Fn>(I)>()...}[static_cast<int>(fn)];
  const size_t first = signature.rfind(':') + 1;
  return signature.substr(first, signature.rfind(']') - first);
}

// The op's kind, or None, under "kind", and its fields.
py::dict fields_of(const Op& op, VarSpan inputs) {
  const Tensor left_out;
  Operands in;
  for (const Var& input : inputs) in.add(input ? input.state().value : left_out);
  py::dict fields;
  fields["kind"] = py::none();
  if (const auto* described = dynamic_cast<const tg::Described*>(&op)) {
    const tg::Description description = described->describe(in);
    fields["kind"] = description.kind;
    const auto convert = []<class T>(const T& value) -> py::object {
      if constexpr (std::is_same_v<T, Shape>) {
        return to_python(value);
      } else {
        return py::cast(value);
      }
    };
    for (const auto& [name, field] : description.fields) fields[name] = std::visit(convert, field);
  } else if (const auto* pointwise = dynamic_cast<const Pointwise*>(&op)) {
    fields["kind"] = "pointwise";
    fields["loop"] = name_of_loop(pointwise->fn(), std::make_integer_sequence<int, kFnCount>());
    fields["dtype"] = to_python(pointwise->common_dtype(in));
  } else if (op.is_copy()) {
    fields["kind"] = "copy";
  }
  return fields;
}

// Makes a large new tensor of zeros, as padding starts with, from pages that cost nothing until they are
// used.
bool try_lazy_zeros(const Tensor& source, const Tensor& target) {
  constexpr int64_t kLeastBytes = 1 << 20;
  const Storage& storage = target.storage();
  if (target.device() != Device::Cpu || storage.bytes() < kLeastBytes || !kernels::is_one_value(source))
    return false;
  const Tensor value = kernels::copied(source.restrided({}, {}), target.dtype());
  if (std::ranges::any_of(std::span(value.bytes(), item_size(value.dtype())),
                          [](std::byte b) { return b != std::byte(); }))
    return false;
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  const size_t head = -reinterpret_cast<uintptr_t>(storage.data()) % page;
  const size_t tail = (storage.bytes() - head) % page;
  std::memset(storage.data(), 0, head);
  std::memset(storage.data() + storage.bytes() - tail, 0, tail);
  return mmap(storage.data() + head, storage.bytes() - head - tail, PROT_READ | PROT_WRITE,
              MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
}

// Nothing that this thread does in the scope is told.
class Unheard {
  ScopedValue<Observer*> observer_{thread_modes.observer, nullptr};
  ScopedValue<MemoryWitness*> witness_{thread_witness, nullptr};
  ScopedValue<bool> watcher_{thread_overriding.has_watcher, false};
};

// The tensors of one call of an exported model. What another thread learns of them, be it a size or a value,
// is not heard, and would stand in the file as a constant. The GIL guards all of this.
class OwnTensors {
 public:
  OwnTensors() {
    all_.push_back(this);
    show_arguments = [](Objects arguments) {
      for (OwnTensors* own : all_) {
        if (own->thread_ == std::this_thread::get_id()) continue;
        for (PyObject* argument : arguments) own->are_used_elsewhere_ |= own->are_among(argument);
      }
    };
  }
  OwnTensors(const OwnTensors&) = delete;
  OwnTensors& operator=(const OwnTensors&) = delete;
  ~OwnTensors() {
    std::erase(all_, this);
    if (all_.empty()) show_arguments = nullptr;
  }

  void add(const Var& var) { ids_.insert(var.id()); }
  bool are_used_elsewhere() const { return are_used_elsewhere_; }

 private:
  bool are_among(PyObject* argument, int depth = 2) const {
    if (depth > 0 && is_list_or_tuple(argument))
      return std::ranges::any_of(Objects(PySequence_Fast_ITEMS(argument), PySequence_Fast_GET_SIZE(argument)),
                                 [&](PyObject* item) { return are_among(item, depth - 1); });
    if (!is_var(argument)) return false;
    const Var* var = &var_of(argument);
    while (var->state().level) var = &var->state().inner;
    return ids_.contains(var->id());
  }

  static inline auto& all_ = *new std::vector<OwnTensors*>;  // a daemon thread may outlive the statics
  const std::thread::id thread_ = std::this_thread::get_id();
  std::unordered_set<uint64_t> ids_;
  bool are_used_elsewhere_ = false;
};

// Passes events on to the methods of python/tapegrad/onnx/_tracing.py's Trace, and undoes the call's writes
// to older tensors.
//
// In a dry run the arguments have no values, and the kernels that would depend on them are skipped. Memory
// that is never touched costs nothing, so sizes can be tried that would take too long to compute. All else is
// computed, since the model may keep it, and `most_computed` bounds the elements of each such tensor.
class Relay final : public Observer, public Witness {
 public:
  Relay(py::handle listener, OwnTensors& own, std::optional<int64_t> most_computed)
      : listener_(listener), own_(own), most_computed_(most_computed) {}

  void listen(py::handle function, VarSpan arguments) {
    tell("start", arguments);
    for (const Var& argument : arguments) {
      own_.add(argument);
      memory_of(argument.value()).is_unfilled = most_computed_.has_value();
    }
    open();
    ++open_witnesses;
    try {
      const ScopedValue<MemoryWitness*> witness(thread_witness, this);
      const ScopedValue listening(is_listening, true);
      const py::object given = call_back(function);
      Vars results;
      for (const Var& result : Argument<VarSpan>::load(given)) results.push_back(result.settled());
      tell("finish", VarSpan(results), own_.are_used_elsewhere());
    } catch (...) {
      stop();
      throw;
    }
    stop();
  }

  void after_op(const Op& op, VarSpan inputs, VarSpan outputs) override {
    if (dynamic_cast<const CustomOp*>(&op)) return;  // it only attaches rules to what other ops computed
    const bool is_view = op.kind() == Op::Kind::View;
    if (tell("add_op", op.name(), is_view, Fields{op, inputs}, inputs, outputs)) return;
    Vars results;
    if (dynamic_cast<const Fused*>(&op)) {
      const NoGrad no_grad;
      results = op.composite(inputs);
    }
    tell("replace_op", op.name(), inputs, outputs, VarSpan(results));
  }
  void before_write(const Var& target) override {
    tell("before_write", target);
    const Unheard unheard;
    const Tensor& value = target.state().value;
    if (!memory_of(value).is_new || value.storage().is_borrowed())
      changes_.push_back({Var(value), clone(Var(value)), false});
  }
  void before_rebinding(const Var& target) override {
    if (target.id() < start_) changes_.push_back({target, Var(target.state().value), true});
  }
  // No generator moves on, so none has to be put back, which would make other threads repeat their draws.
  Var random_key(FunctionRef<Var()>) override {
    const int64_t words[] = {static_cast<int64_t>(start_), -++count_};
    Var key(Tensor::from<int64_t>(words, {2}));
    tell("add_random_key", key);
    return key;
  }

  void created(const Storage& storage) override { memories_[&storage] = {++count_, true}; }
  void destroyed(const Storage& storage) noexcept override { memories_.erase(&storage); }
  void before_reading(const char* op, const Tensor& tensor) override {
    if (!tensor.is_number()) before_exporting(op, tensor, false);
  }
  void before_exporting(const char* op, const Tensor& tensor, bool is_shared) override {
    tell("before_reading", op, Var(tensor), is_shared);
    if (memory_of(tensor).is_unfilled) fail("export: a dry run has no values to read");
  }
  // A tensor may move to other memory without an op, for the sake of its layout.
  void run(const Op& op, const Operands& in, const Operands& out, bool are_new,
           FunctionRef<void()> kernel) override {
    if (are_new && op.is_copy() && in[0].shape() == out[0].shape() && in[0].dtype() == out[0].dtype())
      tell("add_move", Var(in[0]), Var(out[0]));
    const Unheard unheard;
    if (!most_computed_ || must_compute(in, out, are_new && op.is_copy())) kernel();
  }
  void before_using(const Var&) override {}
  void before_using(const GradientCell&, bool) override {}
  bool varies(const Tensor& tensor) override { return tell("varies", Var(tensor)); }
  void stands_for_view(const Tensor& copy, const Tensor& source) override {
    tell("forbid_writes", Var(copy), Var(source));
  }
  // These are about skipping Python in later calls, and a file holds no more than the ops of this one.
  void give_up(const char*) override {}
  void refuse(std::string_view) override {}

 private:
  struct Memory {
    int64_t number;
    bool is_new;  // this thread allocated it during the call
    bool is_unfilled = false;
  };
  struct Change {
    Var target, old;
    bool is_rebinding;
  };
  struct Fields {
    const Op& op;
    VarSpan inputs;
  };

  bool must_compute(const Operands& in, const Operands& out, bool is_new_copy) {
    bool lacks_values = false;
    for (int i = 0; i < in.size(); ++i) lacks_values |= in[i] && memory_of(in[i]).is_unfilled;
    if (!lacks_values && is_new_copy && try_lazy_zeros(in[0], out[0])) return false;
    for (int i = 0; i < out.size(); ++i) {
      if (!out[i]) continue;
      memory_of(out[i]).is_unfilled |= lacks_values;
      if (!lacks_values && out[i].numel() > *most_computed_)
        fail<ErrorKind::OutOfMemory>("export: a dry run does not compute a tensor of shape ", out[i].shape());
    }
    return !lacks_values;
  }

  Memory& memory_of(const Tensor& tensor) {
    return memories_.try_emplace(&tensor.storage(), Memory{++count_, false}).first->second;
  }

  // The fields of _memory.py's Operand.
  py::object converted(const Var& var) {
    if (!var) return py::none();
    const VarState& state = var.state();
    const Tensor& value = state.value;
    const Memory memory = memory_of(value);
    if (state.id > start_) own_.add(var);
    // A plain view, since a number would be rounded to the default dtype on its way to Python.
    const Var elements(value.restrided(value.shape(), value.strides()));
    return py::make_tuple(elements, state.id < start_ && state.edge ? var : Var(), state.id, memory.number,
                          memory.is_new, state.born > start_, value.is_number(),
                          value.byte_offset() / item_size(value.dtype()), to_python(value.shape()),
                          to_python(value.strides()), to_python(value.dtype()));
  }
  py::object converted(VarSpan vars) {
    py::list list;
    for (const Var& var : vars) list.append(converted(var));
    return list;
  }
  static py::object converted(const Fields& given) { return fields_of(given.op, given.inputs); }
  static py::object converted(const char* text) { return py::cast(text); }
  static py::object converted(bool flag) { return py::bool_(flag); }

  // Whether the method returned True.
  template <class... Arguments>
  bool tell(const char* method, const Arguments&... arguments) {
    const WithGil gil;
    const Unheard unheard;
    return call_back(listener_.attr(method), converted(arguments)...).ptr() == Py_True;
  }

  void stop() {
    --open_witnesses;
    close();
    for (const auto& [target, old, is_rebinding] : std::views::reverse(changes_))
      is_rebinding ? target.set_data(old) : copy_into("export", target, old);
    if (most_computed_) release_cached_memory();
  }

  py::handle listener_;
  OwnTensors& own_;
  const std::optional<int64_t> most_computed_;  // set in a dry run
  const uint64_t start_ = next_stamp();
  std::unordered_map<const Storage*, Memory> memories_;
  int64_t count_ = 0;
  std::vector<Change> changes_;
};

}  // namespace

void bind_listener(py::module_& module) {
  Table table(module);
  table.add(kFunction, "_is_listening()", [] { return is_listening; });
  table.add(
      kFunction, "_listen(listener, function, arguments, most_computed=None)",
      [](py::handle listener, py::handle function, VarSpan arguments, std::optional<int64_t> most_computed) {
        if (witness() || thread_modes.level)
          fail("export: cannot be called inside a func transform, a recording or another export");
        OwnTensors own;
        std::make_shared<Relay>(listener, own, most_computed)->listen(function, arguments);
      });
}

}  // namespace tg::python
