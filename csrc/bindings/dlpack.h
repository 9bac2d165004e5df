// DLPack in both directions, in the versioned form and the older one.
#pragma once

#include "bindings/python.h"

namespace tg::python {

py::object to_dlpack(const Tensor& tensor, bool is_versioned, bool is_copy);
Tensor from_dlpack(py::handle capsule);

}  // namespace tg::python
