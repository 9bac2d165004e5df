// DLPack in both directions, in the versioned form and the older one.
#pragma once

#include "bindings/python.h"

namespace tg::python {

// A `stream` other than 0 is made to wait for the work that is queued on the GPU.
py::object to_dlpack(const Tensor& tensor, bool is_versioned, bool is_copy, int64_t stream);
Tensor from_dlpack(py::handle capsule, bool copies_unaligned);

}  // namespace tg::python
