// Complex numbers and their parts. A gradient is d/d(real) + i d/d(imag), as in PyTorch.
#pragma once

#include "autograd/var.h"

namespace tg {

// (...) complex <-> (..., 2) real, sharing memory.
Var view_as_real(const Var& z);
Var view_as_complex(const Var& pairs);
// Copies when the layout allows no view.
Var as_complex(const Var& pairs);

// Views. A real tensor is its own real part.
Var real(const Var& z);
Var imag(const Var& z);

Var make_complex(const Var& real_part, const Var& imag_part);
Var polar(const Var& radius, const Var& angle);
Var angle(const Var& z);

}  // namespace tg
