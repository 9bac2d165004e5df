// The `memory_format` argument, which chooses between row-major order and the channels last.
#pragma once

#include "autograd/basic_ops.h"
#include "bindings/python.h"
#include "core/memory_format.h"

namespace tg::python {

inline MemoryFormat format_from(py::handle format) {
  if (format.is_none()) return MemoryFormat::Preserve;
  for (int i = 0; i < kMemoryFormatCount; ++i) {
    const auto candidate = static_cast<MemoryFormat>(i);
    if (format.is(package_type("memory_format").attr(format_name(candidate)))) return candidate;
  }
  fail<ErrorKind::Type>("memory_format must be one such as contiguous_format, not ", type_name(format));
}

inline Var in_format(const Var& x, py::handle format) { return tg::in_format(x, format_from(format)); }

inline bool has_format(const Var& x, py::handle format) { return lies_in(x.value(), format_from(format)); }

}  // namespace tg::python
