// The short-time Fourier transform: (..., time) <-> (..., bins, frames), with one batch dimension or none.
#pragma once

#include <string_view>

#include "autograd/var.h"

namespace tg {

// How a signal is cut into frames.
struct Framing {
  int64_t length;
  std::optional<int64_t> hop;            // by default a quarter of the length
  std::optional<int64_t> window_length;  // by default the length; a shorter window lies in the frame's middle
  Var window;                            // by default ones
  bool is_centred = true;                // whether frame t has its middle at t hop, and not its start
  bool is_normalized = false;            // whether spectra are divided by the root of the length
  std::optional<bool> is_onesided;       // whether they stop at bin length / 2
};

// `aligns_to_window` starts the window at t hop, and not the frame.
Var stft(const Var& signal, const Framing& framing, std::string_view pad_mode = "reflect",
         bool aligns_to_window = false);
// The signal whose frames are nearest to these, by least squares. It is cut or padded to `length`.
Var istft(const Var& spectra, const Framing& framing, std::optional<int64_t> length = {},
          bool is_complex_signal = false);

}  // namespace tg
