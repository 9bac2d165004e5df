// Arithmetic on vectors of complex numbers, whose real parts are in the even lanes.
#pragma once

#include "cpu/simd/math.h"
#include "kernels/fn.h"

#define TG_COMPLEX_FORMULA(name, ...)      \
  template <class V, class T = Element<V>> \
  TG_INLINE V complex_formula(Named<Fn::name>, __VA_ARGS__)

namespace tg::simd::TG_ISA {

// For each number, this part of a's in the real lane, and of b's in the imaginary one.
template <int Part, int Lanes>
constexpr int lane_of_part(int lane) {
  return lane / 2 * 2 + Part + lane % 2 * Lanes;
}
template <int Part, class V>
TG_INLINE V parts(V a, V b) {
  return shuffle<lane_of_part<Part, kLanes<Element<V>>>>(a, b);
}
template <class V>
TG_INLINE V swapped_parts(V z) {
  return shuffle<lane_across<1>>(z, z);
}
template <class V>
TG_INLINE Bits<V> imaginary_lanes() {
  return (lane_numbers<V>() & 1) != 0;
}
template <class V>
TG_INLINE V conjugate(V z) {
  return imaginary_lanes<V>() ? -z : z;
}

template <class Mask>
TG_INLINE Mask in_either_part(Mask mask) {
  return mask | swapped_parts(mask);
}
// The number 1 where the mask is set, and 0 elsewhere.
template <class V>
TG_INLINE V as_truth(Bits<V> mask) {
  return indicator<V>(mask & ~imaginary_lanes<V>());
}

// Each product is rounded by itself, so that z conj(z) is real.
template <class V>
TG_INLINE V complex_product(V a, V b) {
  const V straight = a * b;
  const V crossed = a * swapped_parts(b);
  return parts<0>(straight, crossed) - conjugate(parts<1>(straight, crossed));
}

TG_COMPLEX_FORMULA(Add, V a, V b) { return a + b; }
TG_COMPLEX_FORMULA(Sub, V a, V b) { return a - b; }
TG_COMPLEX_FORMULA(Neg, V z) { return -z; }
TG_COMPLEX_FORMULA(Conj, V z) { return conjugate(z); }
TG_COMPLEX_FORMULA(Mul, V a, V b) { return complex_product(a, b); }
TG_COMPLEX_FORMULA(MulAdd, V a, V b, V c) { return complex_product(a, b) + c; }

// (x - y)(x + y) neither cancels nor subtracts two infinities, as x^2 - y^2 can.
TG_COMPLEX_FORMULA(Square, V z) {
  const V x = parts<0>(z, z);
  const V y = parts<1>(z, z);
  return imaginary_lanes<V>() ? x * y * 2 : (x - y) * (x + y);
}

// a conj(b) / |b|^2, with a power of two taken out of b. What is then not finite is left to the compiler's
// division.
TG_COMPLEX_FORMULA(Div, V a, V b) {
  const V unit =
      from_bits<V>(to_bits(at_least(abs(b), swapped_parts(abs(b)))) & to_bits(splat<V>(kInfinity<T>)));
  const V scaled = b / unit;
  const V squares = scaled * scaled;
  const auto is_real = parts<1>(b, b) == 0;
  const V numerator =
      complex_product(a, conjugate(scaled)) / (parts<0>(squares, squares) + parts<1>(squares, squares));
  V result = (is_real ? a : numerator) / (is_real ? parts<0>(b, b) : unit);
  const auto is_doubtful = !is_real && !(abs(result) < kInfinity<T>);
  if (any(is_doubtful)) [[unlikely]] {
    for (int i = 0; i < kLanes<T>; i += 2) {
      if (!is_doubtful[i] && !is_doubtful[i + 1]) continue;
      __extension__ using Pair = __complex__ double;
      const Pair quotient = __extension__ Pair{a[i], a[i + 1]} / __extension__ Pair{b[i], b[i + 1]};
      result[i] = static_cast<T>(__real__ quotient);
      result[i + 1] = static_cast<T>(__imag__ quotient);
    }
  }
  return result;
}

TG_COMPLEX_FORMULA(Identity, V z) { return z; }
TG_COMPLEX_FORMULA(One, V) { return as_truth<V>(~Bits<V>{}); }
TG_COMPLEX_FORMULA(Cube, V z) { return complex_product(complex_formula(Named<Fn::Square>{}, z), z); }
TG_COMPLEX_FORMULA(Reciprocal, V z) {
  return complex_formula(Named<Fn::Div>{}, complex_formula(Named<Fn::One>{}, z), z);
}
TG_COMPLEX_FORMULA(InverseSquare, V z) {
  return complex_formula(Named<Fn::Square>{}, complex_formula(Named<Fn::Reciprocal>{}, z));
}

// From the nearer end, so that both are exact.
TG_COMPLEX_FORMULA(Lerp, V a, V b, V weight) {
  const V squares = weight * weight;
  const auto is_near_a = squares + swapped_parts(squares) < T{0.25};
  const V from_end = is_near_a ? weight : weight - complex_formula(Named<Fn::One>{}, a);
  return (is_near_a ? a : b) + complex_product(from_end, b - a);
}

TG_COMPLEX_FORMULA(Where, V condition, V a, V b) { return in_either_part(condition != 0) ? a : b; }
TG_COMPLEX_FORMULA(Eq, V a, V b) { return as_truth<V>(~in_either_part(a != b)); }
TG_COMPLEX_FORMULA(Ne, V a, V b) { return as_truth<V>(in_either_part(a != b)); }
TG_COMPLEX_FORMULA(LogicalNot, V z) { return as_truth<V>(~in_either_part(z != 0)); }
TG_COMPLEX_FORMULA(LogicalAnd, V a, V b) {
  return as_truth<V>(in_either_part(a != 0) & in_either_part(b != 0));
}
TG_COMPLEX_FORMULA(LogicalOr, V a, V b) {
  return as_truth<V>(in_either_part(a != 0) | in_either_part(b != 0));
}
TG_COMPLEX_FORMULA(LogicalXor, V a, V b) {
  return as_truth<V>(in_either_part(a != 0) ^ in_either_part(b != 0));
}
TG_COMPLEX_FORMULA(IsNan, V z) { return as_truth<V>(in_either_part(is_nan(z))); }
TG_COMPLEX_FORMULA(IsInf, V z) { return as_truth<V>(in_either_part(abs(z) == kInfinity<T>)); }
TG_COMPLEX_FORMULA(IsFinite, V z) { return as_truth<V>(~in_either_part(~(abs(z) < kInfinity<T>))); }

TG_COMPLEX_FORMULA(Exp, V z) {
  const V x = parts<0>(z, z);
  const V y = parts<1>(z, z);
  const V turn = imaginary_lanes<V>() ? sin(y) : cos(y);
  // In two halves, where exp(x) overflows before its product does.
  const auto is_large = x > by_type<V>(88, 709);
  const V size = exp(is_large ? x / 2 : x);
  V result = turn == 0 ? turn : size * turn * (is_large ? size : splat<V>(1));
  // An infinite x settles the size, whatever the angle.
  result = is_nan(turn) && x == -kInfinity<T> ? V{} : result;
  return is_nan(turn) && x == kInfinity<T> && !imaginary_lanes<V>() ? x : result;
}

}  // namespace tg::simd::TG_ISA

#undef TG_COMPLEX_FORMULA
