#include "autograd/pointwise.h"

#include <cmath>

#include "autograd/basic_ops.h"
#include "autograd/tape.h"
#include "autograd/witness.h"
#include "autograd/write.h"
#include "kernels/checks.h"
#include "kernels/convert.h"
#include "kernels/copy.h"
#include "kernels/map.h"

namespace tg {
namespace {

bool are_all_numbers(const Operands& in) {
  for (int i = 0; i < in.size(); ++i) {
    if (!in[i].is_number()) return false;
  }
  return true;
}

bool is_expanded(const Tensor& x) {
  for (int d = 0; !x.is_contiguous() && d < x.rank(); ++d) {
    if (x.size(d) > 1 && x.stride(d) == 0) return true;
  }
  return false;
}

// An expanded tensor orders only the dimensions along which it moves. As in PyTorch, a later operand that
// agrees on those settles the rest.
bool completes_order(const Tensor& later, const Tensor& expanded) {
  const auto moves = [&](int d) { return expanded.size(d) > 1 && expanded.stride(d) != 0; };
  const auto is_outside = [](const Tensor& x, int d, int e) {
    return std::abs(x.stride(d)) > std::abs(x.stride(e));
  };
  for (int d = 0; d < later.rank(); ++d) {
    for (int e = 0; e < d; ++e) {
      if (moves(d) && moves(e) && is_outside(later, d, e) != is_outside(expanded, d, e)) return false;
    }
  }
  return !is_expanded(later);
}

// A zero divisor stops these halfway, which must not leave a target half written.
bool divides_integers(Fn fn, DType dtype) {
  return !is_inexact(dtype) &&
         (fn == Fn::Fmod || fn == Fn::Remainder || fn == Fn::FloorDivide || fn == Fn::TruncDivide);
}

bool raises_integers(Fn fn, DType dtype) { return fn == Fn::Pow && is_integer(dtype); }

// A negative power of an integer is a fraction, but for the bases 1 and -1. As in PyTorch, those count only
// under a tensor of exponents, so that the common `x ** 2` needs no pass over `x`.
void check_powers_are_whole(const Tensor& base, const Tensor& exponent, const Tensor& out) {
  constexpr kernels::Bounds kBounds{"pow: the exponents of integers (convert those with float())", 0,
                                    INFINITY, ErrorKind::Runtime};
  if (exponent.is_number()) return kernels::check_range(kBounds, exponent);
  const Tensor one = Tensor::number(int64_t{1});
  const Tensor exponents = Tensor::empty(out.shape(), DType::Int64, out.device());
  const Tensor counts = Tensor::empty(out.shape(), DType::Bool, out.device());
  kernels::map(Fn::Abs, DType::Int64, {&base}, exponents);
  kernels::map(Fn::Ne, DType::Int64, {&exponents, &one}, counts);
  kernels::map(Fn::Mul, DType::Int64, {&counts, &exponent}, exponents);
  kernels::check_range(kBounds, exponents);
}

// These return one of their operands, so a value that the result's dtype would wrap has no right answer.
bool may_not_fit(Fn fn, const Tensor& operand, DType dtype) {
  const bool chooses = fn == Fn::Maximum || fn == Fn::Minimum || fn == Fn::Clamp || fn == Fn::Where;
  return is_integer(dtype) && chooses && operand.rank() == 0 && is_integer(operand.dtype()) &&
         operand.dtype() != dtype;
}

// Whether a value of int64 that equals this one's bits is the same number as a uint64 with those bits.
bool is_never_negative(const Tensor& operand) {
  if (is_inexact(operand.dtype())) return false;
  return !traits_of(operand.dtype()).is_signed ||
         (operand.is_number() && kernels::read<int64_t>(operand) >= 0);
}

}  // namespace

constinit const Partial kFlat{kNothing, [](const Var& seed, const Point&) { return zeros_like(seed); }};
constinit const Partial kUnit{kNothing, [](const Var& seed, const Point&) { return seed; }};

Var Point::operand(int i) const {
  const Var& input = saved_.input(i);
  return input.as_stored().is_number() || input.dtype() == dtype_ ? input
                                                                  : cast(input, at_least_float32(dtype_));
}

Var Pointwise::operator()(const Var& x) const { return apply(*this, VarSpan(&x, 1)); }
Var Pointwise::operator()(const Var& x, const Var& y) const { return apply(*this, {x, y}); }
Var Pointwise::operator()(const Var& x, const Var& y, const Var& z) const { return apply(*this, {x, y, z}); }

DType Pointwise::common_dtype(const Operands& in) const {
  DType dtype = in[first_value()].dtype();
  bool is_uniform = !in[first_value()].is_number();
  for (int i = first_value() + 1; i < in.size(); ++i) {
    is_uniform &= in[i].is_number() ? category(in[i].dtype()) <= category(dtype) : in[i].dtype() == dtype;
  }
  if (!is_uniform && are_all_numbers(in)) {
    // A formula's constants keep their full precision.
    for (int i = first_value(); i < in.size(); ++i) dtype = promote(dtype, in[i].dtype());
    return typing_ == Typing::Inexact ? promote(dtype, DType::Float64) : dtype;
  }
  if (!is_uniform) {
    Promotion promotion;
    for (int i = first_value(); i < in.size(); ++i) promotion.add(in[i]);
    dtype = promotion.result();
  }
  return typing_ == Typing::Inexact ? inexact_dtype(dtype) : dtype;
}

void Pointwise::check_choices_fit(const Operands& in, DType dtype, bool are_numbers) const {
  for (int i = first_value(); i < in.size(); ++i) {
    if (in[i].is_number() != are_numbers || !may_not_fit(fn_, in[i], dtype)) continue;
    const auto value = kernels::read<int64_t>(in[i]);
    const IntegerRange range = integer_range(dtype);
    if (value < range.lowest || value > range.highest)
      fail(name(), ": the value ", value, " cannot be converted to ", dtype, " without overflow");
  }
}

bool Pointwise::rounds_operands(DType dtype) const {
  return typing_ == Typing::Predicate && is_half(dtype) && arity_ == 2;
}

bool Pointwise::can_fail(const Operands& in) const {
  const DType dtype = common_dtype(in);
  for (int i = first_value(); i < in.size(); ++i) {
    if (!in[i].is_number() && may_not_fit(fn_, in[i], dtype)) return true;
  }
  return divides_integers(fn_, dtype) || raises_integers(fn_, dtype);
}

bool Pointwise::is_one_loop(const Operands& in) const {
  return !can_fail(in) && !rounds_operands(common_dtype(in));
}

Specs Pointwise::infer(const Operands& in) const {
  const DType dtype = common_dtype(in);
  if (!kernels::can_map(fn_, dtype) || (typing_ == Typing::Signed && dtype == DType::Bool)) {
    fail(name(), ": is not defined for ", dtype, dtype == DType::Bool ? "; use ~, ^ or the logical ops" : "");
  }
  if (is_integer(dtype)) check_choices_fit(in, dtype, true);
  Specs specs(1);
  Spec& out = specs[0];
  out.dtype = typing_ == Typing::Predicate ? DType::Bool : dtype;
  out.is_number = are_all_numbers(in);
  out.shape = in[0].shape();
  for (int i = 1; i < in.size(); ++i) {
    if (in[i].rank() > 0 && in[i].shape() != out.shape)
      out.shape = broadcast_shapes(name(), out.shape, in[i].shape());
  }
  // The result keeps the memory order of the first operand of its size, so the loop stays flat.
  const Tensor* leader = nullptr;
  for (int i = 0; i < in.size(); ++i) {
    if (in[i].shape() == out.shape && (!leader || completes_order(in[i], *leader))) leader = &in[i];
    if (leader && !is_expanded(*leader)) break;
  }
  if (leader && !leader->is_contiguous()) out.strides = dense_strides_like(out.shape, leader->strides());
  out.is_provisional = leader && leader->is_provisional();
  return specs;
}

void Pointwise::run(const Operands& in, const Operands& out) const {
  const DType dtype = common_dtype(in);
  if (is_integer(dtype)) check_choices_fit(in, dtype, false);
  if (raises_integers(fn_, dtype)) check_powers_are_whole(in[0], in[1], out[0]);
  if (rounds_operands(dtype)) {
    // Rounded first, so that a 16-bit 0.1 equals the number 0.1.
    const Tensor rounded[] = {in[0].dtype() == dtype ? in[0] : kernels::copied(in[0], dtype),
                              in[1].dtype() == dtype ? in[1] : kernels::copied(in[1], dtype)};
    return kernels::map(fn_, dtype, {&rounded[0], &rounded[1]}, out[0]);
  }
  kernels::map(fn_, dtype, in, out[0]);
}

// Predicates and `where` are exact in the dtypes that hold their operands.
Vars Pointwise::on_storage_dtypes(VarSpan inputs) const {
  const auto is_uint64 = [](const Var& x) { return x.dtype() == DType::UInt64; };
  Operands in;
  for (const Var& input : inputs) in.add(input.value());
  DType result = DType::Bool;
  if (fn_ == Fn::Where) {
    result = in[is_storage_only(in[1].dtype()) ? 1 : 2].dtype();
    for (int i = 1; i < 3; ++i) {
      if (in[i].is_number() ? !can_cast(in[i].dtype(), result) : in[i].dtype() != result)
        return Op::on_storage_dtypes(inputs);
    }
    if (is_integer(result)) check_choices_fit(in, result, true);
  } else if (typing_ != Typing::Predicate) {
    return Op::on_storage_dtypes(inputs);
  } else if (arity_ == 2 && std::ranges::any_of(inputs, is_uint64)) {
    if (fn_ != Fn::Eq && fn_ != Fn::Ne) return Op::on_storage_dtypes(inputs);
    if (!is_never_negative(in[0]) || !is_never_negative(in[1]))
      fail(name(), ": uint64 is compared only with unsigned tensors, and with integers from 0 to 2**63 - 1; ",
           "put a larger one in tensor(..., dtype=uint64)");
  }
  Vars held;
  for (const Var& x : inputs)
    held.push_back(is_storage_only(x.dtype()) ? cast(x, traits_of(x.dtype()).holder) : x);
  return {cast(apply(*this, held), result)};
}

Reads Pointwise::reads(uint32_t needs) const {
  unsigned parts = 0;
  for (int i = 0; i < arity_; ++i) parts |= (needs >> i & 1) != 0 ? partials_[i].reads : 0;
  return {parts & ~kOut, (parts & kOut) != 0 ? 1U : 0U};
}

// A complex gradient is the seed times the conjugate of the derivative.
Vars Pointwise::vjp(VarSpan seeds, const Saved& saved) const {
  const Var& seed = seeds[0];
  const Point at(saved, seed.dtype());
  Vars gradients(arity_);
  for (int i = 0; i < arity_; ++i) {
    const Partial& partial = partials_[i];
    if (!saved.needs(i) || !partial.chain) continue;
    if (partial.reads == kNothing) {
      // A constant slope can wait until the broadcast is undone, and then has fewer elements.
      const bool is_broadcast = saved.shape(i) != seed.shape();
      gradients[i] = partial.chain(is_broadcast ? widened_sum_to(seed, saved.shape(i)) : seed, at);
    } else {
      gradients[i] = is_complex(seed.dtype()) ? conj(partial.chain(conj(seed), at)) : partial.chain(seed, at);
    }
  }
  return gradients;
}

Vars Pointwise::jvp(VarSpan tangents, const Saved& saved) const {
  const DType dtype = saved.output().dtype();
  const Point at(saved, dtype);
  Var total;
  for (int i = 0; i < arity_; ++i) {
    if (tangents[i] && partials_[i].chain)
      total = add_optional(total, partials_[i].chain(cast(tangents[i], dtype), at));
  }
  return {total};
}

Vars Pointwise::batch(const Batch& batch) const {
  int rank = 0;
  Promotion promotion;
  for (int i = 0; i < arity_; ++i) {
    rank = std::max(rank, batch.rank(i));
    if (i >= first_value()) promotion.add(batch.inputs[i].value(), batch.rank(i));
  }
  Vars inputs;
  for (int i = 0; i < arity_; ++i) {
    inputs.push_back(batch.aligned(i, rank));
    // A batch of 0-d samples has dimensions, and would weigh more in promotion than its samples do.
    if (i >= first_value() && batch.is_batched[i] && batch.rank(i) == 0)
      inputs[i] = cast(inputs[i], promotion.result());
  }
  return apply_all(*this, inputs);
}

// A saved result would be the target itself, which then could not change again before the backward pass. That
// is accepted only for the activations that networks run in place to save memory.
bool Pointwise::can_record_in_place(const Var& target, VarSpan inputs) const {
  const VarState& state = target.current();
  if (!is_recording() || !state.edge || state.base || !inputs[0].is(target) || open_tracer()) return false;
  if (!is_floating(target.dtype()) || typing_ == Typing::Predicate || !kernels::can_map(fn_, target.dtype()))
    return false;
  const Reads saved = reads(kAll);
  if ((saved.inputs & 1) != 0 || (saved.outputs != 0 && fn_ != Fn::Relu && fn_ != Fn::Relu6)) return false;
  return std::ranges::all_of(inputs, [&](const Var& input) {
    const VarState& other = input.current();
    const bool fits = other.value.is_number()
                          ? !is_complex(input.dtype())
                          : input.dtype() == target.dtype() && input.device() == target.device();
    return fits && !other.level && !other.has_tangent() && broadcasts_to(input.shape(), target.shape()) &&
           (&input == inputs.begin() || !other.value.may_overlap(state.value));
  });
}

void Pointwise::in_place(const char* writer, const Var& target, VarSpan inputs) const {
  if (can_record_in_place(target, inputs)) return write_by(writer, *this, inputs, target);
  const bool is_direct = !is_write_tracked(target) && std::ranges::none_of(inputs, is_tracked) &&
                         !divides_integers(fn_, target.dtype()) && !is_storage_only(target.dtype());
  const Tensor& elements = target.as_stored();
  const uint32_t saved_inputs = is_direct ? 0 : reads(kAll).inputs;
  Vars operands;
  for (int i = 0; i < inputs.size(); ++i) {
    // A rule needs the old values; a loop must not read what it has already written.
    const Tensor& input = inputs[i].as_stored();
    const bool is_endangered = is_direct
                                   ? !input.is_same_view(elements) && input.may_overlap(elements)
                                   : (saved_inputs >> i & 1) != 0 && &input.storage() == &elements.storage();
    operands.push_back(is_endangered ? clone(inputs[i]) : inputs[i]);
  }
  if (!is_direct) return write_result(writer, target, apply(*this, operands));
  Operands values;
  for (const Var& operand : operands) values.add(operand.as_stored());
  const Specs specs = infer(values);
  check_result_fits(writer, specs[0].shape, specs[0].dtype, target);
  apply_into(writer, *this, operands, VarSpan(&target, 1));
}

}  // namespace tg
