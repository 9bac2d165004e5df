#include "ops/signal/short_time.h"

#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/logic.h"
#include "ops/indexing/indexing.h"
#include "ops/indexing/patches.h"
#include "ops/reduce/checks.h"
#include "ops/shape/creation.h"
#include "ops/shape/views.h"
#include "ops/signal/fourier.h"

namespace tg {
namespace {

// A Framing, checked and with its defaults filled in.
struct Frames {
  int64_t length, hop, window_length;
  int64_t before, after;  // the zeros around the window
  std::string_view norm;

  Frames(const char* op, const Framing& framing)
      : length(framing.length),
        hop(framing.hop.value_or(length / 4)),
        window_length(framing.window_length.value_or(length)),
        norm(framing.is_normalized ? "ortho" : "backward") {
    if (hop < 1 || window_length < 1 || window_length > length)
      fail(op, ": needs hop_length > 0 and 0 < win_length <= n_fft, but they are ", hop, ", ", window_length,
           " and ", length);
    if (framing.window && framing.window.shape() != Shape{window_length})
      fail(op, ": the window must be a vector of win_length = ", window_length, " elements, not of shape ",
           framing.window.shape());
    before = (length - window_length) / 2;
    after = length - window_length - before;
  }

  // As long as a frame. By default it suits x.
  Var window(const Var& given, const Var& x) const {
    const Var shape = given ? widened(given) : full({window_length}, 1, real_dtype(x.dtype()), x.device());
    return window_length == length ? shape : pad(shape, {before, after}, "constant", 0);
  }
};

// (..., frames, length) -> (..., time), where `times` holds the time of each element of the frames.
Var overlap_add(const Var& frames, const Var& times, int64_t duration) {
  const Var silence =
      zeros(frames.shape().without_last(2) + Shape{duration}, frames.dtype(), frames.device());
  return index_slices("istft", silence, -1, times, flatten(frames, -2, -1)).adding().result();
}

}  // namespace

Var stft(const Var& signal, const Framing& framing, std::string_view pad_mode, bool aligns_to_window) {
  if (!is_inexact(signal.dtype()) || signal.rank() < 1 || signal.rank() > 2)
    fail("stft: needs a floating or complex signal (time,) or (batch, time), not ", signal.dtype(), " ",
         signal.shape());
  const Frames frames("stft", framing);
  Var x = widened(signal);
  if (framing.is_centred) {
    x = select(pad(unsqueeze(x, 0), {frames.length / 2, frames.length / 2}, pad_mode, 0), 0, 0);
  } else if (aligns_to_window) {
    x = pad(x, {frames.before, frames.after}, "constant", 0);
  }
  if (x.size(-1) < frames.length)
    fail("stft: a signal of shape ", signal.shape(), " is too short for n_fft = ", frames.length);
  const Var windowed = unfold(x, -1, frames.length, frames.hop) * frames.window(framing.window, x);
  const bool is_onesided = framing.is_onesided.value_or(!is_complex(windowed.dtype()));
  if (is_onesided && is_complex(windowed.dtype()))
    fail("stft: the spectrum of a complex signal or window cannot be onesided");
  const FourierKind kind{is_onesided ? RealSide::Input : RealSide::Neither, false};
  return transpose(fourier_along("stft", kind, windowed, {}, -1, frames.norm));
}

Var istft(const Var& spectra, const Framing& framing, std::optional<int64_t> length, bool is_complex_signal) {
  if (!is_complex(spectra.dtype()) || spectra.rank() < 2 || spectra.rank() > 3 || spectra.size(-1) == 0)
    fail("istft: needs complex spectra (bins, frames) or (batch, bins, frames), not ", spectra.dtype(), " ",
         spectra.shape());
  const Frames frames("istft", framing);
  const bool is_onesided = framing.is_onesided.value_or(spectra.size(-2) != frames.length);
  const int64_t bins = is_onesided ? frames.length / 2 + 1 : frames.length;
  if (spectra.size(-2) != bins)
    fail("istft: n_fft = ", frames.length, " needs ", bins, " bins, but the shape is ", spectra.shape());
  if (frames.hop > frames.window_length)
    fail("istft: hop_length = ", frames.hop, " leaves gaps between windows of ", frames.window_length);
  const Var window = frames.window(framing.window, spectra);
  if (is_complex_signal && is_onesided) fail("istft: onesided spectra cannot give a complex signal");
  if (!is_complex_signal && is_complex(window.dtype()))
    fail("istft: a complex window needs return_complex=True");

  const int64_t count = spectra.size(-1);
  const int64_t duration =
      checked_add("istft", frames.length, checked_multiply("istft", frames.hop, count - 1));
  const int64_t start = framing.is_centred ? frames.length / 2 : 0;
  const int64_t wanted = length.value_or(duration - 2 * start);
  if (wanted < 1) fail("istft: the signal would have the length ", wanted);
  const int64_t kept = std::min(wanted, duration - start);

  const FourierKind kind{is_complex_signal ? RealSide::Neither : RealSide::Output, true};
  const Var pieces =
      fourier_along("istft", kind, transpose(spectra), frames.length, -1, frames.norm) * window;
  const Var times = flatten(unfold(arange(duration, spectra.device()), 0, frames.length, frames.hop));
  const Var sums = narrow(overlap_add(pieces, times, duration), -1, start, kept);
  const Var weights =
      narrow(overlap_add(expand(square(window), {count, frames.length}), times, duration), -1, start, kept);
  require(logical_not(lt(abs(weights), 1e-11)),
          "istft: the windows add up to zero at some time, so the signal is lost there; use a smaller "
          "hop_length, "
          "center=True, or a window that is not zero at its ends");
  return kept == wanted ? sums / weights : pad(sums / weights, {0, wanted - kept}, "constant", 0);
}

}  // namespace tg
