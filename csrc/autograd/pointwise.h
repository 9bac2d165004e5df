// The elementwise family: an op is a loop, a typing rule, and one partial derivative for each input.
#pragma once

#include "autograd/apply.h"
#include "kernels/fn.h"

namespace tg {

// The operands and the result at which a derivative is taken, in the result's dtype. Where that has 16 bits,
// an operand of another dtype comes in float32, as the loop saw it.
class Point {
 public:
  Point(const Saved& saved, DType dtype) : saved_(saved), dtype_(dtype) {}
  Var x() const { return operand(0); }
  Var y() const { return operand(1); }
  Var z() const { return operand(2); }
  const Var& out() const { return saved_.output(); }
  // As it was given.
  const Var& raw(int i) const { return saved_.input(i); }

 private:
  Var operand(int i) const;

  const Saved& saved_;
  DType dtype_;
};

// The parts of a Point that a partial derivative reads.
inline constexpr unsigned kNothing = 0, kX = 1, kY = 2, kZ = 4, kOut = 8;

// The parameters of a partial derivative.
using Seed = const Var&;
using At = const Point&;

// `chain` multiplies a seed by the derivative. The Jacobian is diagonal, so it serves as vjp and as jvp.
struct Partial {
  unsigned reads;
  Var (*chain)(Seed seed, At at);
};
// For an input that never has a derivative, and for a step function.
inline constexpr Partial kNoDerivative{kNothing, nullptr};
extern const Partial kFlat;
extern const Partial kUnit;

enum class Typing : uint8_t {
  Same,       // the operands' common dtype
  Signed,     // the same, but bool is refused
  Inexact,    // integers become the default floating dtype
  Predicate,  // bool
  Select,     // the common dtype of all operands but the first
};

// Calling the op applies it.
class Pointwise final : public Op {
 public:
  template <std::same_as<Partial>... More>
  constexpr Pointwise(const char* name, Fn fn, Typing typing, Partial first, More... more)
      : Op(name), fn_(fn), typing_(typing), arity_(1 + sizeof...(more)), partials_{first, more...} {}

  Var operator()(const Var& x) const;
  Var operator()(const Var& x, const Var& y) const;
  Var operator()(const Var& x, const Var& y, const Var& z) const;
  // target = op(inputs), where the target is usually one of the inputs.
  void in_place(const char* writer, const Var& target, VarSpan inputs) const;
  int arity() const { return arity_; }
  Fn fn() const { return fn_; }
  // The dtype that the operands meet in.
  DType common_dtype(const Operands& in) const;
  // Whether `run` is `kernels::map` of the operands as they are, and cannot fail.
  bool is_one_loop(const Operands& in) const;

  Specs infer(const Operands& in) const override;
  void run(const Operands& in, const Operands& out) const override;
  bool can_fail(const Operands& in) const override;
  bool reads_on_host(int, const Tensor& input) const override { return input.rank() == 0; }
  Vars on_storage_dtypes(VarSpan inputs) const override;
  Reads reads(uint32_t needs) const override;
  Vars vjp(VarSpan seeds, const Saved& saved) const override;
  Vars jvp(VarSpan tangents, const Saved& saved) const override;
  Vars batch(const Batch& batch) const override;

 private:
  int first_value() const { return typing_ == Typing::Select ? 1 : 0; }
  bool rounds_operands(DType dtype) const;
  bool can_record_in_place(const Var& target, VarSpan inputs) const;
  // Of the operands that are numbers, or of those that are not.
  void check_choices_fit(const Operands& in, DType dtype, bool are_numbers) const;

  Fn fn_;
  Typing typing_;
  int arity_;
  Partial partials_[3];
};

}  // namespace tg
