// The parts of the module, one for each file.
#pragma once

#include "bindings/function.h"

namespace tg::python {

void bind_autograd(py::module_& module);
void bind_cuda(py::module_& module);
void bind_extensions(py::module_& module);
void bind_overrides(py::module_& module);
void bind_replay(py::module_& module);
void bind_saved_hooks(py::module_& module);
void bind_transforms(py::module_& module);

void bind_activations(Table& table);
void bind_creation(Table& table);
void bind_devices(Table& table);
void bind_elementwise(Table& table);
void bind_fourier(Table& table);
void bind_indexing(Table& table);
void bind_layers(Table& table);
void bind_linear_algebra(Table& table);
void bind_losses(Table& table);
void bind_optimizers(Table& table);
void bind_reductions(Table& table);
void bind_shapes(Table& table);
void bind_special(Table& table);
void bind_var_methods(Table& table);
void bind_view_copies(Table& table);

}  // namespace tg::python
