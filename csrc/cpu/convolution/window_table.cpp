#include "cpu/convolution/window_table.h"

#include <bit>
#include <ranges>

namespace tg::kernels::cpu {
namespace {

// In elements of this axis.
simd::Span span_of(const Axis& axis, int64_t output, bool counts_padding) {
  if (axis.is_adaptive) {
    const auto scaled = [&](int64_t i, int64_t rounding) {
      return static_cast<int64_t>((static_cast<__int128_t>(i) * axis.input + rounding) / axis.output);
    };
    const int64_t count = scaled(output + 1, axis.output - 1) - scaled(output, 0);
    return {scaled(output, 0), count, 0, static_cast<double>(count)};
  }
  const int64_t start = output * axis.stride - axis.padding;
  const auto taps_before = [&](int64_t end) {
    return std::min(axis.kernel, ceil_div(std::max<int64_t>(end - start, 0), axis.dilation));
  };
  const int64_t first_tap = taps_before(0);
  const int64_t count = taps_before(axis.input) - first_tap;
  return {count > 0 ? start + first_tap * axis.dilation : 0, count, first_tap,
          static_cast<double>(counts_padding ? taps_before(axis.input + axis.padding) : count)};
}

}  // namespace

WindowTable::WindowTable(const Sliding& sliding, Divisor divisor) {
  int64_t pitch = 1;
  int64_t tap_pitch = 1;
  uint64_t most_elements = 1;
  for (int i = 2; i >= 0; --i) {
    const Axis& axis = sliding.axes[i];
    int64_t longest = 1;
    spans_[i].reserve(axis.output);
    for (int64_t output = 0; output < axis.output; ++output) {
      simd::Span span = span_of(axis, output, divisor.counts_padding);
      span.first *= pitch;
      span.first_tap *= tap_pitch;
      if (divisor.fixed) span.divisor = i == 0 ? static_cast<double>(*divisor.fixed) : 1;
      spans_[i].push_back(span);
      longest = std::max(longest, span.count);
    }
    all_.axes[i] = {spans_[i].data(), axis.output, axis.dilation * pitch, tap_pitch};
    pitch *= axis.input;
    tap_pitch *= axis.kernel;
    most_elements *= longest;
    (i == 2 ? longest_row_ : most_rows_) *= longest;
  }
  all_.share = 1 / static_cast<double>(std::bit_ceil(most_elements));
  cut_into_bands(sliding, all_);
}

void WindowTable::cut_into_bands(const Sliding& sliding, const simd::Windows& all) {
  constexpr int64_t kBandPositions = 1 << 14;
  const int64_t inputs = sliding.inputs();
  const int64_t outputs = sliding.outputs();
  if (std::max(inputs, outputs) <= 2 * kBandPositions || outputs == 0) {
    bands_.push_back({all, {0, inputs}, {0, outputs}, inputs});
    return;
  }
  int cut = 0;
  while (sliding.axes[cut].input == 1 && sliding.axes[cut].output == 1) ++cut;
  const Axis& axis = sliding.axes[cut];
  // No fewer rows than one window spans, or the bands would mostly read the same inputs.
  const int64_t rows = std::max(ceil_div(axis.output, ceil_div(std::max(inputs, outputs), kBandPositions)),
                                axis.is_adaptive ? 1 : (axis.kernel - 1) * axis.dilation / axis.stride);
  const int64_t row_outputs = outputs / axis.output;
  const int64_t row_inputs = inputs / axis.input;
  for (int64_t row = 0; row < axis.output; row += rows) {
    WindowBand& band = bands_.emplace_back(WindowBand{.windows = all});
    band.windows.axes[cut] = part_of(all.axes[cut], row, rows);
    band.outputs = {row * row_outputs, band.windows.axes[cut].outputs * row_outputs};
  }
  const auto spans_of = [&](const WindowBand& band) {
    return std::span(band.windows.axes[cut].spans, band.windows.axes[cut].outputs);
  };
  int64_t first = inputs;
  for (WindowBand& band : std::views::reverse(bands_)) {
    const int64_t next = first;
    for (const simd::Span& span : spans_of(band))
      first = span.count > 0 ? std::min(first, span.first) : first;
    band.inputs.first = &band == bands_.data() ? 0 : first;
    band.own_inputs = next - band.inputs.first;
  }
  int64_t end = 0;
  for (WindowBand& band : bands_) {
    for (const simd::Span& span : spans_of(band)) {
      if (span.count > 0)
        end = std::max(end, span.first + (span.count - 1) * all.axes[cut].step + row_inputs);
    }
    end = std::max(end, band.inputs.first + band.own_inputs);
    band.inputs.count = end - band.inputs.first;
  }
}

int64_t WindowTable::most(Stretch WindowBand::* side) const {
  int64_t count = 0;
  for (const WindowBand& band : bands_) count = std::max(count, (band.*side).count);
  return count;
}

}  // namespace tg::kernels::cpu
