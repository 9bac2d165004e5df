#include "ops/linalg/spectral.h"

#include <cmath>

#include "kernels/convert.h"
#include "ops/elementwise/complex.h"
#include "ops/indexing/indexing.h"
#include "ops/indexing/sorting.h"
#include "ops/linalg/decompositions.h"
#include "ops/linalg/matrix_op.h"
#include "ops/linalg/solvers.h"
#include "ops/shape/creation.h"
#include "ops/shape/views.h"

namespace tg {
namespace {

// Golub and Pereyra's derivative, at constant rank. Unlike the SVD's, it allows repeated singular values.
class PseudoInverse final : public Attached {
 public:
  PseudoInverse() : Attached("pinv") {}

  Vars vjp(VarSpan seeds, const Saved& saved) const override {
    const Var& p = saved.output();
    return {slope(adjoint(p), adjoint(saved.input(0)), seeds[0])};
  }
  Vars jvp(VarSpan tangents, const Saved& saved) const override {
    return {slope(saved.output(), saved.input(0), tangents[0])};
  }

 private:
  // -p t p + p p^H t^H (1 - a p) + (1 - p a) t^H p^H p, by way of squares of the shorter side alone.
  static Var slope(const Var& p, const Var& a, const Var& t) {
    if (a.size(-2) < a.size(-1)) return adjoint(slope(adjoint(p), adjoint(a), adjoint(t)));
    // p p^H may overflow where the slope does not.
    const Var scale = nonzero_or_one(vector_norm(detach(p), 2, {-2, -1}, true));
    const Var left = precise_matmul(p / scale, adjoint(p), adjoint(t) * scale);
    const Var right = precise_matmul(adjoint(precise_matmul(p, t)), p);
    return left - precise_matmul(left, a, p) + right - precise_matmul(p, a, right) - precise_matmul(p, t, p);
  }
};
const PseudoInverse pseudo_inverse_op;

// (a, value) -> value, with the derivatives of a
class AsGiven final : public Attached {
 public:
  AsGiven() : Attached("hermitian") {}
  Vars vjp(VarSpan seeds, const Saved&) const override { return {seeds[0]}; }
  Vars jvp(VarSpan tangents, const Saved&) const override { return {tangents[0]}; }
};
const AsGiven as_given_op;

double rounding_tolerance(const Var& a) {
  return float_limits(a.dtype()).epsilon * static_cast<double>(std::max(a.size(-2), a.size(-1)));
}

// (a, b) -> (x, rank)
class PivotedLeastSquares final : public Constant {
 public:
  explicit PivotedLeastSquares(double tolerance) : Constant("lstsq"), tolerance_(tolerance) {}
  Specs infer(const Operands& in) const override {
    const Shape batch = in[0].shape().without_last(2);
    return {{batch + Shape{in[0].size(-1), in[1].size(-1)}, in[0].dtype()}, {batch, DType::Int64}};
  }
  void run(const Operands& in, const Operands& out) const override {
    kernels::least_squares(in[0], in[1], tolerance_, out[0], out[1]);
  }

 private:
  double tolerance_;
};

Var are_kept(const Var& a, const Var& values, const Tolerance& tolerance) {
  if (values.size(-1) == 0) return gt(values, 0);
  const auto for_each_value = [](const Var& bound) -> Var {
    if (is_complex(bound.dtype())) fail("linalg: a tolerance must be real, not ", bound.dtype());
    return bound.rank() == 0 ? bound : unsqueeze(bound, -1);
  };
  const Var largest = narrow(detach(values), -1, 0, 1);
  const Var relative =
      largest * (tolerance.relative ? for_each_value(tolerance.relative) : rounding_tolerance(a));
  if (!tolerance.absolute) return gt(values, clamp_min(relative, 0));
  const Var absolute = for_each_value(tolerance.absolute);
  const Var is_above_relative = gt(values, relative);
  return logical_and(gt(values, absolute),
                     tolerance.relative ? is_above_relative : logical_or(is_above_relative, gt(absolute, 0)));
}

// Whether a bound may be above this one.
bool may_exceed(const Var& bound, double limit) {
  return bound && (!bound.value().is_number() || kernels::read<double>(bound.value()) > limit);
}

Var invert_factors(const Vars& factors, const Var& is_kept) {
  const Var inverted = where(is_kept, 1 / where(is_kept, factors[1], 1), 0);
  return precise_matmul(adjoint(factors[2]) * unsqueeze(inverted, -2), adjoint(factors[0]));
}

// From the eigenvectors, which take half the time.
Vars svd_of_hermitian(const Var& a) {
  const Vars spectrum = eigh(a, "L");
  const auto [values, order] = sort(abs(spectrum[0]), -1, true);
  const Var vectors = take_along_dim(spectrum[1], unsqueeze(order, -2), -1);
  return {where(unsqueeze(lt(gather(spectrum[0], -1, order), 0), -2), -vectors, vectors), values,
          adjoint(vectors)};
}

Var pseudo_inverse(const Var& a, const Vars& detached_factors, const Tolerance& tolerance) {
  const Var is_kept = are_kept(a, detached_factors[1], tolerance);
  if (!is_tracked(a)) return invert_factors(detached_factors, is_kept);
  // Cutting off values that are more than rounding is another function, which only the SVD's rules follow.
  const bool is_generous =
      may_exceed(tolerance.absolute, 0) || may_exceed(tolerance.relative, rounding_tolerance(a));
  const Var truncates = any(logical_and(logical_not(is_kept), are_kept(a, detached_factors[1], {})));
  const bool is_unknown = truncates.current().level || truncates.device() == Device::Meta;
  if (is_generous && (is_unknown || kernels::read<bool>(truncates.value())))
    return invert_factors(svd(a, false), is_kept);
  return apply(pseudo_inverse_op, {a, invert_factors(detached_factors, is_kept)});
}

}  // namespace

Var from_lower_triangle(const char* op, const Var& a) {
  check_square(op, a);
  const Var below = tril(detach(a), -1);
  const Var whole = below + adjoint(below) + diag_embed(real(diagonal(detach(a))));
  return is_tracked(a) ? apply(as_given_op, {a, whole}) : whole;
}

Var pinv(const Var& a, const Tolerance& tolerance, bool is_hermitian) {
  check_matrices("linalg.pinv", a);
  if (!is_hermitian) return pseudo_inverse(a, svd(detach(a), false), tolerance);
  const Var whole = from_lower_triangle("linalg.pinv", a);
  return pseudo_inverse(whole, svd_of_hermitian(detach(whole)), tolerance);
}

Var matrix_rank(const Var& a, const Tolerance& tolerance) {
  return sum(are_kept(a, svdvals(detach(a)), tolerance), {-1});
}

Vars lstsq(const Var& a, const Var& b, std::optional<double> rcond, std::optional<std::string_view> driver) {
  check_matrices("linalg.lstsq", a);
  const std::string_view name = driver.value_or("gelsy");
  const bool gives_values = name == "gelsd" || name == "gelss";
  if (!gives_values && name != "gels" && name != "gelsy")
    fail("linalg.lstsq: the driver is 'gels', 'gelsy', 'gelsd' or 'gelss', not '", name, "'");
  const bool is_vector = b.rank() == 1 || b.shape() == a.shape().without_last(1);
  const Var columns = is_vector ? unsqueeze(b, -1) : b;
  if (columns.rank() < 2 || columns.size(-2) != a.size(-2) || a.dtype() != b.dtype()) {
    fail("linalg.lstsq: a right-hand side of ", b.dtype(), " and shape ", b.shape(), " does not fit ",
         a.dtype(), " of shape ", a.shape());
  }
  Tolerance tolerance;
  if (name != "gels" && rcond) tolerance.relative = *rcond;  // gels takes the rank to be full
  Var solution;
  Var rank;
  Var values;
  // Pivoted QR is several times faster than the SVD, but has no derivative, and only estimates a cutoff.
  if (!gives_values && !tolerance.relative && !is_tracked(a) && !is_tracked(b) && a.numel() > 0 &&
      b.numel() > 0 && a.shape().without_last(2) == columns.shape().without_last(2)) {
    const Vars results = apply_all<PivotedLeastSquares>({a, columns}, rounding_tolerance(a));
    solution = results[0];
    rank = results[1];
  } else {
    const Vars factors = svd(detach(a), false);
    solution = precise_matmul(pseudo_inverse(a, factors, tolerance), columns);
    rank = sum(are_kept(a, factors[1], tolerance), {-1});
    if (gives_values) values = is_tracked(a) ? svdvals(a) : factors[1];
  }
  const Var nothing = zeros({0}, real_dtype(a.dtype()), a.device());
  return {is_vector ? squeeze(solution, Dims{-1}) : solution,
          name != "gelsy" && a.size(-2) > a.size(-1)
              ? sum(abs_squared(precise_matmul(a, solution) - columns), {-2})
              : nothing,
          name != "gels" ? rank : zeros({0}, DType::Int64, a.device()), gives_values ? values : nothing};
}

Var matrix_norm(const Var& a, NormOrder order, const Dims& dims, bool keepdim, std::optional<DType> dtype) {
  const Var values = dtype ? cast(a, *dtype) : a;
  check_matrices("linalg.matrix_norm", values);
  if (dims.size() != 2) fail("linalg.matrix_norm: needs two dimensions, not ", dims);
  if (order.name == "fro") return vector_norm(values, 2, dims, keepdim);
  const Var matrices = movedim(values, dims, {-2, -1});
  const double size = std::abs(order.power);
  if (order.name.empty() ? size != 1 && size != 2 && !std::isinf(size) : order.name != "nuc") {
    fail("linalg.matrix_norm: the order is 'fro', 'nuc', or plus or minus 1, 2 or inf, not ",
         order.name.empty() ? concat(order.power) : concat("'", order.name, "'"));
  }
  const Var candidates = size == 2 ? svdvals(matrices) : sum(abs(matrices), {size == 1 ? -2 : -1});
  const bool adds_up = order.name == "nuc" || (order.power > 0 && candidates.size(-1) == 0);
  const Var result =
      adds_up ? sum(candidates, {-1}) : (order.power > 0 ? amax : amin)(candidates, {-1}, false);
  return keepdim ? view(result, DimSet("linalg.matrix_norm", dims, a.rank()).reduce(a.shape(), true))
                 : result;
}

Var linalg_norm(const Var& a, std::optional<NormOrder> order, const Dims& dims, bool keepdim,
                std::optional<DType> dtype) {
  const int count = dims.empty() ? a.rank() : dims.size();
  if (!order) return vector_norm(a, 2, dims, keepdim, dtype);
  if (count == 2) return matrix_norm(a, *order, dims.empty() ? Dims{0, 1} : dims, keepdim, dtype);
  if (count != 1 || !order->name.empty())
    fail("linalg.norm: this order does not apply to ", count, " dimensions of shape ", a.shape());
  return vector_norm(a, order->power, dims, keepdim, dtype);
}

Var condition_number(const Var& a, std::optional<NormOrder> order) {
  check_matrices("linalg.cond", a);
  const NormOrder norm = order.value_or(NormOrder());
  if (norm.name.empty() && std::abs(norm.power) == 2) {
    const Var values = svdvals(a);
    if (values.size(-1) == 0) return sum(values, {-1});
    return select(values, -1, norm.power > 0 ? 0 : -1) / select(values, -1, norm.power > 0 ? -1 : 0);
  }
  check_square("linalg.cond", a);
  const auto norm_of = [&](const Var& x) { return matrix_norm(x, norm, {-2, -1}, false, {}); };
  const Vars inverted = inverse_with_info(a, false);
  const Var is_singular = ne(inverted[1], 0);
  return where(is_singular, INFINITY,
               norm_of(a) * norm_of(where(as_matrix_factor(is_singular), 0, inverted[0])));
}

Vars svd_with_v(const Var& a, bool is_reduced, bool wants_vectors) {
  if (wants_vectors) {
    const Vars parts = svd(a, !is_reduced);
    return {parts[0], parts[1], adjoint(parts[2])};
  }
  const Var values = svdvals(a);
  const auto blank = [&](int64_t side) {
    return zeros(a.shape().without_last(2) + Shape{side, side}, a.dtype(), a.device());
  };
  return {blank(a.size(-2)), values, blank(a.size(-1))};
}

}  // namespace tg
