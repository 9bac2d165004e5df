#include "bindings/overload.h"

#include "autograd/write.h"
#include "bindings/exchange/data.h"
#include "core/scoped_value.h"
#include "ops/shape/creation.h"

namespace tg::python {
namespace {

// The literals that signatures use; evaluating them in Python would slow the import.
py::object parse_literal(const std::string& text) {
  if (text == "None") return py::none();
  if (text == "True" || text == "False") return py::bool_(text == "True");
  if (text == "()") return py::tuple();
  if (text.starts_with('\'')) return py::str(text.substr(1, text.size() - 2));
  if (text.find_first_of(".e") != std::string::npos) return py::float_(py::str(text));
  return py::int_(std::stoll(text));
}

std::string_view before(std::string_view text, std::string_view separator) {
  return text.substr(0, text.find(separator));
}

std::string_view after(std::string_view text, std::string_view separator) {
  const size_t at = text.find(separator);
  return at == std::string_view::npos ? std::string_view() : text.substr(at + separator.size());
}

// Removes the first parameter from a list, and returns it. A comma in brackets belongs to an annotation.
std::string_view take_parameter(std::string_view& list) {
  size_t end = 0;
  for (int depth = 0; end < list.size() && (depth > 0 || list[end] != ','); ++end)
    depth += list[end] == '[' ? 1 : list[end] == ']' ? -1 : 0;
  const std::string_view first = list.substr(0, end);
  list.remove_prefix(std::min(end + 2, list.size()));
  return first;
}

std::string name_of(py::handle name) { return py::repr(name); }

// NumPy's spellings, which PyTorch takes too, and a name that Python reserves.
const char* canonical_name(py::handle keyword) {
  static constexpr std::pair<const char*, const char*> kSpellings[] = {
      {"axis", "dim"}, {"keepdims", "keepdim"}, {"x", "input"},   {"a", "input"},
      {"x1", "input"}, {"x2", "other"},         {"from", "from_"}};
  for (const auto& [spelling, name] : kSpellings) {
    if (PyUnicode_CompareWithASCIIString(keyword.ptr(), spelling) == 0) return name;
  }
  return nullptr;
}

const ArgumentType kLayoutType{
    "layout", [](py::handle value) { return py::isinstance(value, package_type("layout")); }};

bool is_sparse_layout(py::handle layout) {
  return !layout.is_none() && !layout.is(py::object(package_type("layout").attr("strided")));
}

void write_out(const char* name, const Var& out, const Var& result) {
  if (out.numel() == 0 && out.shape() != result.shape() && !out.requires_grad())
    out.set_data(empty(result.shape(), out.dtype(), out.device()));
  write_result(name, out, result);
}

// Whether a call takes its result's dtype from its operands, and has none that is inexact.
bool is_among_integers(std::string_view op, std::span<PyObject* const> arguments) {
  const auto is_inexact_argument = [](py::handle value) {
    if (const std::optional<DType> dtype = is_var(value) ? var_of(value).dtype() : dtype_from(value))
      return is_inexact(*dtype);
    return PyFloat_Check(value.ptr()) || PyComplex_Check(value.ptr());
  };
  return (op == "full" || op == "arange" || std::ranges::any_of(arguments, is_var)) &&
         std::ranges::none_of(arguments, is_inexact_argument);
}

}  // namespace

Overload::Overload(std::string_view signature, Callee callee, Form form, bool is_factory)
    : callee_(callee), form_(form), result_(after(signature, " -> ")) {
  const bool is_mutator = before(signature, "(").ends_with('_') && std::string_view(callee.result) == "None";
  returns_self_ = is_mutator || form == Form::WritingMethod;
  if (result_.empty()) result_ = returns_self_ ? "Var" : callee.result;
  if (py::hasattr(package_type("NAMED_RESULTS"), result_.c_str()))
    result_type_ = package_type(result_.c_str());

  std::string_view rest = after(before(signature, " -> "), "(");
  bool is_keyword_only = false;
  for (rest.remove_suffix(1); !rest.empty();) {
    const std::string_view text = take_parameter(rest);
    if (text != "*") {
      if (parameters_.size() == callee.types.size())
        fail("the signature ", signature, " has too many parameters");
      add_parameter(text, callee.types[parameters_.size()]);
      positional_ += is_keyword_only ? 0 : 1;
    }
    is_keyword_only |= text.starts_with('*');
  }
  if (parameters_.size() != callee.types.size()) fail("the signature ", signature, " has too few parameters");
  if (form == Form::Function && (result_ == "Var" || result_type_) && !is_mutator &&
      !signature.starts_with('_')) {
    out_ = static_cast<int>(parameters_.size());
    add_parameter("out=None", result_type_ ? &Argument<VarSpan>::kType : &Argument<Var>::kType);
  }
  if (is_factory) {
    device_ = static_cast<int>(parameters_.size());
    add_parameter("device=None", &Argument<Device>::kType);
    add_parameter("requires_grad=False", &Argument<bool>::kType);
    add_parameter("pin_memory=False", &Argument<bool>::kType);
    add_parameter("layout=None", &kLayoutType);
  }
  if (parameters_.size() > kMostParameters) fail("the signature ", signature, " is too long");
}

// "*size", "other: Operand" or "dim=None"
void Overload::add_parameter(std::string_view text, const ArgumentType* type) {
  const bool is_variadic = text.starts_with('*');
  const std::string_view annotation = after(before(text, "="), ": ");
  const std::string name(before(before(text.substr(is_variadic ? 1 : 0), "="), ":"));
  const py::object fallback =
      after(text, "=").empty() ? py::object() : parse_literal(std::string(after(text, "=")));
  if (annotation.starts_with(kOperandType.annotation)) type = &kOperandType;
  const bool takes_none = (fallback && fallback.is_none()) || annotation.ends_with("| None");
  std::string described(annotation.empty() ? type->annotation : annotation);
  if (takes_none && !described.ends_with("| None")) described += " | None";
  parameters_.push_back({checked(PyUnicode_InternFromString(name.c_str())), fallback, described, type,
                         is_variadic, takes_none});
}

int Overload::find(py::handle keyword) const {
  const auto index_where = [&](const auto& matches) {
    const auto found = std::ranges::find_if(parameters_, matches, &Parameter::name);
    return found == parameters_.end() ? -1 : static_cast<int>(found - parameters_.begin());
  };
  int index = index_where([&](const py::object& name) { return name.is(keyword); });
  if (index < 0)
    index = index_where(
        [&](const py::object& name) { return PyUnicode_Compare(name.ptr(), keyword.ptr()) == 0; });
  if (const char* other = index < 0 ? canonical_name(keyword) : nullptr) {
    index = index_where(
        [&](const py::object& name) { return PyUnicode_CompareWithASCIIString(name.ptr(), other) == 0; });
  }
  return index;
}

bool Overload::match(PyObject* const* args, Py_ssize_t count, PyObject* keywords, Arguments& matched,
                     std::string* reason) const {
  const auto refuse = [reason](const auto& explain) {
    if (reason) *reason = explain();
    return false;
  };
  const auto size = static_cast<int>(parameters_.size());
  const int last = positional_ - 1;
  PyObject** values = matched.values;
  std::fill_n(values, size, nullptr);
  std::copy_n(args, std::min<Py_ssize_t>(count, positional_), values);
  // A *parameter takes its items one by one, or as a single sequence.
  if (last >= 0 && parameters_[last].is_variadic && count > last &&
      (count > positional_ || !parameters_[last].type->accepts(args[last]))) {
    matched.packed = py::tuple(count - last);
    for (Py_ssize_t i = last; i < count; ++i)
      PyTuple_SET_ITEM(matched.packed.ptr(), i - last, Py_NewRef(args[i]));
    values[last] = matched.packed.ptr();
  } else if (count > positional_) {
    const int self = form_ == Form::Function ? 0 : 1;
    return refuse([&] {
      return concat("takes at most ", positional_ - self, " positional arguments, but got ", count - self);
    });
  }
  for (Py_ssize_t i = 0; keywords && i < PyTuple_GET_SIZE(keywords); ++i) {
    const py::handle keyword = PyTuple_GET_ITEM(keywords, i);
    const int index = find(keyword);
    if (index < 0) return refuse([&] { return "has no argument " + name_of(keyword); });
    if (values[index])
      return refuse([&] { return "got two values for " + name_of(parameters_[index].name); });
    values[index] = args[count + i];
  }
  for (int i = 0; i < size; ++i) {
    const Parameter& parameter = parameters_[i];
    if (!values[i]) {
      values[i] = parameter.fallback.ptr();
      if (!values[i]) return refuse([&] { return "needs the argument " + name_of(parameter.name); });
    } else if (!(values[i] == Py_None && parameter.takes_none) && !parameter.type->accepts(values[i])) {
      return refuse([&] {
        return concat(
            "the argument ", name_of(parameter.name), " must be ", parameter.annotation, ", not this ",
            Py_TYPE(parameter.is_variadic && count == positional_ ? args[last] : values[i])->tp_name);
      });
    }
  }
  return true;
}

Device Overload::factory_device(PyObject* const* values) const {
  if (values[device_] != Py_None) return open_device(values[device_]);
  if (out_ >= 0 && values[out_] != Py_None) return var_of(values[out_]).device();
  const ArgumentType* first = parameters_[0].type;
  const bool may_follow = first == &Argument<Var>::kType || first == &Argument<py::handle>::kType;
  return may_follow && is_var(values[0]) ? var_of(values[0]).device() : default_device;
}

py::object Overload::call(Arguments& arguments, const char* name) const {
  PyObject** values = arguments.values;
  std::optional<ScopedValue<Device>> placed;
  if (device_ >= 0) placed.emplace(default_device, factory_device(values));
  if (device_ >= 0 && is_sparse_layout(values[device_ + 3])) return call_sparse_factory(values, name);
  const std::span<PyObject*> operands(values, callee_.types.size());
  std::vector<py::object> copies;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (parameters_[i].type != &kOperandType || !is_huge_integer(values[i]) ||
        !is_among_integers(name, operands))
      continue;
    const bool is_true_division =
        std::string_view(name).starts_with("div") && (operands.size() == 2 || values[2] == Py_None);
    values[i] =
        copies.emplace_back(integer_operand(is_true_division ? "true_divide" : name, values[i])).ptr();
  }
  const py::handle target = form_ == Form::WritingMethod ? values[0]
                            : out_ >= 0 && !result_type_ ? values[out_]
                                                         : Py_None;
  if (target.is_none()) return finish(callee_.invoke(callee_.target, values, name), arguments, name);
  // A rule may save an operand that the write is about to change, so it gets a copy.
  const bool is_recorded = std::ranges::any_of(
      operands, [](py::handle value) { return is_var(value) && is_tracked(var_of(value)); });
  for (PyObject*& value : operands) {
    if (is_recorded && is_var(value))
      value = copies.emplace_back(to_python(protect_from_write(var_of(value), var_of(target)))).ptr();
  }
  const py::object result = callee_.invoke(callee_.target, values, name);
  (out_ >= 0 ? write_out : write_result)(name, var_of(target), var_of(result));
  return owned(target);
}

// Zeros have no entries, so only their shape and dtype are made. The other factories' results are converted.
py::object Overload::call_sparse_factory(PyObject* const* values, const char* name) const {
  if (out_ >= 0 && values[out_] != Py_None) fail(name, ": a sparse result cannot go to out=");
  const std::string_view op = name;
  const bool is_blank = op.find("zeros") != op.npos || op.find("empty") != op.npos;
  const Device device = default_device;
  const py::object dense = [&] {
    const ScopedValue outlining(default_device, is_blank ? Device::Meta : device);
    return callee_.invoke(callee_.target, values, name);
  }();
  return py::module_::import("tapegrad.sparse._building")
      .attr("from_factory")(dense, is_blank, concat(device), py::handle(values[device_ + 3]),
                            py::handle(values[device_ + 1]));
}

py::object Overload::finish(py::object result, const Arguments& arguments, const char* name) const {
  if (returns_self_) return owned(arguments.values[0]);
  if (device_ >= 0) {
    const auto is_set = [&](int i) {
      return arguments.values[i] != Py_False && Argument<bool>::load(arguments.values[i]);
    };
    if (is_set(device_ + 2)) result = to_python(pinned(var_of(result)));
    if (is_set(device_ + 1)) var_of(result).set_requires_grad(true);
  }
  if (!result_type_) return result;
  if (out_ >= 0 && arguments.values[out_] != Py_None) {
    const Vars outs = Argument<VarSpan>::load(arguments.values[out_]);
    const Vars results = Argument<VarSpan>::load(result);
    if (outs.size() != results.size())
      fail<ErrorKind::Type>(name, ": out needs ", results.size(), " tensors, not ", outs.size());
    for (int i = 0; i < outs.size(); ++i) write_out(name, outs[i], results[i]);
    result = to_python(outs);
  }
  return checked(PyTuple_Type.tp_new(reinterpret_cast<PyTypeObject*>(result_type_.ptr()),
                                     py::make_tuple(result).ptr(), nullptr));
}

std::string Overload::describe() const {
  std::string text;
  for (int i = 0; const Parameter& parameter : parameters_) {
    if (i > 0) text += i == positional_ && !parameters_[i - 1].is_variadic ? ", *, " : ", ";
    if (i == 0 && positional_ == 0) text += "*, ";
    if (i++ == 0 && form_ != Form::Function) {
      text += "self";
      continue;
    }
    text += concat(parameter.is_variadic ? "*" : "", std::string(py::str(parameter.name)), ": ",
                   parameter.annotation);
    if (parameter.is_variadic && parameter.type == &Argument<VarSpan>::kType) text += " | Var";
    if (parameter.fallback && !parameter.is_variadic) text += " = " + name_of(parameter.fallback);
  }
  return concat("(", text, ") -> ", result_);
}

py::object Overload::python_signature() const {
  const py::module_ inspect = py::module_::import("inspect");
  const py::object type = inspect.attr("Parameter");
  py::list parameters;
  for (int i = 0; const Parameter& parameter : parameters_) {
    const char* kind = parameter.is_variadic ? "VAR_POSITIONAL"
                       : i < positional_     ? "POSITIONAL_OR_KEYWORD"
                                             : "KEYWORD_ONLY";
    const py::object fallback =
        parameter.fallback && !parameter.is_variadic ? parameter.fallback : type.attr("empty");
    parameters.append(type(parameter.name, type.attr(kind), py::arg("default") = fallback));
    ++i;
  }
  return inspect.attr("Signature")(parameters);
}

}  // namespace tg::python
