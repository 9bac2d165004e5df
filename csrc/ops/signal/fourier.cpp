#include "ops/signal/fourier.h"

#include <cmath>

#include "autograd/families.h"
#include "kernels/host/fourier.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/indexing/patches.h"
#include "ops/shape/creation.h"
#include "ops/shape/joining.h"
#include "ops/shape/views.h"

namespace tg {
namespace {

using kernels::Fourier;

class FourierTransform final : public Linear {
 public:
  // `last_size` is that of the result.
  FourierTransform(Fourier transform, int64_t last_size)
      : Linear("fft"), transform_(std::move(transform)), last_size_(last_size) {}

  Specs infer(const Operands& in) const override {
    const DType dtype = in[0].dtype();
    return {{in[0].shape().without_last(1) + Shape{last_size_},
             transform_.kind == Fourier::HalfToReal ? real_dtype(dtype) : complex_dtype(dtype)}};
  }
  void run(const Operands& in, const Operands& out) const override {
    kernels::fourier(in[0], transform_, out[0]);
  }

  // The transform in the other direction. HalfToReal counts most bins twice, and RealToHalf gives them once.
  // For RealToComplex, the engine takes the real part.
  Var adjoint(const Var& seed, const Saved& saved) const override {
    Fourier back = transform_;
    back.is_inverse = !back.is_inverse;
    if (transform_.kind == Fourier::RealToHalf) {
      back.kind = Fourier::HalfToReal;
      back.paired_factor /= 2;
    } else if (transform_.kind == Fourier::HalfToReal) {
      back.kind = Fourier::RealToHalf;
      back.paired_factor *= 2;
    } else {
      back.kind = Fourier::ComplexToComplex;
    }
    return apply<FourierTransform>({seed}, std::move(back), saved.shape(0).back());
  }

 private:
  Fourier transform_;
  int64_t last_size_;
};

Dims last_dims(int count) {
  Dims dims;
  for (int d = -count; d < 0; ++d) dims.push_back(d);
  return dims;
}

// Counted from the end.
Dims transformed_dims(const char* op, const Var& x, const std::optional<Shape>& lengths,
                      const std::optional<Dims>& given) {
  if (lengths && given && lengths->size() != given->size())
    fail(op, ": needs a length for each of the dimensions ", *given, ", not ", *lengths);
  if (lengths && !given && lengths->size() > x.rank())
    fail(op, ": the lengths ", *lengths, " are more than the dimensions of shape ", x.shape());
  Dims dims = given.value_or(last_dims(lengths ? lengths->size() : x.rank()));
  if (x.rank() == 0 && !dims.empty()) fail<ErrorKind::Index>(op, ": a 0-d tensor has no dimension ", dims[0]);
  const DimSet distinct(op, dims, x.rank());
  for (int64_t& dim : dims) dim = from_end(op, dim, x.rank());
  return dims;
}

// Cut, or padded with zeros, at the end of a dimension that is counted from the end.
Var with_length(const Var& x, int64_t dim, int64_t length) {
  if (length <= x.size(dim)) return length == x.size(dim) ? x : narrow(x, dim, 0, length);
  Shape amounts(-2 * dim, 0);
  amounts.back() = length - x.size(dim);
  return pad(x, amounts, "constant", 0);
}

double norm_factor(const char* op, std::string_view norm, bool is_inverse, double elements) {
  if (norm == "ortho") return 1 / std::sqrt(elements);
  if (norm != "backward" && norm != "forward")
    fail(op, ": norm must be 'backward', 'forward' or 'ortho', not '", norm, "'");
  return (norm == "backward") == is_inverse ? 1 / elements : 1;
}

Fourier::Kind kernel_kind(RealSide real_side, DType input) {
  if (real_side == RealSide::Neither)
    return is_complex(input) ? Fourier::ComplexToComplex : Fourier::RealToComplex;
  return real_side == RealSide::Input ? Fourier::RealToHalf : Fourier::HalfToReal;
}

}  // namespace

Var fourier(const char* op, FourierKind kind, const Var& x, const std::optional<Shape>& lengths,
            const std::optional<Dims>& given_dims, std::string_view norm) {
  if (is_storage_only(x.dtype()) || (kind.real_side == RealSide::Input && is_complex(x.dtype())))
    fail(op, ": cannot take a tensor of ", x.dtype(),
         is_complex(x.dtype()) ? "; it needs a real one" : "; convert it first");
  Dims dims = transformed_dims(op, x, lengths, given_dims);
  if (dims.empty() && kind.real_side != RealSide::Neither)
    fail(op, ": needs at least one dimension to transform");

  const DType dtype = at_least_float32(inexact_dtype(x.dtype()));
  Var signal = cast(x, kind.real_side == RealSide::Output ? complex_dtype(dtype) : dtype);
  double elements = 1;
  int64_t length = 0;
  for (int i = 0; i < dims.size(); ++i) {
    const bool is_half = kind.real_side == RealSide::Output && i == dims.size() - 1;
    const int64_t size = x.size(dims[i]);
    length = lengths && (*lengths)[i] != -1 ? (*lengths)[i]
             : is_half                      ? checked_multiply(op, 2, size - 1)
                                            : size;
    if (length < 1)
      fail(op, ": needs a length of 1 or more, not ", length, ", in dimension ", dims[i], " of shape ",
           x.shape());
    signal = with_length(signal, dims[i], is_half ? length / 2 + 1 : length);
    elements *= static_cast<double>(length);
  }
  const double factor = norm_factor(op, norm, kind.is_inverse, elements);
  if (dims.empty()) return copy_of(signal, complex_dtype(dtype));

  const Fourier::Kind kernel = kernel_kind(kind.real_side, signal.dtype());
  if (kind.real_side == RealSide::Neither) std::ranges::sort(dims);
  // The kernel wants its real dimension last, so that and the last one change places, and back.
  const int64_t swapped = kernel == Fourier::ComplexToComplex ? -1 : dims.back();
  const auto swap = [&](const Var& y) { return swapped == -1 ? y : transpose(y, swapped, -1); };
  signal = swap(signal);
  for (int64_t& dim : dims) dim = dim == swapped ? -1 : dim == -1 ? swapped : dim;
  std::ranges::sort(dims);
  const int64_t last_size = kernel == Fourier::RealToHalf   ? length / 2 + 1
                            : kernel == Fourier::HalfToReal ? length
                                                            : signal.size(-1);
  return swap(apply<FourierTransform>({signal}, Fourier{kernel, dims, kind.is_inverse, factor}, last_size));
}

Var fourier_along(const char* op, FourierKind kind, const Var& x, std::optional<int64_t> length, int64_t dim,
                  std::string_view norm) {
  if (length && *length < 1) fail(op, ": needs a length of 1 or more, not ", *length);
  return fourier(op, kind, x, Shape{length.value_or(-1)}, Dims{dim}, norm);
}

Var fourier_frequencies(bool is_half, int64_t length, double spacing, DType dtype, Device device) {
  const char* op = is_half ? "rfftfreq" : "fftfreq";
  if (length < 0) fail(op, ": the length must not be negative, but is ", length);
  if (!is_inexact(dtype)) fail(op, ": needs a floating or complex dtype, not ", dtype);
  const int64_t negatives = is_half ? 0 : length / 2;
  const Var rising =
      arange(-negatives, is_half ? length / 2 + 1 : length - negatives, 1, DType::Float64, device);
  return cast(roll(rising, {-negatives}, {0}) / (static_cast<double>(length) * spacing), dtype);
}

Var fourier_shift(bool is_inverse, const Var& x, const std::optional<Dims>& given) {
  const Dims dims = given.value_or(last_dims(x.rank()));
  Shape shifts;
  for (const int64_t dim : dims) {
    const int d = wrap_dim(is_inverse ? "ifftshift" : "fftshift", dim, x.rank());
    shifts.push_back(x.rank() > 0 ? x.size(d) / (is_inverse ? -2 : 2) : 0);
  }
  return dims.empty() || x.rank() == 0 ? clone(x) : roll(x, shifts, dims);
}

}  // namespace tg
