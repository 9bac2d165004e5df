// How each C++ parameter type of a bound function is recognised, converted and named in the stubs.
#pragma once

#include "bindings/device.h"
#include "ops/indexing/sorting.h"
#include "ops/random/random.h"

namespace tg::python {

struct ArgumentType {
  const char* annotation;
  bool (*accepts)(py::handle);
};

// A Var parameter that is marked `: Operand` takes numbers and arrays too.
extern const ArgumentType kOperandType;

// `load` may get None where that is the default, and then gives an empty value.
template <class T>
struct Argument;

#define TG_ARGUMENT(Type, Loaded)          \
  template <>                              \
  struct Argument<Type> {                  \
    static const ArgumentType kType;       \
    static Loaded load(py::handle object); \
  }
TG_ARGUMENT(Var, Var);
TG_ARGUMENT(VarSpan, Vars);
TG_ARGUMENT(bool, bool);
TG_ARGUMENT(int64_t, int64_t);
TG_ARGUMENT(double, double);
TG_ARGUMENT(Shape, Shape);
TG_ARGUMENT(std::string_view, std::string_view);
TG_ARGUMENT(DType, DType);
TG_ARGUMENT(Device, Device);
TG_ARGUMENT(Generator, Generator);
TG_ARGUMENT(py::handle, py::handle);
#undef TG_ARGUMENT

template <class T>
struct Argument<std::optional<T>> : Argument<T> {
  static std::optional<T> load(py::handle object) {
    return object.is_none() ? std::nullopt : std::optional<T>(Argument<T>::load(object));
  }
};

inline py::object to_python(const Selection& selection) {
  return to_python(Vars{selection.values, selection.indices});
}

template <class T>
py::object result_to_python(T&& result) {
  if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
    return py::cast(result);
  } else if constexpr (std::is_base_of_v<py::object, T>) {
    return std::forward<T>(result);
  } else {
    return to_python(std::forward<T>(result));
  }
}

template <class T>
constexpr const char* result_annotation() {
  if (std::is_same_v<T, Var>) return "Var";
  if (std::is_same_v<T, Vars>) return "tuple[Var, ...]";
  if (std::is_same_v<T, Selection>) return "ValuesIndices";
  if (std::is_same_v<T, void>) return "None";
  if (std::is_same_v<T, bool>) return "bool";
  if (std::is_same_v<T, DType>) return "dtype";
  if (std::is_same_v<T, Shape>) return "Size";
  if (std::is_same_v<T, std::string>) return "str";
  return std::is_integral_v<T> ? "int" : "Any";
}

}  // namespace tg::python
