// One warp's products on the tensor cores, between 16 rows and a tile of rows in shared memory. For device
// code only.
//
// A fragment is 16 x 8 floats. Lane 4 g + t holds (g, 2 t), (g, 2 t + 1), (g + 8, 2 t) and (g + 8, 2 t + 1).
#pragma once

#include "cuda/common/threads.cuh"

namespace tg::gpu {

template <int Columns>
struct Fragments {
  static constexpr int kCount = Columns / 8;

  // Calls body(j, e) for each element e of each fragment j.
  template <class Body>
  TG_INLINE void for_each(Body body) {
    TG_UNROLL for (int j = 0; j < kCount; ++j) { TG_UNROLL for (int e = 0; e < 4; ++e) body(j, e); }
  }
  TG_INLINE float (&operator[](int j))[4] { return items[j]; }
  TG_INLINE const float (&operator[](int j) const)[4] { return items[j]; }

  float items[kCount][4];
};

// Of this lane's element e of fragment j.
TG_INLINE int fragment_row(int e) { return threadIdx.x % kWarp / 4 + e / 2 * 8; }
TG_INLINE int fragment_column(int j, int e) { return 8 * j + threadIdx.x % 4 * 2 + e % 2; }

// N floats as operands of TF32 products, which ignore the last 13 bits. When `IsExact`, what that rounds away
// is kept in `low`, and three products then come within a few units of float32's last place.
template <int N, bool IsExact>
struct Tf32Parts {
  TG_INLINE void set(int i, float x) {
    if constexpr (IsExact) {
      // This is quicker than round_to_tf32. It may lose a NaN, which `low` then keeps.
      high[i] = (__float_as_uint(x) + 0x1000) & 0xffffe000;
      low[i] = __float_as_uint(x - __uint_as_float(high[i]));
    } else {
      high[i] = round_to_tf32(x);
    }
  }

  uint32_t high[N], low[N];
};

// Rows have Dim elements, a multiple of 32. They lie 16 bytes further apart, so that eight rows share no
// bank.
template <class T, int Dim, bool IsExact>
struct WarpProducts {
  static constexpr int kPack = 16 / sizeof(T);
  static constexpr int kPitch = Dim + kPack;

  // own (16, Dim) times the transpose of tile (Rows, Dim). Swapping the two gives the same bits, transposed.
  template <int Rows>
  static TG_INLINE Fragments<Rows> dots(const T* own, const T* tile) {
    const int lane = threadIdx.x % kWarp;
    own += lane % 16 * kPitch + lane / 16 * kPack;
    tile += (lane % 8 + lane / 16 * 8) * kPitch + lane / 8 % 2 * kPack;
    Fragments<Rows> sums{};
    [[maybe_unused]] Fragments<Rows> by_own_low{};
    [[maybe_unused]] Fragments<Rows> by_tile_low{};
    TG_NO_UNROLL for (int start = 0; start < Dim; start += kDepthAtOnce) {
      TG_UNROLL for (int step = 0; step < kDepthAtOnce; step += 2 * kPack) {
        uint32_t a[4];
        load_matrices(a, own + start + step);
        TG_UNROLL for (int j = 0; j < Rows / 8; j += 2) {
          uint32_t b[4];
          load_matrices(b, tile + 8 * j * kPitch + start + step);
          if constexpr (kIsHalf<T>) {
            multiply_pair(sums, j, a, b);
          } else {
            const Parts<4> x = parts_of(a);
            const Parts<4> y = parts_of(b);
            multiply_pair(sums, j, x.high, y.high);
            if constexpr (IsExact) {
              multiply_pair(by_own_low, j, x.low, y.high);
              multiply_pair(by_tile_low, j, x.high, y.low);
            }
          }
        }
      }
    }
    if constexpr (IsExact)
      sums.for_each([&](int j, int e) { sums[j][e] += by_own_low[j][e] + by_tile_low[j][e]; });
    return sums;
  }

  // sums (16, Dim) += weights (16, Rows) times tile (Rows, Dim). The columns of `sums` are in the order of
  // sum_column.
  template <int Rows>
  static TG_INLINE void add_weighted(Fragments<Dim>& sums, const Fragments<Rows>& weights, const T* tile) {
    if constexpr (kIsHalf<T>)
      add_weighted_halves(sums, weights, tile);
    else
      add_weighted_floats(sums, weights, tile);
  }

  static TG_INLINE int sum_column(int j, int e) {
    return kIsHalf<T> ? fragment_column(j, e) : j / 4 * 32 + 4 * fragment_column(0, e) + j % 4;
  }

 private:
  // Unrolling all of a float32 row would take long to compile.
  static constexpr int kDepthAtOnce = kIsHalf<T> ? Dim : 32;

  template <int N>
  using Parts = Tf32Parts<N, IsExact>;

  static TG_INLINE Parts<4> parts_of(const uint32_t (&words)[4]) {
    Parts<4> parts;
    TG_UNROLL for (int i = 0; i < 4; ++i) parts.set(i, __uint_as_float(words[i]));
    return parts;
  }

  // For fragments j and j + 1.
  template <int Columns>
  static TG_INLINE void multiply_pair(Fragments<Columns>& sums, int j, const uint32_t (&a)[4],
                                      const uint32_t (&b)[4]) {
    TG_UNROLL for (int i = 0; i < 2; ++i) {
      if constexpr (kIsSame<T, BFloat16>) mma_bfloat16(sums[j + i], a, b + 2 * i);
      if constexpr (kIsSame<T, Half>) mma_float16(sums[j + i], a, b + 2 * i);
      if constexpr (kIsSame<T, float>) mma_tf32(sums[j + i], a, b + 2 * i);
    }
  }

  // Two neighbouring fragments, once rounded, are already laid out as a left operand.
  template <int Rows>
  static TG_INLINE void add_weighted_halves(Fragments<Dim>& sums, const Fragments<Rows>& weights,
                                            const T* tile) {
    const int lane = threadIdx.x % kWarp;
    tile += lane % 16 * kPitch + lane / 16 * kPack;
    TG_UNROLL for (int j = 0; j < Rows / 8; j += 2) {
      uint32_t a[4];
      TG_UNROLL for (int i = 0; i < 4; ++i) a[i] = pair_of_halves<kIsSame<T, BFloat16>>(
          weights[j + i / 2][i % 2 * 2], weights[j + i / 2][i % 2 * 2 + 1]);
      TG_UNROLL for (int column = 0; column < Dim; column += 16) {
        uint32_t b[4];
        load_transposed_matrices(b, tile + 8 * j * kPitch + column);
        multiply_pair(sums, column / 8, a, b);
      }
    }
  }

  // The instruction wants terms t and t + 4 from a lane that has weights 2 t and 2 t + 1. A sum's terms may
  // come in any order, so the lane brings the tile's rows 2 t and 2 t + 1 to match. It reads four
  // neighbouring columns at once, one for each of four fragments.
  template <int Rows>
  static TG_INLINE void add_weighted_floats(Fragments<Dim>& sums, const Fragments<Rows>& weights,
                                            const T* tile) {
    tile += fragment_column(0, 0) * kPitch + 4 * fragment_row(0);
    Parts<4> a[Rows / 8];
    TG_UNROLL for (int j = 0; j < Rows / 8; ++j) {
      TG_UNROLL for (int e = 0; e < 4; ++e) a[j].set(e % 2 * 2 + e / 2, weights[j][e]);
    }
    TG_UNROLL for (int first = 0; first < Dim / 8; first += 4) {
      // Tensor cores round their sums toward zero, which would add up over a long sequence.
      Fragments<32> fresh{};
      TG_UNROLL for (int j = 0; j < Rows / 8; ++j) {
        const Pack<T, 4> even = load_pack<4>(tile + 8 * j * kPitch + 8 * first);
        const Pack<T, 4> odd = load_pack<4>(tile + (8 * j + 1) * kPitch + 8 * first);
        TG_UNROLL for (int i = 0; i < 4; ++i) {
          Parts<2> b;
          b.set(0, even[i]);
          b.set(1, odd[i]);
          if constexpr (IsExact) {
            mma_tf32(fresh[i], a[j].low, b.high);
            mma_tf32(fresh[i], a[j].high, b.low);
          }
          mma_tf32(IsExact ? fresh[i] : sums[first + i], a[j].high, b.high);
        }
      }
      if constexpr (IsExact) fresh.for_each([&](int i, int e) { sums[first + i][e] += fresh[i][e]; });
    }
  }
};

}  // namespace tg::gpu
