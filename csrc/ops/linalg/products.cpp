#include "ops/linalg/products.h"

#include "autograd/exporting/described.h"
#include "autograd/families.h"
#include "autograd/precision.h"
#include "kernels/host/cross.h"
#include "kernels/host/precision.h"
#include "kernels/matmul.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/logic.h"
#include "ops/elementwise/temporaries.h"
#include "ops/indexing/rearrange.h"
#include "ops/reduce/reductions.h"
#include "ops/shape/recomputed.h"
#include "ops/shape/views.h"

namespace tg {
namespace {

void check_dtypes(const char* op, DType a, DType b) {
  if (a != b) fail(op, ": the operands' dtypes differ: ", a, " and ", b, "; convert one with to()");
  if (a == DType::Bool) fail(op, ": is not defined for bool");
}

// (..., n) -> (rows, n)
Var as_rows(const Var& x) {
  return x.rank() == 2 ? x : reshape(x, {count_elements(x.shape().without_last(1)), x.size(-1)});
}

// How far a product may round, which its derivatives inherit: by the float32 precision, as one that autocast
// lowered, or not at all.
enum class Rounding : uint8_t { AsChosen, Mixed, Never };

// (a, b, bias) -> a b + bias, where either operand may be used transposed. That spares the rules the
// nodes of their transposes, and makes `linear` the same op. One that widens leaves its sums in float32.
class Matmul final : public Op, public Described {
 public:
  constexpr Matmul(const char* name, bool transposes_a, bool transposes_b,
                   Rounding rounding = Rounding::AsChosen, bool widens = false)
      : Op(name),
        transposes_a_(transposes_a),
        transposes_b_(transposes_b),
        widens_(widens),
        rounding_(rounding) {}

  Specs infer(const Operands& in) const override {
    const Tensor& a = in[0];
    const Tensor& b = in[1];
    Shape shape = b.rank() == 2
                      ? a.shape().without_last(2)
                      : broadcast_shapes(name(), a.shape().without_last(2), b.shape().without_last(2));
    shape.push_back(a.size(transposes_a_ ? -1 : -2));
    shape.push_back(b.size(transposes_b_ ? -2 : -1));
    return {{std::move(shape), widens_ ? DType::Float32 : a.dtype()}};
  }

  void run(const Operands& in, const Operands& out) const override {
    as_used(in[0], in[1], [&](const Tensor& a, const Tensor& b) {
      kernels::matmul(a, b, in.size() > 2 ? in[2] : Tensor(), out[0]);
    });
  }

  // Calls kernel(a, b) with the op's transposes and its rounding.
  void as_used(const Tensor& a, const Tensor& b, const auto& kernel) const {
    std::optional<kernels::AllowedRounding> allowed;
    if (rounding_ != Rounding::Never) allowed.emplace(rounding_ == Rounding::Mixed);
    kernel(transposes_a_ ? a.transposed() : a, transposes_b_ ? b.transposed() : b);
  }

  Reads reads(uint32_t needs) const override { return {(needs & 1) << 1 | (needs >> 1 & 1), 0}; }

  // With A and B as they are used:  dA = seed B^H,  dB = A^H seed.
  Vars vjp(VarSpan seeds, const Saved& saved) const override {
    const Var& seed = seeds[0];
    Vars gradients(saved.input_count());
    if (saved.needs(0)) {
      const Var b = conj(saved.input(1));
      const bool widens = saved.widens_gradient(0);
      gradients[0] = transposes_a_ ? gradient_of(saved.shape(0), b, transposes_b_, seed, true, widens)
                                   : gradient_of(saved.shape(0), seed, false, b, !transposes_b_, widens);
    }
    if (saved.needs(1)) {
      // One matrix that served a whole batch sums over it inside the product.
      const bool folds = saved.shape(1).size() == 2 && !transposes_a_;
      const Var a = conj(folds ? as_rows(saved.input(0)) : saved.input(0));
      const Var rows = folds ? as_rows(seed) : seed;
      const bool widens = saved.widens_gradient(1);
      gradients[1] = transposes_b_ ? gradient_of(saved.shape(1), rows, true, a, transposes_a_, widens)
                                   : gradient_of(saved.shape(1), a, !transposes_a_, rows, false, widens);
    }
    if (saved.input_count() > 2 && saved.needs(2)) gradients[2] = seed;
    return gradients;
  }

  Vars jvp(VarSpan tangents, const Saved& saved) const override {
    Var total = tangents.size() > 2 ? tangents[2] : Var();
    if (tangents[0]) total = add_optional(total, apply(*this, {tangents[0], saved.input(1)}));
    if (tangents[1]) total = add_optional(total, apply(*this, {saved.input(0), tangents[1]}));
    return {total};
  }

  Vars batch(const Batch& batch) const override {
    const int rank = std::max(batch.rank(0), batch.rank(1));
    const bool has_bias = batch.inputs.size() > 2;
    const Var a = batch.aligned(0, rank);
    const Var b = batch.aligned(1, rank);
    if (has_bias && batch.is_batched[2]) return {apply(*this, {a, b}) + batch.aligned(2, rank)};
    return {has_bias ? apply(*this, {a, b, batch.inputs[2]}) : apply(*this, {a, b})};
  }

  static Var multiply(const Var& a, bool transposes_a, const Var& b, bool transposes_b, Rounding rounding,
                      bool widens = false);
  Description describe(const Operands&) const override {
    return {"matmul", {{"transposes_a", transposes_a_}, {"transposes_b", transposes_b_}}};
  }

 private:
  Var gradient_of(const Shape& shape, const Var& a, bool transposes_a, const Var& b, bool transposes_b,
                  bool widens) const;

  bool transposes_a_, transposes_b_, widens_;
  Rounding rounding_;
};

const Matmul matmul_ops[2][2] = {{{"matmul", false, false}, {"matmul", false, true}},
                                 {{"matmul", true, false}, {"matmul", true, true}}};
const Matmul linear_op{"linear", false, true}, autocast_linear_op{"linear", false, true, Rounding::Mixed};

Var Matmul::multiply(const Var& a, bool transposes_a, const Var& b, bool transposes_b, Rounding rounding,
                     bool widens) {
  if (rounding != Rounding::AsChosen || widens)
    return apply<Matmul>({a, b}, "matmul", transposes_a, transposes_b, rounding, widens);
  return apply(matmul_ops[transposes_a ? 1 : 0][transposes_b ? 1 : 0], {a, b});
}

// The product that is the gradient of an operand of this shape. If that was broadcast over a batch, and one
// gradient for each member would outgrow a and b, the batch joins the sum inside the product.
Var Matmul::gradient_of(const Shape& shape, const Var& a, bool transposes_a, const Var& b, bool transposes_b,
                        bool widens) const {
  const int rank = std::max(a.rank(), b.rank());
  const int64_t depth = a.size(transposes_a ? -2 : -1);
  Dims shared;
  for (int d = -std::min(a.rank(), b.rank()); d < -2; ++d) {
    if (a.size(d) > 1 && (-d > shape.size() || shape.at(d) == 1)) shared.push_back(d);
  }
  if (shared.empty() || a.numel() == 0 || b.numel() == 0 ||
      depth >= shape.at(-2) * shape.at(-1) / (shape.at(-2) + shape.at(-1)))
    return multiply(a, transposes_a, b, transposes_b, rounding_, widens);
  Dims places;
  for (int d = -shared.size() - 1; d < -1; ++d) places.push_back(d);
  // (batch..., rows, depth) -> (the rest of the batch..., rows, shared x depth)
  const auto deepened = [&](const Var& x) {
    return flatten(movedim(view(x, Shape(rank - x.rank(), 1) + x.shape()), shared, places), places[0], -1);
  };
  return reshape(multiply(deepened(transposes_a ? transpose(a) : a), false,
                          deepened(transposes_b ? b : transpose(b)), true, rounding_, widens),
                 shape);
}

// The dimensions of a tensor that are not among `chosen`.
Dims other_dims(DimSet chosen, int rank) {
  Dims others;
  for (int d = 0; d < rank; ++d) {
    if (!chosen.has(d, rank)) others.push_back(d);
  }
  return others;
}

Var product_with(Rounding rounding, const Var& a, const Var& b) {
  check_dtypes("matmul", a.dtype(), b.dtype());
  if (a.rank() == 0 || b.rank() == 0)
    fail("matmul: cannot multiply ", a.shape(), " by ", b.shape(), "; use * for a 0-d tensor");
  if (const int64_t rows = b.size(b.rank() > 1 ? -2 : -1); a.size(-1) != rows) {
    fail("matmul: cannot multiply ", a.shape(), " by ", b.shape(), ": ", a.size(-1), " != ", rows);
  }
  if (a.rank() > 1 && b.rank() > 1) return Matmul::multiply(a, false, b, false, rounding);
  const Var product = Matmul::multiply(a.rank() > 1 ? a : unsqueeze(a, 0), false,
                                       b.rank() > 1 ? b : unsqueeze(b, 1), false, rounding);
  Shape shape = product.shape().without_last(2);
  if (a.rank() > 1) shape.push_back(a.size(-2));
  if (b.rank() > 1) shape.push_back(b.size(-1));
  return view(product, shape);
}

}  // namespace

bool is_matmul(const Op& op) { return dynamic_cast<const Matmul*>(&op) != nullptr; }

void run_matmul(const Op& op, const Tensor& a, const Tensor& b, const Tensor& bias,
                const kernels::Epilogue& epilogue, const Tensor& out) {
  static_cast<const Matmul&>(op).as_used(a, b, [&](const Tensor& left, const Tensor& right) {
    kernels::cpu::matmul_with_epilogue(left, right, bias, &epilogue, out);
  });
}

Var matmul(const Var& a, const Var& b) {
  return product_with(is_mixed_product(a.dtype()) ? Rounding::Mixed : Rounding::AsChosen, a, b);
}

Var precise_matmul(const Var& a, const Var& b) { return product_with(Rounding::Never, a, b); }

Var product_of_ranks(const char* op, const Var& a, int a_rank, const Var& b, int b_rank) {
  if (a.rank() != a_rank || b.rank() != b_rank || (a_rank == 3 && a.size(0) != b.size(0))) {
    fail(op, ": cannot multiply ", a.shape(), " by ", b.shape(), ": needs ", a_rank, " and ", b_rank,
         " dimensions", a_rank == 3 ? " and one batch size" : "", "; matmul broadcasts");
  }
  return matmul(a, b);
}

Var linear(const Var& x, const Var& weight, const Var& bias) {
  check_dtypes("linear", x.dtype(), weight.dtype());
  if (bias) check_dtypes("linear", x.dtype(), bias.dtype());
  if (x.rank() == 0 || weight.rank() == 0 || weight.rank() > 2 || x.size(-1) != weight.size(-1)) {
    fail("linear: an input of shape ", x.shape(), " does not fit a weight of shape ", weight.shape(),
         ": their last sizes must be equal");
  }
  if (weight.rank() == 1) return add_optional(matmul(x, weight), bias);
  if (x.rank() == 1) return view(linear(unsqueeze(x, 0), weight, bias), {weight.size(0)});
  const Matmul& op = is_mixed_product(x.dtype()) ? autocast_linear_op : linear_op;
  if (bias && bias.rank() == 1 && bias.size(0) == weight.size(0)) return apply(op, {x, weight, bias});
  return add_optional(apply(op, {x, weight}), bias);
}

Var mixed_linear(const Var& x, const Var& weight, const Var& bias) {
  const auto widens = [&](const Var& operand) {
    return operand && x.dtype() == DType::Float32 &&
           (operand.dtype() == DType::BFloat16 || operand.dtype() == DType::Float16);
  };
  const Var offsets = widens(bias) ? cast(bias, x.dtype()) : bias;
  if (!widens(weight)) return linear(x, weight, offsets);
  const bool is_plain = x.rank() > 1 && weight.rank() == 2 && x.size(-1) == weight.size(-1) &&
                        (!bias || (offsets.dtype() == x.dtype() && bias.shape() == Shape{weight.size(0)}));
  if (!is_plain) return linear(x, cast(weight, x.dtype()), offsets);
  return bias ? apply(linear_op, {x, weight, offsets}) : apply(linear_op, {x, weight});
}

Var add_product(const char* op, const Var& input, const Var& product, const Var& beta, const Var& alpha) {
  check_dtypes(op, input.dtype(), product.dtype());
  if (!broadcasts_to(input.shape(), product.shape()))
    fail(op, ": cannot add shape ", input.shape(), " to a product of shape ", product.shape());
  const Var multiple = is_number(alpha, 1) ? Var() : product * alpha;
  const Var& scaled = multiple ? multiple : product;
  if (is_number(beta, 0)) return where(true, scaled, input);
  return is_number(beta, 1) ? scaled + input : apply_over(scaled, mul_add, input, beta, scaled);
}

Var outer(const Var& a, const Var& b) {
  if (a.rank() != 1 || b.rank() != 1)
    fail("outer: needs two vectors, not shapes ", a.shape(), " and ", b.shape());
  return unsqueeze(a, 1) * b;
}

Var kron(const Var& a, const Var& b) {
  Shape left;
  Shape right;
  Shape result;
  for (int d = -std::max(a.rank(), b.rank()); d < 0; ++d) {
    const int64_t outer_size = -d <= a.rank() ? a.size(d) : 1;
    const int64_t inner_size = -d <= b.rank() ? b.size(d) : 1;
    left.append({outer_size, 1});
    right.append({1, inner_size});
    result.push_back(checked_multiply("kron", outer_size, inner_size));
  }
  return reshape(view(a, left) * view(b, right), result);
}

namespace {

// Of two real tensors of one shape.
class Cross final : public Fused {
 public:
  explicit Cross(int dim) : Fused("cross"), dim_(dim) {}

  Specs infer(const Operands& in) const override { return {{in[0].shape(), in[0].dtype()}}; }
  void run(const Operands& in, const Operands& out) const override { cpu::cross(in[0], in[1], dim_, out[0]); }
  bool has_gpu_kernel(const Operands&) const override { return false; }
  Reads reads(uint32_t needs) const override { return {.inputs = (needs & 1) << 1 | (needs & 2) >> 1}; }
  Vars vjp(VarSpan seeds, const Saved& saved) const override {
    return {saved.needs(0) ? cross(saved.input(1), seeds[0], dim_) : Var(),
            saved.needs(1) ? cross(seeds[0], saved.input(0), dim_) : Var()};
  }
  Vars composite(VarSpan in) const override {
    const Vars u = unbind(in[0], dim_);
    const Vars v = unbind(in[1], dim_);
    return {stack({u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]}, dim_)};
  }

 private:
  int dim_;
};

}  // namespace

Var cross(const Var& a, const Var& b, std::optional<int64_t> dim) {
  if (a.dtype() != b.dtype()) check_dtypes("cross", a.dtype(), b.dtype());
  const int64_t d =
      dim ? wrap_dim("cross", *dim, a.rank()) : std::ranges::find(a.shape(), 3) - a.shape().begin();
  if (a.rank() != b.rank() || d >= a.rank() || a.size(d) != 3 || b.size(d) != 3) {
    fail("cross: shapes ", a.shape(), " and ", b.shape(),
         " need one rank, and size 3 in the dimension of the vectors");
  }
  const auto op = Op::make<Cross>(static_cast<int>(d));
  return is_floating(a.dtype()) && !is_half(a.dtype()) ? apply(*op, broadcast_tensors({a, b}))
                                                       : op->composite({a, b})[0];
}

Var trace(const Var& x) {
  if (x.rank() != 2) fail("trace: needs a matrix, not shape ", x.shape());
  return sum(diagonal(x));
}

Var tensordot(const Var& a, const Var& b, const Dims& a_dims, const Dims& b_dims) {
  check_dtypes("tensordot", a.dtype(), b.dtype());
  const DimSet a_set = a_dims.empty() ? DimSet() : DimSet("tensordot", a_dims, a.rank());
  const DimSet b_set = b_dims.empty() ? DimSet() : DimSet("tensordot", b_dims, b.rank());
  bool fits =
      a_set.size() == a_dims.size() && b_set.size() == b_dims.size() && a_dims.size() == b_dims.size();
  Shape a_shape = a.shape();
  Shape b_shape = b.shape();
  for (int i = 0; fits && i < a_dims.size(); ++i) {
    int64_t& left = a_shape.at(a_dims[i]);
    int64_t& right = b_shape.at(b_dims[i]);
    fits = left == right || left == 1 || right == 1;
    left = right = left == 1 ? right : left;
  }
  if (!fits)
    fail("tensordot: cannot contract dimensions ", a_dims, " of ", a.shape(), " with ", b_dims, " of ",
         b.shape());
  const Shape rows = a_set.reduce(a_shape, false);
  const Shape columns = b_set.reduce(b_shape, false);
  const int64_t inner = a_set.count(a_shape);
  const Var left = reshape(permute(broadcast_to(a, a_shape), other_dims(a_set, a.rank()) + a_dims),
                           {count_elements(rows), inner});
  const Var right = reshape(permute(broadcast_to(b, b_shape), b_dims + other_dims(b_set, b.rank())),
                            {inner, count_elements(columns)});
  return view(matmul(left, right), rows + columns);
}

Var add_product_of_ranks(const char* op, const Var& input, const Var& a, int a_rank, const Var& b, int b_rank,
                         const Var& beta, const Var& alpha) {
  // A product that `alpha` is there to shrink may not fit float16.
  const auto is_float16 = [](const Var& operand) { return operand.dtype() == DType::Float16; };
  if (is_float16(input) && is_float16(a) && is_float16(b) && !is_number(alpha, 1)) {
    return cast(add_product_of_ranks(op, widened(input), widened(a), a_rank, widened(b), b_rank, beta, alpha),
                input.dtype());
  }
  return add_product(op, input, product_of_ranks(op, a, a_rank, b, b_rank), beta, alpha);
}

// One product, whose inner dimension runs through the whole batch.
Var addbmm(const Var& input, const Var& a, const Var& b, const Var& beta, const Var& alpha) {
  if (a.rank() != 3 || b.rank() != 3 || a.size(0) != b.size(0) || a.size(2) != b.size(1))
    fail("addbmm: cannot multiply the batches of matrices ", a.shape(), " and ", b.shape());
  return add_product_of_ranks("addbmm", input, flatten(transpose(a, 0, 1), 1, 2), 2, flatten(b, 0, 1), 2,
                              beta, alpha);
}

Var addr(const Var& input, const Var& a, const Var& b, const Var& beta, const Var& alpha) {
  const DType dtype = promote(input.dtype(), promote(a.dtype(), b.dtype()));
  for (const Var& factor : {beta, alpha}) {
    if (category(factor.dtype()) > std::max(category(dtype), Category::Integer))
      fail("addr: a factor of ", factor.dtype(), " does not fit tensors of ", dtype);
  }
  // Products have no loops for bool, whose sum is `or`.
  const DType wide = dtype == DType::Bool ? DType::Int64 : at_least_float32(dtype);
  const auto factor = [&](const Var& given) { return dtype == DType::Bool ? ne(given, 0) : given; };
  const Var scaled = is_number(alpha, 1) ? cast(a, wide) : cast(a, wide) * factor(alpha);
  const Var start = cast(input, wide), row = cast(b, wide);
  if (a.rank() != 1 || b.rank() != 1 || input.shape() != a.shape() + b.shape() || is_number(beta, 0))
    return cast(add_product("addr", start, outer(scaled, row), factor(beta), 1), dtype);
  // The product is never stored, so nothing lies in another order than the input.
  if (is_number(beta, 1)) return cast(mul_add(unsqueeze(scaled, 1), row, start), dtype);
  const Var kept = start * factor(beta);
  return cast(apply_over(kept, mul_add, unsqueeze(scaled, 1), row, kept), dtype);
}

Var contract_ends(const Var& a, const Var& b, int64_t count) {
  if (count < 0 || count > std::min(a.rank(), b.rank()))
    fail("tensordot: cannot contract ", count, " dimensions of ", a.shape(), " and ", b.shape());
  Dims last;
  Dims first;
  for (int64_t i = 0; i < count; ++i) {
    last.push_back(i - count);
    first.push_back(i);
  }
  return tensordot(a, b, last, first);
}

Var inner_product(const Var& a, const Var& b) {
  if (a.rank() == 0 || b.rank() == 0) return a * b;
  if (a.size(-1) != b.size(-1)) fail("inner: the last sizes of ", a.shape(), " and ", b.shape(), " differ");
  return tensordot(a, b, {-1}, {-1});
}

Var bilinear(const Var& a, const Var& b, const Var& weight, const Var& bias) {
  if (weight.rank() != 3 || b.rank() == 0 || a.shape() != b.shape().without_last(1) + Shape{weight.size(1)} ||
      b.size(-1) != weight.size(2) || (bias && bias.shape() != Shape{weight.size(0)}))
    fail("bilinear: inputs of shapes ", a.shape(), " and ", b.shape(), " do not fit a weight of shape ",
         weight.shape(), " and its bias");
  const auto formula = [](VarSpan in) {
    const Var halfway = unflatten(linear(in[1], flatten(in[2], 0, 1)), -1, in[2].shape().first(2));
    return select(matmul(halfway, unsqueeze(in[0], -1)), -1, 0);
  };
  // Each row takes a matrix halfway, so many rows go in blocks.
  const int64_t most = std::max(16 * block_elements(a.device()), weight.numel()) /
                       std::max<int64_t>(weight.size(0) * weight.size(1), 1);
  const Shape batch = a.shape().without_last(1);
  if (weight.numel() == 0 || count_elements(batch) <= most)
    return add_optional(formula({a, b, weight}), bias);
  const Vars seconds = split(flatten(b, 0, -2), most, 0);
  Vars blocks = split(flatten(a, 0, -2), most, 0);
  for (int i = 0; i < blocks.size(); ++i)
    blocks[i] = recomputed("bilinear", {blocks[i], seconds[i], weight}, formula);
  return add_optional(unflatten(cat(blocks), 0, batch), bias);
}

}  // namespace tg
