// Fourier transforms with one transform in each lane, so that the butterflies need no shuffles.
#include "cpu/simd/fourier.h"

#include "cpu/simd/vec.h"

namespace tg::simd::TG_ISA {
namespace {

// One element of every lane's transform.
template <class T>
struct Point {
  Vec<T> re, im;

  TG_INLINE Point operator+(Point b) const { return {re + b.re, im + b.im}; }
  TG_INLINE Point operator-(Point b) const { return {re - b.re, im - b.im}; }
  TG_INLINE Point operator*(T b) const { return {re * b, im * b}; }
  TG_INLINE Point operator*(Point b) const { return {re * b.re - im * b.im, re * b.im + im * b.re}; }
  TG_INLINE Point operator*(ComplexOf<T> b) const { return {re * b.re - im * b.im, re * b.im + im * b.re}; }
  // this + i b, and this - i b
  TG_INLINE Point plus_i(Point b) const { return {re - b.im, im + b.re}; }
  TG_INLINE Point minus_i(Point b) const { return {re + b.im, im - b.re}; }
};

// The transform of x[0], x[Step], x[2 Step] and x[3 Step], in place.
template <int Step, class T>
TG_INLINE void transform_four(Point<T>* x) {
  const Point<T> even_sum = x[0] + x[2 * Step];
  const Point<T> even_difference = x[0] - x[2 * Step];
  const Point<T> odd_sum = x[Step] + x[3 * Step];
  const Point<T> odd_difference = x[Step] - x[3 * Step];
  x[0] = even_sum + odd_sum;
  x[Step] = even_difference.minus_i(odd_difference);
  x[2 * Step] = even_sum - odd_sum;
  x[3 * Step] = even_difference.plus_i(odd_difference);
}

// Writes the transform of x, whose length is 2, 4 or 8, to every `step`-th place of y.
template <int Radix, class T>
TG_INLINE void even_butterfly(Point<T>* x, Point<T>* y, int64_t step) {
  if constexpr (Radix == 2) {
    y[0] = x[0] + x[1];
    y[step] = x[0] - x[1];
  } else if constexpr (Radix == 4) {
    transform_four<1>(x);
#pragma GCC unroll 4
    for (int k = 0; k < 4; ++k) y[k * step] = x[k];
  } else {
    constexpr auto kRootOfHalf = static_cast<T>(0.70710678118654752440);
    transform_four<2>(x);
    transform_four<2>(x + 1);
    const Point<T> first = x[3].minus_i(x[3]) * kRootOfHalf;  // turned back by an eighth
    const Point<T> third = x[7].minus_i(x[7]) * kRootOfHalf;
    y[0] = x[0] + x[1];
    y[step] = x[2] + first;
    y[2 * step] = x[4].minus_i(x[5]);
    y[3 * step] = x[6].minus_i(third);
    y[4 * step] = x[0] - x[1];
    y[5 * step] = x[2] - first;
    y[6 * step] = x[4].plus_i(x[5]);
    y[7 * step] = x[6].plus_i(third);
  }
}

// The same for an odd length. The terms q and radix - q share a cosine and a sine, as do two results.
template <class T>
TG_INLINE void odd_butterfly(int radix, const ComplexOf<T>* roots, Point<T>* x, Point<T>* y, int64_t step) {
  const int half = radix / 2;
  Point<T> total = x[0];
#pragma GCC unroll 3
  for (int q = 1; q <= half; ++q) {
    const Point<T> sum = x[q] + x[radix - q];
    x[radix - q] = x[q] - x[radix - q];
    x[q] = sum;
    total = total + sum;
  }
  y[0] = total;
  for (int k = 1; k <= half; ++k) {
    Point<T> cosines = x[0] + x[1] * roots[k].re;
    Point<T> sines = x[radix - 1] * roots[k].im;
    for (int q = 2, power = k; q <= half; ++q) {
      power += power + k < radix ? k : k - radix;
      cosines = cosines + x[q] * roots[power].re;
      sines = sines + x[radix - q] * roots[power].im;
    }
    y[k * step] = cosines.plus_i(sines);
    y[(radix - k) * step] = cosines.minus_i(sines);
  }
}

// A Radix of 0 stands for any odd one.
template <class T, int Radix>
void run_pass_of(const FourierPass<T>& pass, Point<T>* points, int64_t length) {
  constexpr int kRoom = Radix > 0 ? Radix : kLargestRadix;
  const int radix = Radix > 0 ? Radix : pass.radix;
  const int64_t span = pass.span;
  ComplexOf<T> roots[kRoom];
  for (int q = 0; q < radix; ++q) roots[q] = pass.roots[q];
  for (Point<T>* group = points; group < points + length; group += radix * span) {
    const ComplexOf<T>* twiddles = pass.twiddles;
    for (int64_t k = 0; k < span; ++k, twiddles += radix - 1) {
      Point<T> x[kRoom];
      x[0] = group[k];
      if (k == 0) {
        for (int q = 1; q < radix; ++q) x[q] = group[q * span];
      } else {
        for (int q = 1; q < radix; ++q) x[q] = group[k + q * span] * twiddles[q - 1];
      }
      if constexpr (Radix > 0 && Radix % 2 == 0) {
        even_butterfly<Radix>(x, group + k, span);
      } else {
        odd_butterfly(radix, roots, x, group + k, span);
      }
    }
  }
}

template <class T>
void run_pass(const FourierPass<T>& pass, Point<T>* points, int64_t length) {
  switch (pass.radix) {
    case 2: return run_pass_of<T, 2>(pass, points, length);
    case 3: return run_pass_of<T, 3>(pass, points, length);
    case 4: return run_pass_of<T, 4>(pass, points, length);
    case 5: return run_pass_of<T, 5>(pass, points, length);
    case 7: return run_pass_of<T, 7>(pass, points, length);
    case 8: return run_pass_of<T, 8>(pass, points, length);
    default: return run_pass_of<T, 0>(pass, points, length);
  }
}

// A piece that fits the first cache goes through all of its passes before the next piece starts.
template <class T>
[[gnu::noinline]] void run_passes(const FourierPass<T>* passes, int count, Point<T>* points, int64_t length) {
  constexpr int64_t kCachedPoints = (32 << 10) / sizeof(Point<T>);
  int done = 0;
  if (length > kCachedPoints) {
    done = count - 1;
    const int64_t span = passes[done].span;
    for (int64_t start = 0; start < length; start += span) run_passes(passes, done, points + start, span);
  }
  for (; done < count; ++done) run_pass(passes[done], points, length);
}

// In memory the two parts of a number are neighbours, so a vector holds this many numbers.
template <class T>
constexpr int kNumbers = kLanes<T> / 2;

// These two move `count` numbers, or as many of them as a vector holds.
template <class T>
TG_INLINE Vec<T> load_numbers(const ComplexOf<T>* from, int64_t count = kNumbers<T>) {
  const auto* parts = reinterpret_cast<const T*>(from);
  return count >= kNumbers<T> ? load(parts) : count > 0 ? load_first(parts, 2 * count) : Vec<T>{};
}
template <class T>
TG_INLINE void store_numbers(ComplexOf<T>* to, Vec<T> x, int64_t count = kNumbers<T>) {
  auto* parts = reinterpret_cast<T*>(to);
  if (count >= kNumbers<T>) return store(parts, x);
  if (count > 0) store_first(parts, x, 2 * count);
}

template <int Part>
constexpr int lane_of_part(int lane) {
  return 2 * lane + Part;
}
template <class T, int Half>
constexpr int interleaved_lane(int lane) {
  return lane % 2 * kLanes<T> + Half * kNumbers<T> + lane / 2;
}

template <class T>
TG_INLINE Point<T> load_point(const ComplexOf<T>* from, int64_t count) {
  const Vec<T> low = load_numbers(from, count);
  const Vec<T> high = load_numbers(from + kNumbers<T>, count - kNumbers<T>);
  return {shuffle<lane_of_part<0>>(low, high), shuffle<lane_of_part<1>>(low, high)};
}

// A Scaling, as multipliers. Results get a zero added, since conjugating must not make the angle of -1 be
// -pi.
template <class T>
struct Multipliers {
  T input_sign, real, imaginary;

  TG_INLINE explicit Multipliers(Scaling<T> scaling)
      : input_sign(scaling.conjugates_input ? -1 : 1),
        real(scaling.factor),
        imaginary(scaling.conjugates_output ? -scaling.factor : scaling.factor) {}

  TG_INLINE Point<T> input(Point<T> x) const { return {x.re, x.im * input_sign}; }
  TG_INLINE Point<T> output(Point<T> x) const { return {x.re * real, x.im * imaginary + T{0}}; }
  // The same for a vector of whole numbers.
  TG_INLINE Vec<T> input(Vec<T> x) const { return x * alternating(1, input_sign); }
  TG_INLINE Vec<T> output(Vec<T> x) const { return x * alternating(real, imaginary) + T{0}; }

  TG_INLINE static Vec<T> alternating(T even, T odd) {
    return shuffle<interleaved_lane<T, 0>>(splat<Vec<T>>(even), splat<Vec<T>>(odd));
  }
};

// Transposing a square of numbers also parts their real and imaginary halves. Rows have `length` numbers.
template <class T>
void gather_rows(const LaneTransforms<T>& job, int64_t length, Point<T>* points) {
  const Multipliers<T> multipliers(job.scaling);
  const int64_t count = job.count;
  const int64_t stride = job.from.row_stride;
  for (int64_t start = 0; start < length; start += kNumbers<T>) {
    const int64_t width = smaller(kNumbers<T>, length - start);
    const ComplexOf<T>* from = job.from.data + start;
    Vec<T> square[kLanes<T>];
    if (count == kLanes<T> && width == kNumbers<T>) {
#pragma GCC unroll 16
      for (int row = 0; row < kLanes<T>; ++row) square[row] = load_numbers(from + row * stride);
    } else {
#pragma GCC unroll 16
      for (int row = 0; row < kLanes<T>; ++row)
        square[row] = row < count ? load_first(&from[row * stride].re, 2 * width) : Vec<T>{};
    }
    transpose_registers<T>(square);
#pragma GCC unroll 8
    for (int i = 0; i < kNumbers<T>; ++i) {
      if (i < width)
        points[job.places[start + i]] = multipliers.input(Point<T>{square[2 * i], square[2 * i + 1]});
    }
  }
}

template <class T>
void scatter_rows(const LaneTransforms<T>& job, int64_t length, const Point<T>* points) {
  const Multipliers<T> multipliers(job.scaling);
  const int64_t count = job.count;
  const int64_t stride = job.to.row_stride;
  for (int64_t start = 0; start < length; start += kNumbers<T>) {
    const int64_t width = smaller(kNumbers<T>, length - start);
    Vec<T> square[kLanes<T>];
#pragma GCC unroll 8
    for (int i = 0; i < kNumbers<T>; ++i) {
      const Point<T> point = multipliers.output(points[start + smaller(i, width - 1)]);
      square[2 * i] = point.re;
      square[2 * i + 1] = point.im;
    }
    transpose_registers<T>(square);
    ComplexOf<T>* to = job.to.data + start;
    if (count == kLanes<T> && width == kNumbers<T>) {
#pragma GCC unroll 16
      for (int row = 0; row < kLanes<T>; ++row) store_numbers(to + row * stride, square[row]);
    } else {
#pragma GCC unroll 16
      for (int row = 0; row < kLanes<T>; ++row) {
        if (row < count) store_first(&to[row * stride].re, square[row], 2 * width);
      }
    }
  }
}

// In these two, the transforms' k-th elements are neighbours.
template <class T>
void gather_columns(const LaneTransforms<T>& job, Point<T>* points) {
  const Multipliers<T> multipliers(job.scaling);
  const LaneTransforms<T> own = job;  // which no store can change
  for (int64_t k = 0; k < own.length; ++k)
    points[own.places[k]] =
        multipliers.input(load_point(own.from.data + k * own.from.column_stride, own.count));
}

template <class T>
void scatter_columns(const LaneTransforms<T>& job, const Point<T>* points) {
  const Multipliers<T> multipliers(job.scaling);
  const LaneTransforms<T> own = job;
  for (int64_t k = 0; k < own.length; ++k) {
    const Point<T> x = multipliers.output(points[k]);
    ComplexOf<T>* to = own.to.data + k * own.to.column_stride;
    store_numbers(to, shuffle<interleaved_lane<T, 0>>(x.re, x.im), own.count);
    store_numbers(to + kNumbers<T>, shuffle<interleaved_lane<T, 1>>(x.re, x.im), own.count - kNumbers<T>);
  }
}

// `untangle`, with element k at place(k).
template <class T, class Place>
TG_INLINE void untangle_points(const RealSide<T>& real, Point<T>* points, int64_t half, Place place) {
  for (int64_t k = 1; 2 * k <= half; ++k) {
    const Point<T> a = points[place(k)];
    const Point<T> b{points[place(half - k)].re, -points[place(half - k)].im};
    const Point<T> turned = (a - b) * real.twiddles[k];
    const Point<T> mirrored = (a + b - turned) * real.inner_factor;
    points[place(half - k)] = {mirrored.re, -mirrored.im};
    points[place(k)] = (a + b + turned) * real.inner_factor;
  }
}

template <class T>
void transform_real_lanes(const LaneTransforms<T>& job, Point<T>* points) {
  const int64_t half = job.length;
  const T factor = job.real->end_factor;
  if (job.real->is_input) {
    gather_rows(job, half, points);
    run_passes(job.passes, job.pass_count, points, half);
    untangle_points(*job.real, points, half, [](int64_t k) { return k; });
    const auto [even, odd] = points[0];
    points[0] = {(even + odd) * factor, Vec<T>{}};
    points[half] = {(even - odd) * factor, Vec<T>{}};
    return scatter_rows(job, half + 1, points);
  }
  gather_rows(job, half + 1, points);
  untangle_points(*job.real, points, half, [places = job.places](int64_t k) { return places[k]; });
  points[0] = Point<T>{points[0].re + points[half].re, points[half].re - points[0].re} * factor;
  run_passes(job.passes, job.pass_count, points, half);
  scatter_rows(job, half, points);
}

template <class T>
void transform_lanes(const LaneTransforms<T>& job) {
  auto* points = static_cast<Point<T>*>(job.scratch);
  if (job.real) return transform_real_lanes(job, points);
  job.from.column_stride == 1 ? gather_rows(job, job.length, points) : gather_columns(job, points);
  run_passes(job.passes, job.pass_count, points, job.length);
  for (int64_t k = 1; job.shared_factors && k < job.length; ++k)
    points[k] = points[k] * (load_point(job.lane_factors + k * kLanes<T>, kLanes<T>) * job.shared_factors[k]);
  job.to.column_stride == 1 ? scatter_rows(job, job.length, points) : scatter_columns(job, points);
}

template <int Part>
constexpr int lane_of_own_part(int lane) {
  return lane / 2 * 2 + Part;
}
template <class T>
constexpr int lane_of_mirrored_number(int lane) {
  return lane ^ (kLanes<T> - 2);
}

// The products of two vectors of whole numbers.
template <class T>
TG_INLINE Vec<T> number_products(Vec<T> a, Vec<T> b) {
  const Vec<T> times_i = shuffle<lane_across<1>>(a, a) * Multipliers<T>::alternating(-1, 1);
  return a * shuffle<lane_of_own_part<0>>(b, b) + times_i * shuffle<lane_of_own_part<1>>(b, b);
}

template <class T>
void multiply_numbers(const ComplexOf<T>* from, const ComplexOf<T>* factors, ComplexOf<T>* to, int64_t count,
                      Scaling<T> scaling) {
  const Multipliers<T> multipliers(scaling);
  for_vectors<T>(2 * count, [&](auto at) TG_LAMBDA_INLINE {
    const Vec<T> x = multipliers.input(at.load(reinterpret_cast<const T*>(from)));
    const Vec<T> product = number_products<T>(x, at.load(reinterpret_cast<const T*>(factors)));
    at.store(reinterpret_cast<T*>(to), multipliers.output(product));
  });
}

// Works from both ends, since the results k and half - k share their terms.
template <class T>
void untangle(const ComplexOf<T>* from, const ComplexOf<T>* twiddles, ComplexOf<T>* to, int64_t half,
              Scaling<T> scaling) {
  const Multipliers<T> multipliers(scaling);
  const auto mirrored = [](Vec<T> x) TG_LAMBDA_INLINE {
    return shuffle<lane_of_mirrored_number<T>>(x, x) * Multipliers<T>::alternating(1, -1);
  };
  int64_t k = 1;
  for (; 2 * k + kNumbers<T> - 1 <= half; k += kNumbers<T>) {
    const int64_t opposite = half - k - (kNumbers<T> - 1);
    const Vec<T> a = multipliers.input(load_numbers(from + k));
    const Vec<T> b = mirrored(multipliers.input(load_numbers(from + opposite)));
    const Vec<T> turned = number_products<T>(a - b, load_numbers(twiddles + k));
    store_numbers(to + opposite, multipliers.output(mirrored(a + b - turned)));
    store_numbers(to + k, multipliers.output(a + b + turned));
  }
  // Less than a vector is left in the middle.
  const int64_t left = half - 2 * k + 1;
  if (left <= 0) return;
  const Vec<T> a = multipliers.input(load_numbers(from + k, left));
  Vec<T> b{};
  if (half - k >= kNumbers<T> - 1) {
    b = load_numbers(from + half - k - (kNumbers<T> - 1));
  } else {
    ComplexOf<T> padded[kNumbers<T>]{};
    for (int64_t i = 0; i < left; ++i) padded[kNumbers<T> - 1 - i] = from[half - k - i];
    b = load_numbers(padded);
  }
  b = mirrored(multipliers.input(b));
  store_numbers(to + k, multipliers.output(a + b + number_products<T>(a - b, load_numbers(twiddles + k))),
                left);
}

template <class T>
constexpr FourierLoops<T> kFourierLoops{kLanes<T>, transform_lanes<T>, multiply_numbers<T>, untangle<T>};

}  // namespace

void install_fourier(Table& table) {
  table.f32.fourier = &kFourierLoops<float>;
  table.f64.fourier = &kFourierLoops<double>;
}

}  // namespace tg::simd::TG_ISA
