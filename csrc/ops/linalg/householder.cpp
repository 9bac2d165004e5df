#include "ops/linalg/householder.h"

#include "kernels/host/linalg.h"
#include "ops/linalg/decompositions.h"
#include "ops/linalg/lu.h"
#include "ops/linalg/matrix_op.h"
#include "ops/linalg/solvers.h"

namespace tg {
namespace {

class Reflectors final : public Constant {
 public:
  Reflectors() : Constant("geqrf") {}
  Specs infer(const Operands& in) const override {
    const Tensor& a = in[0];
    return {{a.shape(), a.dtype()},
            {a.shape().without_last(2) + Shape{std::min(a.size(-2), a.size(-1))}, a.dtype()}};
  }
  void run(const Operands& in, const Operands& out) const override {
    kernels::householder(in[0], out[0], out[1]);
  }
};
const Reflectors reflectors_op;

// (packed, scales, c) -> Q c or Q^H c. Without c, Q's first columns.
class Reflect final : public Shortcut {
 public:
  Reflect(const char* name, bool is_adjoint) : Shortcut(name), is_adjoint_(is_adjoint) {}
  Specs infer(const Operands& in) const override {
    return {{in[in.size() > 2 ? 2 : 0].shape(), in[0].dtype()}};
  }
  void run(const Operands& in, const Operands& out) const override {
    kernels::reflect(in[0], in[1], is_adjoint_, in.size() > 2 ? in[2] : Tensor(), out[0]);
  }

  // With S = diag(scales):  Q = 1 - V (1 + S above(V^H V))^-1 S V^H. The adjoint has conj(S), and takes the
  // part below the diagonal.
  Vars composite(VarSpan in) const override {
    const Var& packed = in[0];
    const Var v = unit_lower(narrow(packed, -1, 0, in[1].size(-1)));
    const Var s = unsqueeze(is_adjoint_ ? conj(in[1]) : in[1], -1);
    const bool has_c = in.size() > 2;
    const Var c = has_c ? in[2] : eye(packed.size(-2), packed.size(-1), packed.dtype(), packed.device());
    const Var along = has_c ? precise_matmul(adjoint(v), c) : adjoint(narrow(v, -2, 0, packed.size(-1)));
    const Var overlaps = s * precise_matmul(adjoint(v), v);
    return {c - precise_matmul(v, over_triangle(overlaps, is_adjoint_ ? kUnitLower : kUnitUpper, s * along))};
  }

 private:
  bool is_adjoint_;
};

void check_reflectors(const char* op, const Var& packed, const Var& scales) {
  check_matrices(op, packed);
  if (scales.dtype() != packed.dtype() || scales.rank() != packed.rank() - 1 ||
      scales.shape().without_last(1) != packed.shape().without_last(2) ||
      scales.size(-1) > std::min(packed.size(-2), packed.size(-1))) {
    fail(op, ": tau of ", scales.dtype(), " and shape ", scales.shape(), " does not fit reflectors of ",
         packed.dtype(), " and shape ", packed.shape());
  }
}

}  // namespace

// By the formula above, 1 - Q is V times an upper triangle whose diagonal is the scales. So they are its LU
// factors, and have their derivatives from those of QR and LU.
Vars geqrf(const Var& a) {
  check_matrices("geqrf", a);
  Vars plain = apply_all(reflectors_op, {detach(a)});
  if (!is_tracked(a) || a.numel() == 0) return plain;
  const int64_t m = a.size(-2);
  const int64_t k = plain[1].size(-1);
  // A real reflector of one row does nothing, and its scale is always 0.
  const int64_t moving = k == m && !is_complex(a.dtype()) ? k - 1 : k;
  const Vars factors = qr(a, "reduced");
  const Var x = eye(m, moving, a.dtype(), a.device()) - narrow(factors[0], -1, 0, moving);
  const Var vectors = tril(narrow(plain[0], -1, 0, moving), -1);
  const Var upper =
      over_triangle(narrow(vectors, -2, 0, moving), kUnitLower, narrow(detach(x), -2, 0, moving));
  const Var both = as_unpivoted_lu(
      x, vectors + padded_like(triu(upper, 1) + diag_embed(narrow(plain[1], -1, 0, moving)), x));
  return {padded_like(tril(both, -1), a) + padded_like(factors[1], a),
          cat({diagonal(both), narrow(plain[1], -1, moving, k - moving)}, -1)};
}

Var householder_product(const Var& packed, const Var& scales) {
  check_reflectors("linalg.householder_product", packed, scales);
  if (packed.size(-2) < packed.size(-1))
    fail("linalg.householder_product: needs no more columns than rows, not shape ", packed.shape());
  return apply<Reflect>({packed, scales}, "linalg.householder_product", false);
}

Var ormqr(const Var& packed, const Var& scales, const Var& c, bool is_left, bool is_adjoint) {
  check_reflectors("ormqr", packed, scales);
  if (c.dtype() != packed.dtype() || c.rank() != packed.rank() ||
      c.shape().without_last(2) != packed.shape().without_last(2) ||
      c.size(is_left ? -2 : -1) != packed.size(-2)) {
    fail("ormqr: cannot multiply ", c.dtype(), " of shape ", c.shape(), " by reflectors of ", packed.dtype(),
         " and shape ", packed.shape());
  }
  if (scales.size(-1) != std::min(packed.size(-2), packed.size(-1)))
    fail("ormqr: reflectors of shape ", packed.shape(), " need a tau for each, not shape ", scales.shape());
  if (is_left) return apply<Reflect>({packed, scales, c}, "ormqr", is_adjoint);
  return adjoint(apply<Reflect>({packed, scales, adjoint(c)}, "ormqr", !is_adjoint));
}

}  // namespace tg
