// The `memory_format` argument, which chooses between row-major order and the channels last.
#pragma once

#include "autograd/basic_ops.h"
#include "bindings/python.h"

namespace tg::python {

inline std::string format_name(py::handle format) {
  if (format.is_none()) return "preserve_format";
  if (!py::isinstance(format, package_type("memory_format")))
    fail<ErrorKind::Type>("memory_format must be one such as contiguous_format, not ", type_name(format));
  return py::str(format.attr("name"));
}

// The only rank that a format applies to, if there is one.
inline std::optional<int> rank_for(std::string_view name) {
  if (name == "channels_last") return 4;
  return name == "channels_last_3d" ? std::optional(5) : std::nullopt;
}

// The strides of any format but preserve_format.
inline Strides strides_for(std::string_view name, const Shape& shape) {
  const int rank = rank_for(name).value_or(0);
  if (rank == 0) return contiguous_strides(shape);
  if (shape.size() != rank) fail(name, " needs ", rank, " dimensions, but the shape is ", shape);
  Strides strides = contiguous_strides(shape.first(1) + shape.last(rank - 2) + Shape{shape[1]});
  strides.pop_back();
  strides.insert(1, 1);
  return strides;
}

// x itself if it is laid out so, and otherwise a copy that is.
inline Var in_format(const Var& x, py::handle format) {
  const std::string name = format_name(format);
  if (name == "preserve_format") return x;
  const Strides strides = strides_for(name, x.shape());
  return x.value().has_strides(strides) ? x : copy_of(x, x.dtype(), strides);
}

inline bool has_format(const Var& x, py::handle format) {
  const std::string name = format_name(format);
  return rank_for(name).value_or(x.rank()) == x.rank() && x.value().has_strides(strides_for(name, x.shape()));
}

}  // namespace tg::python
