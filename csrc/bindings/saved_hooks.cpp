// The pair of Python functions that pack what nodes save, and unpack it in the backward pass.
#include "autograd/node.h"
#include "autograd/tape.h"
#include "autograd/witness.h"
#include "bindings/callback.h"
#include "bindings/module.h"

namespace tg::python {
namespace {

// Runs a hook outside the graph, so that what it computes is neither recorded nor packed in turn.
template <class Argument>
py::object call_unrecorded(const std::shared_ptr<void>& function, const Argument& argument) {
  const NoGrad no_grad;
  const ScopedValue unsaved(thread_modes.saver, nullptr);
  return call_back(static_cast<PyObject*>(function.get()), argument);
}

class PackedValue final : public Deferred {
 public:
  PackedValue(const Tensor& value, const std::shared_ptr<void>& pack, std::shared_ptr<void> unpack)
      : unpack_(std::move(unpack)),
        shape_(value.shape()),
        dtype_(value.dtype()),
        device_(value.device()),
        storage_(&value.storage()),
        version_(value.storage().version()) {
    const Var shown = detach(Var(value));
    aliases_ = shown.state().aliases;
    const WithGil gil;
    packed_ = hold(call_unrecorded(pack, shown));
  }

  Versioned fetch() override {
    const WithGil gil;
    const py::object result = call_unrecorded(unpack_, py::handle(static_cast<PyObject*>(packed_.get())));
    if (!is_var(result))
      fail<ErrorKind::Type>("backward: the unpack hook must return a tensor, not ", type_name(result));
    const Tensor value = innermost_value(var_of(result));
    if (value.shape() != shape_ || value.dtype() != dtype_ || value.device() != device_) {
      fail("backward: the unpack hook gave ", value.dtype(), " ", value.shape(), " on ", value.device(),
           " for a saved ", dtype_, " ", shape_, " on ", device_);
    }
    // Hooks that only keep the tensor must not hide a later write to it.
    const bool is_original = !aliases_.expired() && &value.storage() == storage_;
    return {value, is_original ? version_ : value.storage().version()};
  }

 private:
  std::shared_ptr<void> packed_, unpack_;
  Shape shape_;
  DType dtype_;
  Device device_;
  const Storage* storage_;  // only compared: the hook decides whether it stays alive
  uint64_t version_;
  std::weak_ptr<void> aliases_;  // alive while the hook's argument, or what `detach` made of it, is
};

// One entry into the scope of a pair of hooks.
class SavedHooks final : public Saver, public std::enable_shared_from_this<SavedHooks> {
 public:
  SavedHooks(py::object pack, py::object unpack)
      : pack_(hold(std::move(pack))), unpack_(hold(std::move(unpack))) {}

  void open() {
    if (while_open_) fail("saved_tensors_hooks: this scope is already open");
    while_open_ = shared_from_this();
    enclosing_ = std::exchange(thread_modes.saver, this);
  }
  void close() {
    if (thread_modes.saver != this)
      fail("saved_tensors_hooks: scopes and checkpoints must end in the reverse of the order they began in");
    thread_modes.saver = enclosing_;
    while_open_ = nullptr;
  }

  std::shared_ptr<Deferred> defer(const Tensor& value) override {
    if (value.is_number()) return nullptr;
    refuse_recording("runs Python hooks on saved tensors");
    return std::make_shared<PackedValue>(value, pack_, unpack_);
  }

 private:
  std::shared_ptr<void> pack_, unpack_;
  std::shared_ptr<SavedHooks> while_open_;  // itself: the thread points to it
  Saver* enclosing_ = nullptr;
};

}  // namespace

void bind_saved_hooks(py::module_& module) {
  py::class_<SavedHooks, std::shared_ptr<SavedHooks>>(module, "_SavedHooks", initialised_by_new())
      .def(py::init<py::object, py::object>())
      .def("open", &SavedHooks::open)
      .def("close", &SavedHooks::close);
}

}  // namespace tg::python
