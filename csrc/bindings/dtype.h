// The class `dtype`, whose objects show Python the table of core/dtype.h.
#pragma once

#include "bindings/python.h"

namespace tg::python {

void bind_dtype_class(py::module_& module);

}  // namespace tg::python
