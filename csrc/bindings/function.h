// The binding table. One row makes an op's function, method and in-place form, its docstring and its stub.
//
//   table.add(kBoth, "sum(input, dim=None, keepdim=False, *, dtype=None)", sum, "Adds up ...");
//
// The text gives names and defaults, and the C++ parameters give the types. A row becomes an instance of
// the pybind11 class `Function`, called through vectorcall: a `def` for each would cost several times as
// much on every call, and minutes of build time.
//
// A call enters a row in three steps: `__torch_function__` may take it over, autocast converts its tensors,
// and the first overload that fits them runs.
#pragma once

#include "autograd/pointwise.h"
#include "bindings/arguments.h"
#include "bindings/overrides.h"
#include "transforms/autocast.h"

namespace tg::python {

// Parameter types that keep the rows short.
using In = const Var&;
using Ints = const Shape&;
using Text = std::string_view;
using Flag = std::optional<bool>;
using Type = std::optional<DType>;

// What a row makes.
inline constexpr unsigned kFunction = 1;  // tapegrad.name(input, ...), which also takes out=
inline constexpr unsigned kMethod = 2;    // input.name(...)
inline constexpr unsigned kInPlace = 4;   // input.name_(...), which writes the result to the input
// Also takes device=, requires_grad= and pin_memory=. During the call, `default_device` is the one that was
// asked for, or else that of `out` or of a first argument that is a tensor.
inline constexpr unsigned kFactory = 8;
// `__torch_function__` sees every public row that takes or makes tensors, and with this a private one too.
inline constexpr unsigned kOverridable = 16;
inline constexpr unsigned kBoth = kFunction | kMethod;
inline constexpr unsigned kAllForms = kBoth | kInPlace;

// What autocast does to a row's tensors. Overloads share the rule of the one that states it, and in-place
// forms keep their dtypes.
inline constexpr unsigned kFirstRuleBit = 32;
constexpr unsigned stating(Autocast rule) { return static_cast<unsigned>(rule) * kFirstRuleBit; }
inline constexpr unsigned kToLow = stating(Autocast::ToLow);
inline constexpr unsigned kToFloat32 = stating(Autocast::ToFloat32);
inline constexpr unsigned kToLowOnGpu = stating(Autocast::ToLowOnGpu);
inline constexpr unsigned kToFloat32OnGpu = stating(Autocast::ToFloat32OnGpu);

// Type-erased: `invoke` converts the arguments and calls `target`.
struct Callee {
  py::object (*invoke)(const void* target, PyObject* const* arguments, const char* name);
  const void* target;
  std::span<const ArgumentType* const> types;
  const char* result;
};

class Table {
 public:
  // Functions become attributes of the module, under their name with this prefix.
  explicit Table(py::module_ module, const char* prefix = "") : module_(std::move(module)), prefix_(prefix) {}

  // Rows with one name are overloads, tried in order.
  template <class Function>
  void add(unsigned forms, const char* signature, Function function, const char* doc = "") {
    add_callee(forms, signature, callee_of(+function), doc);
  }
  // Its in-place form runs the loop straight into the input.
  void add_pointwise(unsigned forms, const char* signature, const Pointwise& op, const char* doc = "");

  // Another name for all the forms of a row.
  void alias(const char* name, const char* existing);

  Table with_prefix(const char* prefix) const { return Table(module_, prefix); }

 private:
  // A function that returns nothing and ends in an underscore gives back its first argument.
  template <class Result, class... Parameters>
  static Callee callee_of(Result (*function)(Parameters...)) {
    static constexpr const ArgumentType* kTypes[] = {&Argument<std::remove_cvref_t<Parameters>>::kType...,
                                                     nullptr};
    const auto invoke = [](const void* target, [[maybe_unused]] PyObject* const* arguments, const char*) {
      return [&]<size_t... I>(std::index_sequence<I...>) -> py::object {
        const auto typed = reinterpret_cast<Result (*)(Parameters...)>(const_cast<void*>(target));
        if constexpr (std::is_void_v<Result>) {
          typed(Argument<std::remove_cvref_t<Parameters>>::load(arguments[I])...);
          return py::none();
        } else {
          return result_to_python(typed(Argument<std::remove_cvref_t<Parameters>>::load(arguments[I])...));
        }
      }(std::index_sequence_for<Parameters...>());
    };
    return {invoke,
            reinterpret_cast<const void*>(function),
            {kTypes, sizeof...(Parameters)},
            result_annotation<Result>()};
  }

  void add_callee(unsigned forms, const char* signature, const Callee& callee, const char* doc);

  py::module_ module_;
  const char* prefix_;
};

// How an operator enters a row, with operands that it knows to be exactly those of the first overload.
py::object operate(py::handle row, Objects operands);

std::string in_place_doc(const std::string& name);

void bind_function_classes(py::module_& module);

}  // namespace tg::python
