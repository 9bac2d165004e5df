// Rows for tapegrad.fft, and for the short-time transforms.
#include "ops/signal/fourier.h"

#include "bindings/module.h"
#include "ops/elementwise/complex.h"
#include "ops/signal/short_time.h"

namespace tg::python {
namespace {

using Length = std::optional<int64_t>;
using Lengths = const std::optional<Shape>&;
using Norm = std::optional<std::string_view>;

// A transform has a function for one dimension, one for two and one for any number.
struct FourierFamily {
  FourierKind kind;
  const char *one, *two, *many;
  const char* doc;
};

constexpr FourierFamily kFourierFamilies[] = {
    {{RealSide::Neither, false}, "fft", "fft2", "fftn", "The discrete Fourier transform"},
    {{RealSide::Neither, true}, "ifft", "ifft2", "ifftn", "The inverse Fourier transform"},
    {{RealSide::Input, false}, "rfft", "rfft2", "rfftn", "The first half of the spectrum of real values"},
    {{RealSide::Output, true}, "irfft", "irfft2", "irfftn", "The real values with this half of a spectrum"},
    {{RealSide::Output, false},
     "hfft",
     "hfft2",
     "hfftn",
     "The real spectrum of a Hermitian signal, from its first half,"},
    {{RealSide::Input, true},
     "ihfft",
     "ihfft2",
     "ihfftn",
     "The first half of the Hermitian signal with this real spectrum"},
};

template <int Number>
void bind_fourier_family(Table& table) {
  static constexpr const FourierFamily& kFamily = kFourierFamilies[Number];
  const auto add = [&](const char* name, const char* parameters, auto function, const char* where) {
    table.add(kFunction, concat(name, parameters).c_str(), function, concat(kFamily.doc, where).c_str());
  };
  add(
      kFamily.one, "(input, n=None, dim=-1, norm=None)",
      [](In x, Length n, int64_t dim, Norm norm) {
        return fourier_along(kFamily.one, kFamily.kind, x, n, dim, norm.value_or("backward"));
      },
      " along `dim`, for a signal of length `n`.");
  add(
      kFamily.two, "(input, s=None, dim=None, norm=None)",
      [](In x, Lengths s, Lengths dims, Norm norm) {
        return fourier(kFamily.two, kFamily.kind, x, s, dims.value_or(Dims{-2, -1}),
                       norm.value_or("backward"));
      },
      " over `dim`, by default the last two, for a signal of sizes `s`.");
  add(
      kFamily.many, "(input, s=None, dim=None, norm=None)",
      [](In x, Lengths s, Lengths dims, Norm norm) {
        return fourier(kFamily.many, kFamily.kind, x, s, dims, norm.value_or("backward"));
      },
      " over `dim`, by default the last `len(s)` or else all, for a signal of sizes `s`.");
  if constexpr (Number + 1 < std::size(kFourierFamilies)) bind_fourier_family<Number + 1>(table);
}

template <bool IsHalf>
Var frequencies_row(int64_t n, double spacing, Type dtype) {
  return fourier_frequencies(IsHalf, n, spacing, dtype.value_or(default_dtype()), default_device);
}

Var stft_row(In x, int64_t n_fft, Length hop, Length window_length, In window, bool center, Text pad_mode,
             bool normalized, Flag onesided, Flag return_complex, Flag align_to_window) {
  if (!return_complex && !is_complex(x.dtype()) && !(window && is_complex(window.dtype())))
    fail("stft: a real signal needs return_complex=True, or False for a last dimension of two parts");
  if (align_to_window && center) fail("stft: align_to_window needs center=False");
  const Var spectra = stft(x, {n_fft, hop, window_length, window, center, normalized, onesided}, pad_mode,
                           align_to_window.value_or(false));
  return return_complex.value_or(true) ? spectra : view_as_real(spectra);
}

Var istft_row(In x, int64_t n_fft, Length hop, Length window_length, In window, bool center, bool normalized,
              Flag onesided, Length length, bool return_complex) {
  return istft(x, {n_fft, hop, window_length, window, center, normalized, onesided}, length, return_complex);
}

}  // namespace

void bind_fourier(Table& table) {
  Table fft = table.with_prefix("_fft_");
  bind_fourier_family<0>(fft);
  fft.add(kFunction | kFactory, "fftfreq(n, d=1.0, *, dtype=None)", frequencies_row<false>,
          "The frequency of each bin of `fft`, for `n` samples that are `d` apart.");
  fft.add(kFunction | kFactory, "rfftfreq(n, d=1.0, *, dtype=None)", frequencies_row<true>,
          "The frequency of each bin of `rfft`, for `n` samples that are `d` apart.");
  fft.add(
      kFunction, "fftshift(input, dim=None)",
      [](In x, Lengths dims) { return fourier_shift(false, x, dims); },
      "Rolls the bin of frequency 0 to the middle of `dim`, or of every dimension.");
  fft.add(
      kFunction, "ifftshift(input, dim=None)",
      [](In x, Lengths dims) { return fourier_shift(true, x, dims); }, "Undoes `fftshift`.");
  table.add(
      kBoth,
      "stft(input, n_fft, hop_length=None, win_length=None, window=None, center=True, pad_mode='reflect', "
      "normalized=False, onesided=None, return_complex=None, align_to_window=None)",
      stft_row, "The spectra (..., bins, frames) of windowed frames of `n_fft` samples, `hop_length` apart.");
  table.add(
      kBoth,
      "istft(input, n_fft, hop_length=None, win_length=None, window=None, center=True, normalized=False, "
      "onesided=None, length=None, return_complex=False)",
      istft_row, "The signal whose `stft` is nearest to the input, cut or padded with zeros to `length`.");
}

}  // namespace tg::python
