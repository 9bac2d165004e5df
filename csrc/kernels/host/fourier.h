// The discrete Fourier transform over some dimensions.
#pragma once

#include "kernels/kernel.h"

namespace tg::kernels {

// out[k] = factor sum_j x[j] exp(-2 pi i j k / n), along each of `dims`.
struct Fourier {
  // The spectrum of n real values is its own mirror image, conjugated, so its first n / 2 + 1 bins say it
  // all. That *half* is taken along the last dimension.
  enum Kind : uint8_t { ComplexToComplex, RealToComplex, RealToHalf, HalfToReal };

  Kind kind;
  Dims dims;        // counted from the end, in rising order; they end in -1 if either side is real
  bool is_inverse;  // whether the exponent is positive
  double factor;
  // A further factor for those bins of a half that stand for their mirror images too. Adjoints need it.
  double paired_factor = 1;
};

// Both tensors have 32-bit parts, or both have 64-bit parts.
TG_HOST_KERNEL(1, fourier, const Tensor& x, const Fourier& transform, const Tensor& out);

}  // namespace tg::kernels
