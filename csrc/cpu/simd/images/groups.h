// The loops of a float32 convolution with few channels in a group. Plain data only.
//
// A *panel* is the channels of y that one register tile holds. Its weights lie as (taps, steps, vectors,
// lanes).
//
// A *plain* panel is one group. A step is one input, and its vectors are the outputs.
//
// With one vector of outputs or less, that would load an input for each multiplication. So a *folded* panel
// is one vector of whole groups, and a step gives each lane one of four inputs. Lane l of its vector v holds
// terms of output l ^ v, and the four vectors are added up at the end. Lane l's input is 4 step + l % 4 if
// the group fills the vector, and otherwise the panel's channel l ^ (4 step).
#pragma once

#include "cpu/simd/layers.h"

namespace tg::simd {

inline constexpr int kFoldedInputs = 4;

struct GroupPanels {
  int64_t count;
  int64_t inputs, outputs;  // the channels of each
  int64_t steps, size;      // for each tap, and the weights of all its taps
};

// Pixels of y whose windows have the same taps inside x. Through the tap with the number numbers[t], the
// pixel at y_rows[p] meets that at x_rows[p] + sources[t].
struct AlikeWindows {
  int64_t pixels, taps;
  const int64_t* x_rows;
  const int64_t* y_rows;
  const int64_t* sources;
  const int64_t* numbers;
};

struct GroupLoops {
  // The bias may be null.
  void (*sum)(const AlikeWindows& windows, const GroupPanels& panels, const float* x, const float* w,
              const float* bias, const Epilogue<float>& epilogue, float* y);
  // Adds to the weights of the first panel.
  void (*correlate)(const AlikeWindows& windows, const GroupPanels& panels, const float* x, const float* y,
                    float* w);
};

}  // namespace tg::simd
