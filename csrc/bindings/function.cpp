#include "bindings/function.h"

#include "bindings/exchange/data.h"
#include "bindings/overload.h"
#include "bindings/tables/sparse.h"

namespace tg::python {
namespace {

py::object autocast_argument(Autocast rule, py::handle argument) {
  if (is_var(argument)) return to_python(autocast(rule, var_of(argument)));
  if (!is_list_or_tuple(argument)) return owned(argument);
  py::list items;
  for (const py::handle item : argument) items.append(is_var(item) ? autocast_argument(rule, item) : item);
  return items;
}

// Who may take a function's calls over. Subclasses have no say in one that makes a tensor from sizes or data.
enum class Overriders : uint8_t { Nobody, Modes, ModesAndSubclasses };

bool is_tensors(const ArgumentType* type) {
  return type == &Argument<Var>::kType || type == &Argument<VarSpan>::kType;
}

Overriders overriders_of(std::string_view name, unsigned forms, const Callee& callee) {
  if (name.starts_with('_') && (forms & kOverridable) == 0) return Overriders::Nobody;
  const bool is_factory = (forms & kFactory) != 0;
  if (std::ranges::any_of(is_factory ? callee.types.first(1) : callee.types, is_tensors))
    return Overriders::ModesAndSubclasses;
  return std::string_view(callee.result) == "Var" ? Overriders::Modes : Overriders::Nobody;
}

// Never destroyed: storages point to the name of whatever last wrote to them.
struct Function {
  std::string name, path, doc;
  std::vector<Overload> overloads;
  Autocast autocast = Autocast::Unchanged;
  Overriders overriders = Overriders::Nobody;
  bool reads_tensors =
      false;  // so a sparse one takes the call over, even from a private function or a factory

  // A call with out= keeps its dtypes, since that fixes the result's.
  [[gnu::noinline]] py::object call_mixed(PyObject* const* args, Py_ssize_t count, PyObject* keywords) const {
    const py::tuple names = keywords ? py::reinterpret_borrow<py::tuple>(keywords) : py::tuple();
    std::vector<py::object> converted;
    std::vector<PyObject*> pointers;
    for (size_t i = 0; i < count + names.size(); ++i) {
      if (i >= static_cast<size_t>(count) && args[i] != Py_None &&
          py::str("out").equal(py::object(names[i - count])))
        return call(args, count, keywords);
      pointers.push_back(converted.emplace_back(autocast_argument(autocast, args[i])).ptr());
    }
    return call(pointers.data(), count, keywords);
  }

  py::object call(PyObject* const* args, Py_ssize_t count, PyObject* keywords) const {
    Overload::Arguments arguments;
    for (const Overload& overload : overloads) {
      if (!overload.match(args, count, keywords, arguments, nullptr)) continue;
      try {
        return overload.call(arguments, name.c_str());
      } catch (const Error& error) {
        // The error may come from one of the simpler ops that this one is made of.
        const std::string_view message = error.what();
        if (name.starts_with('_') || message.starts_with(name + ":") ||
            message.starts_with("linalg." + name + ":"))
          throw;
        throw Error(error.kind(), concat(name, ": ", error.what()));
      }
    }
    std::string message;
    for (const Overload& overload : overloads) {
      std::string reason;
      overload.match(args, count, keywords, arguments, &reason);
      message += overloads.size() == 1 ? reason : concat("\n  ", name, overload.describe(), "\n    ", reason);
    }
    fail<ErrorKind::Type>(name, ": ", overloads.size() > 1 ? "the arguments fit none of its forms:" : "",
                          message);
  }
};

// A Function that binds to the Var it is looked up on.
struct Method : Function {};

struct FunctionObject {
  py::detail::instance instance;
  vectorcallfunc vectorcall;
  Function* function;
};

Function& function_of(py::handle object) {
  return *reinterpret_cast<FunctionObject*>(object.ptr())->function;
}

PyObject* call_function(PyObject* self, PyObject* const* args, size_t count, PyObject* keywords) {
  return guarded([&] {
    const Function& function = function_of(self);
    const Objects all(args, PyVectorcall_NARGS(count) + (keywords ? PyTuple_GET_SIZE(keywords) : 0));
    if (sparse_type && function.overriders != Overriders::ModesAndSubclasses && function.reads_tensors &&
        holds_sparse(all))
      return call_overridden(self, all, all, keywords);
    if (function.overriders != Overriders::Nobody) {
      const Objects asked = function.overriders == Overriders::Modes ? Objects() : all;
      if (is_overridden(asked)) return call_overridden(self, asked, all, keywords);
    } else if (is_watched()) {
      return call_watcher(self, all, keywords);
    }
    return is_in_force(function.autocast) ? function.call_mixed(args, PyVectorcall_NARGS(count), keywords)
                                          : function.call(args, PyVectorcall_NARGS(count), keywords);
  });
}

template <auto Get>
PyObject* function_getter(PyObject* self, void*) {
  return guarded([&] { return result_to_python(Get(function_of(self))); });
}

py::list signatures_of(const Function& function) {
  py::list lines;
  for (const Overload& overload : function.overloads) lines.append(overload.describe());
  return lines;
}

// The row's summary, and what python/tapegrad/_help/ has to add. That is imported only now.
std::string description_of(const Function& function) {
  return py::module_::import("tapegrad._help")
      .attr("describe")(function.path, function.doc)
      .cast<std::string>();
}

std::string documentation_of(const Function& function) {
  std::string text;
  for (const Overload& overload : function.overloads) text += function.name + overload.describe() + "\n";
  return text + "\n" + description_of(function);
}

PyGetSetDef function_properties[] = {
    {"__name__", function_getter<[](const Function& f) { return f.name; }>},
    {"__qualname__", function_getter<[](const Function& f) { return f.path; }>},
    {"__doc__", function_getter<documentation_of>},
    {"__signature__", function_getter<[](const Function& f) { return f.overloads[0].python_signature(); }>},
    {"_signatures", function_getter<signatures_of>},
    {"_summary", function_getter<[](const Function& f) { return f.doc; }>},
    {"_description", function_getter<description_of>},
    {"_is_overridable",
     function_getter<[](const Function& f) { return f.overriders != Overriders::Nobody; }>},
    {"_autocast", function_getter<[](const Function& f) { return std::string(rule_name(f.autocast)); }>},
    {}};

// pickle finds a function again by its path in the module.
PyMethodDef methods[] = {
    {"__reduce__",
     [](PyObject* self, PyObject*) { return PyUnicode_FromString(function_of(self).path.c_str()); },
     METH_NOARGS},
    {}};

template <class T>
void bind_function_class(py::module_& module, const char* name) {
  const py::class_<T, std::unique_ptr<T, py::nodelete>> type(
      module, name, py::is_final(), py::custom_type_setup([](PyHeapTypeObject* heap_type) {
        PyTypeObject& t = heap_type->ht_type;
        t.tp_basicsize = sizeof(FunctionObject);
        t.tp_vectorcall_offset = offsetof(FunctionObject, vectorcall);
        t.tp_call = PyVectorcall_Call;
        t.tp_getset = function_properties;
        t.tp_methods = methods;
        t.tp_repr = [](PyObject* self) {
          return PyUnicode_FromFormat("<tapegrad function %s>", function_of(self).name.c_str());
        };
        t.tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_DISALLOW_INSTANTIATION;
        if constexpr (std::is_same_v<T, Method>) {
          t.tp_flags |= Py_TPFLAGS_METHOD_DESCRIPTOR;
          t.tp_descr_get = [](PyObject* self, PyObject* owner, PyObject*) {
            return owner && owner != Py_None ? PyMethod_New(self, owner) : Py_NewRef(self);
          };
        }
      }));
}

// The Function or Method that `scope` has under this attribute, made if it is not there yet.
template <class T>
Function& function_in(py::handle scope, const std::string& attribute, const std::string& name) {
  if (const py::object known = scope.attr("__dict__").attr("get")(attribute); !known.is_none())
    return function_of(known);
  T* function = new T{};
  function->name = name;
  function->path = std::is_same_v<T, Method> ? "Var." + attribute : attribute;
  const py::object object = py::cast(function, py::return_value_policy::reference);
  reinterpret_cast<FunctionObject*>(object.ptr())->vectorcall = call_function;
  reinterpret_cast<FunctionObject*>(object.ptr())->function = function;
  py::setattr(scope, attribute.c_str(), object);
  return *function;
}

py::handle var_class() { return reinterpret_cast<PyObject*>(var_type); }

Vars operands_of(const Pointwise& op, PyObject* const* arguments) {
  Vars operands;
  for (int i = 0; i < op.arity(); ++i) operands.push_back(Argument<Var>::load(arguments[i]));
  return operands;
}

std::string name_in(std::string_view signature) {
  return std::string(signature.substr(0, signature.find('(')));
}

// A method's first argument is always a Var.
std::string as_method(std::string signature) {
  const size_t start = signature.find('(') + 1;
  return signature.replace(start, signature.find_first_of(",)", start) - start, "self");
}

}  // namespace

py::object operate(py::handle row, Objects operands) {
  const Function& function = function_of(row);
  if (is_in_force(function.autocast))
    return function.call_mixed(operands.data(), std::ssize(operands), nullptr);
  // The full call finds the number that stands for an integer beyond int64.
  for (PyObject* operand : operands) {
    if (!Py_IS_TYPE(operand, var_type) && !PyFloat_CheckExact(operand) && is_huge_integer(operand))
      return function.call(operands.data(), std::ssize(operands), nullptr);
  }
  return function.overloads[0].call_exactly(operands.data(), function.name.c_str());
}

std::string in_place_doc(const std::string& name) { return "The in-place form of `" + name + "`."; }

void bind_function_classes(py::module_& module) {
  bind_function_class<Function>(module, "_Function");
  bind_function_class<Method>(module, "_Method");
}

void Table::add_callee(unsigned forms, const char* signature, const Callee& callee, const char* doc) {
  using Form = Overload::Form;
  const std::string name = name_in(signature);
  const auto add = [&](Function& function, const std::string& text, Form form) {
    const bool writes = form == Form::WritingMethod;
    function.overloads.emplace_back(text, callee, form, (forms & kFactory) != 0 && !writes);
    if (function.doc.empty()) function.doc = writes ? in_place_doc(name) : doc;
    if (forms >= kFirstRuleBit && !writes) function.autocast = static_cast<Autocast>(forms / kFirstRuleBit);
    function.overriders = std::max(function.overriders, overriders_of(name, forms, callee));
    function.reads_tensors |=
        function.overriders != Overriders::Nobody || std::ranges::any_of(callee.types, is_tensors);
  };
  if ((forms & kFunction) != 0)
    add(function_in<Function>(module_, prefix_ + name, name), signature, Form::Function);
  if ((forms & kMethod) != 0)
    add(function_in<Method>(var_class(), name, name), as_method(signature), Form::Method);
  if ((forms & kInPlace) != 0)
    add(function_in<Method>(var_class(), name + "_", name + "_"), as_method(signature), Form::WritingMethod);
}

void Table::add_pointwise(unsigned forms, const char* signature, const Pointwise& op, const char* doc) {
  static constexpr const ArgumentType* kTypes[] = {&Argument<Var>::kType, &Argument<Var>::kType,
                                                   &Argument<Var>::kType};
  Callee callee{[](const void* target, PyObject* const* arguments, const char*) {
                  const auto& pointwise = *static_cast<const Pointwise*>(target);
                  return to_python(apply(pointwise, operands_of(pointwise, arguments)));
                },
                &op, std::span(kTypes).first(op.arity()), "Var"};
  add_callee(forms & ~kInPlace, signature, callee, doc);
  if ((forms & kInPlace) == 0) return;
  callee.result = "None";
  callee.invoke = [](const void* target, PyObject* const* arguments, const char* name) -> py::object {
    const auto& pointwise = *static_cast<const Pointwise*>(target);
    pointwise.in_place(name, var_of(arguments[0]), operands_of(pointwise, arguments));
    return py::none();
  };
  const std::string name = name_in(signature);
  add_callee(kMethod, (name + "_" + (signature + name.size())).c_str(), callee, in_place_doc(name).c_str());
}

void Table::alias(const char* name, const char* existing) {
  const std::string old_name = existing;
  if (py::hasattr(module_, existing)) module_.attr(name) = module_.attr(existing);
  for (const char* suffix : {"", "_"}) {
    const py::object method = py::getattr(var_class(), (old_name + suffix).c_str(), py::none());
    if (!method.is_none()) py::setattr(var_class(), (std::string(name) + suffix).c_str(), method);
  }
}

}  // namespace tg::python
