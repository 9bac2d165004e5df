// Samples and dropout, from the same words of a key's stream as on the CPU.
//
// A *quad* is four neighbouring words, which make one to four neighbouring elements. A thread takes four
// neighbouring counters, and so has four quads and wastes no word.
#pragma once

#include "cuda/common/arguments.cuh"

namespace tg::gpu {

inline constexpr int kDrawThreads = 256;

// Each key fills `length` contiguous elements.
struct DrawnSlices {
  Keys keys;
  int64_t length;
  Divider threads_per_key;
  int64_t threads;
  bool are_packed;  // whether every quad's elements are aligned as a Pack
};

struct DrawUniform {
  DrawnSlices slices;
  void* out;
  double low, high;
  int digits;
};

struct DrawNormal {
  DrawnSlices slices;
  void* out;
  double twice_variance;
};

struct DrawIntegers {
  DrawnSlices slices;
  AnyArray out;
  int64_t low;
  uint64_t range;
};

struct DropElements {
  DrawnSlices slices;
  const void* x;  // null for ones
  void* y;
  uint64_t threshold;
  double scale;
};

}  // namespace tg::gpu

#ifdef __CUDACC_RTC__
#include "cuda/random/stream.cuh"

namespace tg::gpu {

using Quad = Array<uint32_t, 4>;

// The elements of one quad: `count` of them from `first` on, which is N but at the end of a slice.
template <int N>
struct QuadPlace {
  int64_t first, count;
  bool is_packed;

  template <class T>
  TG_INLINE Pack<T, N> load(const T* from) const {
    if (is_packed) return load_pack<N>(from + first);
    Pack<T, N> values{};
    TG_UNROLL for (int k = 0; k < N; ++k) {
      if (k < count) values[k] = from[first + k];
    }
    return values;
  }
  template <class T>
  TG_INLINE void store(T* to, const Pack<T, N>& values) const {
    if (is_packed) return store_global_pack<N>(to + first, values);
    TG_UNROLL for (int k = 0; k < N; ++k) {
      if (k < count) to[first + k] = values[k];
    }
  }
};

// Calls finish(quad, place, prepare(place)) for each of this thread's quads. All four are prepared first, so
// that their loads are in flight while Philox runs.
template <int N, class Prepare, class Finish>
TG_INLINE void for_each_quad(const DrawnSlices& slices, Prepare prepare, Finish finish) {
  for (int64_t i = first_item(); i < slices.threads; i += item_step()) {
    int64_t slice = i;
    const uint64_t counter = 4 * slices.threads_per_key.split(slice);
    QuadPlace<N> places[4];
    decltype(prepare(places[0])) prepared[4];
    TG_UNROLL for (int j = 0; j < 4; ++j) {
      const int64_t first = (first_position_of(counter) + j * kGroupCounters) / 4 * N;
      const int64_t count = slices.length - first;
      places[j] = {slice * slices.length + first, count, slices.are_packed && count >= N};
      prepared[j] = prepare(places[j]);
    }
    const RandomKey key = slices.keys[slice];
    Quad words[4];
    TG_UNROLL for (int k = 0; k < 4; ++k) words[k] = words_of_counter(key, counter + k);
    TG_UNROLL for (int j = 0; j < 4; ++j) {
      if (places[j].count > 0)
        finish(Quad{words[0][j], words[1][j], words[2][j], words[3][j]}, places[j], prepared[j]);
    }
  }
}

template <int N, class Finish>
TG_INLINE void for_each_quad(const DrawnSlices& slices, Finish finish) {
  for_each_quad<N>(
      slices, [](const QuadPlace<N>&) { return 0; },
      [&](const Quad& quad, const QuadPlace<N>& place, int) { finish(quad, place); });
}

// A quad's k-th multiple of 2^-digits in [0, 1): from one word for a float, and two for a double.
template <class C>
TG_INLINE C fraction_of(const Quad& quad, int k, int digits) {
  if constexpr (kIsSame<C, float>) {
    return static_cast<float>(quad[k] >> (32 - digits) << (32 - digits)) * 0x1p-32F;
  } else {
    const uint64_t bits = uint64_t{quad[2 * k]} << 32 | quad[2 * k + 1];
    return static_cast<double>(bits >> (64 - digits) << (64 - digits)) * 0x1p-64;
  }
}

template <class T>
void draw_uniform(const DrawUniform& a) {
  using C = Compute<T>;
  constexpr int N = 16 / sizeof(C);
  const auto rounded = [](C x) { return convert<C>(convert<T>(x)); };
  const C low = rounded(static_cast<C>(a.low));
  const C high = rounded(static_cast<C>(a.high));
  const C half_span = high / 2 - low / 2;  // the whole span could overflow
  for_each_quad<N>(a.slices, [&](const Quad& quad, const QuadPlace<N>& place) {
    Pack<T, N> values;
    TG_UNROLL for (int k = 0; k < N; ++k) {
      const C half_way = fraction_of<C>(quad, k, a.digits) * half_span;
      const C value = rounded(low + half_way + half_way);
      values[k] = convert<T>(value < high ? value : low);
    }
    place.store(static_cast<T*>(a.out), values);
  });
}

// Box and Muller: sqrt(-2 log u) times the cosine and the sine of 2 pi v, with u in (0, 1].
template <class T>
void draw_normal(const DrawNormal& a) {
  using C = Compute<T>;
  constexpr int N = 16 / sizeof(C);
  constexpr int kDigits = 8 * sizeof(C) - 1;
  for_each_quad<N>(a.slices, [&](const Quad& quad, const QuadPlace<N>& place) {
    Pack<T, N> values;
    TG_UNROLL for (int k = 0; k < N; k += 2) {
      const C u = fraction_of<C>(quad, k, kDigits) + static_cast<C>(kIsSame<C, float> ? 0x1p-32 : 0x1p-64);
      const C radius = sqrt(log(u) * -static_cast<C>(a.twice_variance));
      C sine;
      C cosine;
      sincospi(2 * fraction_of<C>(quad, k + 1, kDigits), &sine, &cosine);
      values[k] = convert<T>(radius * cosine);
      values[k + 1] = convert<T>(radius * sine);
    }
    place.store(static_cast<T*>(a.out), values);
  });
}

// The range times a 128-bit fraction.
inline void draw_integers(const DrawIntegers& a) {
  for_each_quad<1>(a.slices, [&](const Quad& quad, const QuadPlace<1>& place) {
    const uint64_t upper = uint64_t{quad[1]} << 32 | quad[0];
    const uint64_t lower = uint64_t{quad[3]} << 32 | quad[2];
    const uint64_t middle = upper * a.range;
    const bool carries = middle + __umul64hi(lower, a.range) < middle;
    const uint64_t scaled = a.range == 0 ? upper : __umul64hi(upper, a.range) + carries;
    a.out.store(place.first, static_cast<int64_t>(a.low + scaled));
  });
}

template <class T>
void drop_elements(const DropElements& a) {
  using C = Compute<T>;
  const C scale = static_cast<C>(a.scale);
  const T* x = static_cast<const T*>(a.x);
  for_each_quad<4>(
      a.slices, [&](const QuadPlace<4>& place) { return x ? place.load(x) : Pack<T, 4>{}; },
      [&](const Quad& quad, const QuadPlace<4>& place, Pack<T, 4> values) {
        TG_UNROLL for (int k = 0; k < 4; ++k) {
          const C kept = x ? convert<C>(values[k]) * scale : scale;
          values[k] = convert<T>(is_kept(quad[k], a.threshold) ? kept : C{0});
        }
        place.store(static_cast<T*>(a.y), values);
      });
}

}  // namespace tg::gpu
#endif
