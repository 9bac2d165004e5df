// Tells a Python object of every op that a call runs. tapegrad.onnx is built on it.
#pragma once

#include "bindings/python.h"

namespace tg::python {

void bind_listener(py::module_& module);

}  // namespace tg::python
