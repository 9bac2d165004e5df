// Matrix factorizations, all batched.
//
// `cholesky` and `eigh` read one triangle and take the matrix to be Hermitian, so their derivatives are
// those along Hermitian directions. Complex vectors are scaled so that their largest entry is real and
// positive, which gives them a derivative. Vectors of repeated values have none, and give NaN.
#pragma once

#include <string_view>

#include "autograd/var.h"

namespace tg {

Var cholesky(const Var& a, bool is_upper);
// (factor, info). Unless it checks, a matrix that is not positive-definite gets the order of the first
// leading minor that is not as its info, and a factor that is right only before that.
Vars cholesky_with_info(const Var& a, bool is_upper, bool checks);

// (values, vectors), in ascending order. `triangle` is "L" or "U".
Vars eigh(const Var& a, std::string_view triangle);
Var eigvalsh(const Var& a, std::string_view triangle);

// (u, values, vh), in descending order.
Vars svd(const Var& a, bool is_full);
Var svdvals(const Var& a);

// (q, r). The mode is "reduced", "complete" or "r".
Vars qr(const Var& a, std::string_view mode);

}  // namespace tg
