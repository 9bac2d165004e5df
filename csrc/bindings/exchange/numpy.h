// Exchange with NumPy, without copying wherever the memory allows.
#pragma once

#include "bindings/python.h"

namespace tg::python {

bool is_array(py::handle object);
bool is_numpy_number(py::handle object);
py::object builtin_number_of(py::handle numpy_number);

// Unaligned and byte-swapped arrays cannot be shared. They give a copy that refuses writes, which the array
// would never see.
// With `is_ours`, no program has the array, so saved values need not be checked against writes to it.
Tensor tensor_of_array(py::handle array_like, bool is_ours = false);

py::object array_of(const Tensor& tensor);

// The Tensor over someone else's elements, which are aligned and `strides` elements apart.
Tensor borrowed_tensor(void* first, Shape shape, Strides strides, DType dtype, std::shared_ptr<void> owner,
                       bool is_writable, Device device = Device::Cpu);

// Refuses a Var whose derivative would be lost in silence.
const Tensor& exportable(const char* op, const Var& var);

}  // namespace tg::python
