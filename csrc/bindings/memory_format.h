// The `memory_format` argument, which chooses between row-major order and the channels last.
#pragma once

#include "autograd/basic_ops.h"
#include "bindings/python.h"

namespace tg::python {

// The strides that a format asks for; none for None and preserve_format.
inline std::optional<Strides> strides_for(py::handle format, const Shape& shape) {
  if (format.is_none()) return std::nullopt;
  if (!py::isinstance(format, package_type("memory_format")))
    fail<ErrorKind::Type>("memory_format must be one such as contiguous_format, not ",
                          Py_TYPE(format.ptr())->tp_name);
  const std::string name = py::str(format.attr("name"));
  if (name == "preserve_format") return std::nullopt;
  if (name == "contiguous_format") return contiguous_strides(shape);
  const int rank = name == "channels_last" ? 4 : 5;
  if (shape.size() != rank) fail(name, " needs ", rank, " dimensions, but the shape is ", shape);
  Strides strides = contiguous_strides(shape.first(1) + shape.last(rank - 2) + Shape{shape[1]});
  strides.pop_back();
  strides.insert(1, 1);
  return strides;
}

// x itself if it is laid out so, and otherwise a copy that is.
inline Var in_format(const Var& x, py::handle format) {
  const std::optional<Strides> strides = strides_for(format, x.shape());
  return !strides || x.value().has_strides(*strides) ? x : copy_of(x, x.dtype(), *strides);
}

}  // namespace tg::python
