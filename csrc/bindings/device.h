// The class `device`, and how a device's name becomes one that tensors can live on.
#pragma once

#include "bindings/python.h"

namespace tg::python {

// A `device`, a name such as "cuda:0", or the index of a GPU.
bool names_device(py::handle object);

// Starts the GPU if that is what it names. Throws for a device that cannot be used, and says why.
Device open_device(py::handle name);

py::object to_python(Device device);

void bind_device_class(py::module_& module);

}  // namespace tg::python
