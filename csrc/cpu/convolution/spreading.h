// What the methods share that add each output's terms to the inputs of its window.
#pragma once

#include "cpu/convolution/convolution_parts.h"

namespace tg::kernels::cpu {

// Lists the positions of a block whose window has this tap inside the input: their numbers in the block,
// and `scale` times the input position that the tap reads. Returns how many there are.
inline int64_t reached_by(const Sliding& sliding, int64_t tap, Positions block, int64_t scale,
                          int64_t* numbers, int64_t* inputs) {
  const auto& axes = sliding.axes;
  const int64_t taps[] = {tap / axes[2].kernel / axes[1].kernel, tap / axes[2].kernel % axes[1].kernel,
                          tap % axes[2].kernel};
  // Negative outside the input.
  const auto input_of = [&](int axis, int64_t output) {
    const int64_t input = output * axes[axis].stride - axes[axis].padding + taps[axis] * axes[axis].dilation;
    return input < axes[axis].input ? input : -1;
  };
  int64_t count = 0;
  block.for_rows(sliding, [&](int64_t image, int64_t d, int64_t h, int64_t w, int64_t done, int64_t length) {
    if (input_of(0, d) < 0 || input_of(1, h) < 0) return;
    const int64_t row =
        ((image * axes[0].input + input_of(0, d)) * axes[1].input + input_of(1, h)) * axes[2].input;
    for (int64_t i = 0; i < length; ++i) {
      const int64_t input = input_of(2, w + i);
      if (input < 0) continue;
      numbers[count] = done + i;
      inputs[count++] = (row + input) * scale;
    }
  });
  return count;
}

// Sets `count` channels of each pixel to the bias, or to zero.
template <class T>
void start_sums(const T* bias, T* sums, int64_t pixels, int64_t count, int64_t stride) {
  if (!bias && count == stride) {
    std::fill_n(sums, pixels * count, T{0});
    return;
  }
  for (int64_t i = 0; i < pixels; ++i)
    bias ? std::copy_n(bias, count, sums + i * stride) : std::fill_n(sums + i * stride, count, T{0});
}

}  // namespace tg::kernels::cpu
