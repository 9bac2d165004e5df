// Discrete Fourier transforms, their frequencies, and the shifts that centre them.
#pragma once

#include <string_view>

#include "autograd/var.h"

namespace tg {

// Which side of a transform is real. The other then holds only the bins up to n / 2 of its last dimension.
enum class RealSide : uint8_t { Neither, Input, Output };

// fft is {Neither, false}, rfft {Input, false}, irfft {Output, true} and hfft {Output, false}.
struct FourierKind {
  RealSide real_side;
  bool is_inverse;
};

// The signal is first cut, or padded with zeros, to the `lengths`, in which -1 keeps a size. Without `dims`
// they belong to the last dimensions, and without either all are transformed. `norm` names the direction that
// divides by the number of elements: "backward", "forward", or "ortho" for its root in both.
Var fourier(const char* op, FourierKind kind, const Var& x, const std::optional<Shape>& lengths,
            const std::optional<Dims>& dims, std::string_view norm = "backward");
// Along one dimension.
Var fourier_along(const char* op, FourierKind kind, const Var& x, std::optional<int64_t> length,
                  int64_t dim = -1, std::string_view norm = "backward");

// The frequency of each bin, or of the first half, for samples that are `spacing` apart.
Var fourier_frequencies(bool is_half, int64_t length, double spacing, DType dtype, Device device);
// Moves the bin of frequency 0 to the middle, or back.
Var fourier_shift(bool is_inverse, const Var& x, const std::optional<Dims>& dims);

}  // namespace tg
