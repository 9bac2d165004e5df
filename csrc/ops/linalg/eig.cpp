#include "ops/linalg/eig.h"

#include "kernels/host/linalg.h"
#include "ops/elementwise/complex.h"
#include "ops/indexing/indexing.h"
#include "ops/indexing/sorting.h"
#include "ops/linalg/matrix_op.h"
#include "ops/linalg/solvers.h"

namespace tg {
namespace {

// With m = V^-1 da V:  dvalues = diag(m),  dV = V over_gaps(m), less what would change a vector's length.
// Without the vectors it has no rules, and is only applied to matrices that need none.
class Eig final : public MatrixOp {
 public:
  explicit Eig(bool wants_vectors) : MatrixOp("eig"), wants_vectors_(wants_vectors) {}

  Specs infer(const Operands& in) const override {
    const DType dtype = complex_dtype(in[0].dtype());
    return {{in[0].shape().without_last(1), dtype},
            wants_vectors_ ? Spec{in[0].shape(), dtype} : Spec::unwanted()};
  }
  void run(const Operands& in, const Operands& out) const override { kernels::eig(in[0], out[0], out[1]); }
  Reads reads(uint32_t) const override { return {.outputs = kAll}; }

  Vars vjp(VarSpan seeds, const Saved& saved) const override {
    const Var& v = saved.output(1);
    Var inner = seeds[0] ? unsqueeze(seeds[0], -1) * adjoint(v) : Var();
    if (seeds[1]) {
      const Var by_m =
          over_gaps(precise_matmul(adjoint(v), without_stretch(v, seeds[1])), conj(saved.output(0)));
      inner = add_optional(inner, precise_matmul(by_m, adjoint(v)));
    }
    const Var by_a = solve_matrices("linalg.eig", adjoint(v), inner, true, false)[0];
    return {is_complex(saved.dtype(0)) ? by_a : real(by_a)};
  }
  Vars jvp(VarSpan tangents, const Saved& saved) const override {
    const Var& v = saved.output(1);
    const Var m =
        solve_matrices("linalg.eig", v, precise_matmul(cast(tangents[0], v.dtype()), v), true, false)[0];
    return {diagonal(m), without_stretch(v, precise_matmul(v, over_gaps(m, saved.output(0))))};
  }

 private:
  static Var without_stretch(const Var& v, const Var& x) {
    return x - v * sum(real(conj(v) * x), {-2}, true);
  }

  bool wants_vectors_;
};

}  // namespace

Vars eig(const Var& a) {
  check_square("linalg.eig", a);
  Vars results = apply_all<Eig>({a}, true);
  if (!is_tracked(a) || a.numel() == 0) return results;
  // The rules leave a vector's phase free. This factor is 1, and its derivative keeps the real entry real.
  const Var& v = results[1];
  const Var phases = sgn(gather(v, -2, arg_extreme(true, abs(real(detach(v))), -2, true)));
  return {results[0], v * (conj(phases) * detach(phases))};
}

Var eigvals(const Var& a) {
  check_square("linalg.eigvals", a);
  return apply<Eig>({a}, is_tracked(a));
}

}  // namespace tg
