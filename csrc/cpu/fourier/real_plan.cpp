// Transforms of real values. An even number of them are read as half as many complex ones,
// x[2 j] + i x[2 j + 1]. The spectrum of those is E + i O, where E and O belong to the even and the odd
// elements, and both are their own conjugated mirror images. That lets `untangle` part them, and join them
// again as E[k] + w(n)^k O[k].
//
// An odd length takes a whole complex transform. Two rows could share one, but a NaN or a large value in
// either would then spoil the other.
#include <algorithm>

#include "core/allocator.h"
#include "cpu/fourier/plans.h"

namespace tg::kernels::cpu {

template <class T>
RealPlan<T>::RealPlan(const simd::FourierLoops<T>& loops, int64_t length, FourierLoad load)
    : loops_(loops),
      length_(length),
      complex_(ComplexPlan<T>::make(loops, length % 2 == 0 ? length / 2 : length, load)),
      in_lanes_(dynamic_cast<const LanePlan<T>*>(complex_.get())),
      twiddles_(length % 2 == 0 ? length / 4 + loops.lanes : 0) {
  for (int64_t k = 0; k < std::ssize(twiddles_); ++k)
    twiddles_[k] = root_of_unity<T>(4 * k + length, 4 * length);  // -i w(n)^k
}

template <class T>
void RealPlan<T>::to_half(const FourierRows<T, ComplexOf<T>>& rows, bool is_inverse, T factor,
                          T paired_factor) const {
  const int64_t n = length_;
  const int64_t half = n / 2;
  const T paired = factor * paired_factor;
  if (n % 2 == 0) {
    const auto* pairs = reinterpret_cast<const ComplexOf<T>*>(rows.from);
    if (in_lanes_) {
      const simd::RealSide<T> real{twiddles_.data(), true, factor, paired / 2};
      return in_lanes_->run_strided(rows.count, {pairs, rows.from_stride / 2, 1},
                                    {rows.to, rows.to_stride, 1}, {.conjugates_output = is_inverse}, nullptr,
                                    nullptr, &real);
    }
    complex_->run({rows.count, pairs, rows.from_stride / 2, rows.to, rows.to_stride}, {});
    for (int64_t row = 0; row < rows.count; ++row) {
      ComplexOf<T>* bins = rows.to + row * rows.to_stride;
      const auto [even, odd] = bins[0];
      loops_.untangle(bins, twiddles_.data(), bins, half,
                      {.conjugates_output = is_inverse, .factor = paired / 2});
      bins[0] = {(even + odd) * factor, 0};
      bins[half] = {(even - odd) * factor, 0};
    }
    return;
  }
  const Scratch<ComplexOf<T>> signals(2 * rows.count * n);
  ComplexOf<T>* spectra = signals.data() + rows.count * n;
  for (int64_t row = 0; row < rows.count; ++row) {
    for (int64_t j = 0; j < n; ++j) signals[row * n + j] = {rows.from[row * rows.from_stride + j], 0};
  }
  complex_->run({rows.count, signals.data(), n, spectra, n},
                {.conjugates_output = is_inverse, .factor = paired});
  for (int64_t row = 0; row < rows.count; ++row) {
    ComplexOf<T>* bins = rows.to + row * rows.to_stride;
    std::copy_n(spectra + row * n, half + 1, bins);
    bins[0] = {bins[0].re / paired_factor, 0};
  }
}

template <class T>
void RealPlan<T>::from_half(const FourierRows<ComplexOf<T>, T>& rows, bool is_inverse, T factor,
                            T paired_factor) const {
  const int64_t n = length_;
  const int64_t half = n / 2;
  const T paired = factor * paired_factor;
  if (n % 2 == 0) {
    auto* pairs = reinterpret_cast<ComplexOf<T>*>(rows.to);
    if (in_lanes_) {
      const simd::RealSide<T> real{twiddles_.data(), false, factor, paired};
      return in_lanes_->run_strided(rows.count, {rows.from, rows.from_stride, 1},
                                    {pairs, rows.to_stride / 2, 1}, {is_inverse, true}, nullptr, nullptr,
                                    &real);
    }
    // The conjugate of E + i O, which the same formula gives from the conjugates of the bins.
    const Scratch<ComplexOf<T>> tangled(rows.count * half);
    for (int64_t row = 0; row < rows.count; ++row) {
      const ComplexOf<T>* bins = rows.from + row * rows.from_stride;
      loops_.untangle(bins, twiddles_.data(), &tangled[row * half], half,
                      {.conjugates_input = is_inverse, .factor = paired});
      tangled[row * half] = {(bins[0].re + bins[half].re) * factor, (bins[half].re - bins[0].re) * factor};
    }
    return complex_->run({rows.count, tangled.data(), half, pairs, rows.to_stride / 2},
                         {.conjugates_output = true});
  }
  // A bin and its mirror image add up to twice the real part of its term.
  const Scratch<ComplexOf<T>> spectra(2 * rows.count * n);
  ComplexOf<T>* signals = spectra.data() + rows.count * n;
  for (int64_t row = 0; row < rows.count; ++row) {
    const ComplexOf<T>* bins = rows.from + row * rows.from_stride;
    std::fill_n(std::copy_n(bins, half + 1, &spectra[row * n]), half, ComplexOf<T>{});
    spectra[row * n] = {bins[0].re / (2 * paired_factor), 0};
  }
  complex_->run({rows.count, spectra.data(), n, signals, n},
                {.conjugates_input = is_inverse, .factor = 2 * paired});
  for (int64_t row = 0; row < rows.count; ++row) {
    for (int64_t j = 0; j < n; ++j) rows.to[row * rows.to_stride + j] = signals[row * n + j].re;
  }
}

template class RealPlan<float>;
template class RealPlan<double>;

}  // namespace tg::kernels::cpu
