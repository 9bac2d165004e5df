// The tiles of a matrix product: how they get into shared memory, and how a warp multiplies them.
//
// A tile holds kTileDepth words of the sum for each of its lines, which are the rows of the left operand or
// the columns of the right one. It is stored as (depth, lines).
#pragma once

#include "cuda/convolution/sweep.cuh"

namespace tg::gpu {

// What multiplies: fma, or tensor cores on words that are one TF32 number or a pair of 16-bit ones.
enum class Multiplier : uint8_t { Fma, Tf32, Pairs };

inline constexpr int kTileDepth = 16;

// A block's warps stand in two columns, and each row of them computes a band of the result.
constexpr int bands_of(int rows) { return rows > 64 ? 4 : 2; }
constexpr int tile_threads(int rows) { return 64 * bands_of(rows); }
constexpr int terms_in_word(Multiplier multiplier) { return multiplier == Multiplier::Pairs ? 2 : 1; }

#ifdef __CUDACC_RTC__

// Four words of padding keep every access below free of bank conflicts.
template <int Lines>
inline constexpr int kPitch = Lines + 4;

// One thread's share of a tile, on its way from global to shared memory. A warp's lanes lie along the depth
// or along the lines, whichever is nearer in memory.
template <class T, Multiplier By, int Lines, int Threads, bool IsAlongDepth>
class TileShare {
 public:
  // Spots give the offset of each line and each term of the tile.
  template <class Spot>
  TG_INLINE void fetch(const T* data, const Spot* lines, const Spot* terms, const Sweep& sweep) {
    lines += first_line();
    terms += first_word() * kTerms;
    TG_UNROLL for (int term = 0; term < kTerms; ++term) {
      const Spot fixed = IsAlongDepth ? terms[term] : lines[0];
      const T* base = data + fixed.offset;
      TG_UNROLL for (int i = 0; i < kWords; ++i) {
        const Spot moving = IsAlongDepth ? lines[i] : terms[i * kTerms + term];
        elements_[i][term] = load_if(fixed.meets(moving, sweep), base, moving.offset);
      }
    }
  }

  TG_INLINE void store(Compute<T>* tile) const {
    tile += first_word() * kPitch<Lines> + first_line();
    if constexpr (IsAlongDepth) {
      TG_UNROLL for (int i = 0; i < kWords; i += 4)
          store_pack<4>(tile + i, {{{word(i), word(i + 1), word(i + 2), word(i + 3)}}});
    } else {
      TG_UNROLL for (int i = 0; i < kWords; ++i) tile[i * kPitch<Lines>] = word(i);
    }
  }

 private:
  static constexpr int kTerms = terms_in_word(By);
  static constexpr int kWords = Lines * kTileDepth / Threads;

  TG_INLINE static int first_line() {
    return IsAlongDepth ? threadIdx.x / kTileDepth * kWords : threadIdx.x % Lines;
  }
  TG_INLINE static int first_word() {
    return IsAlongDepth ? threadIdx.x % kTileDepth : threadIdx.x / Lines * kWords;
  }

  TG_INLINE Compute<T> word(int i) const {
    if constexpr (By == Multiplier::Pairs)
      return __uint_as_float(elements_[i][0].bits | uint32_t{elements_[i][1].bits} << 16);
    else if constexpr (By == Multiplier::Tf32)
      return __uint_as_float(round_to_tf32(elements_[i][0]));
    else
      return convert<Compute<T>>(elements_[i][0]);
  }

  T elements_[kWords][kTerms];
};

// One thread's share of its warp's part of the result, which is a band's rows by half of the columns.
template <class T, Multiplier By, int Rows, int Columns>
class TileSums {
 public:
  using C = Compute<T>;
  static constexpr int kBandRows = Rows / bands_of(Rows);

  TG_INLINE static int band() { return threadIdx.x / (2 * kWarp); }

  TG_INLINE void add_product(const C* left, const C* right) {
    left += band() * kBandRows;
    right += first_column();
    if constexpr (By == Multiplier::Fma)
      add_by_fma(left + 4 * fma_row(), right + 4 * fma_column());
    else
      add_by_tensor_cores(left, right);
  }

  // Into an array (kBandRows, kPitch<Columns>).
  TG_INLINE void store(C* rows) const {
    rows += first_column();
    TG_UNROLL for (int i = 0; i < kRows; ++i) {
      TG_UNROLL for (int j = 0; j < kColumns; j += 4) {
        if constexpr (By == Multiplier::Fma) {
          const C* sums = sums_ + i * kColumns + j;
          store_pack<4>(
              rows + (i / 4 * 16 + 4 * fma_row() + i % 4) * kPitch<Columns> + 8 * j + 4 * fma_column(),
              {{{sums[0], sums[1], sums[2], sums[3]}}});
        } else {
          const C* sums = sums_ + (i / 4 * kColumns + j) * 4 + i % 4;
          store_pack<4>(rows + (lane() / 4 * (kRows / 2) + i / 2) * kPitch<Columns> + 8 * j + lane() % 4 * 8 +
                            i % 2 * 4,
                        {{{sums[0], sums[4], sums[8], sums[12]}}});
        }
      }
    }
  }

 private:
  static constexpr int kRows = kBandRows / 4, kColumns = Columns / 16;

  TG_INLINE static int lane() { return threadIdx.x % kWarp; }
  TG_INLINE static int first_column() { return threadIdx.x / kWarp % 2 * (Columns / 2); }
  // Lanes stand in 4 rows of 8, in the order that lets neighbours share their loads of 16 bytes.
  TG_INLINE static int fma_row() { return lane() % 2 + lane() / 16 * 2; }
  TG_INLINE static int fma_column() { return lane() / 2 % 8; }

  TG_INLINE void add_by_fma(const C* left, const C* right) {
    TG_UNROLL for (int k = 0; k < kTileDepth; ++k) {
      Pack<C, 4> a[kRows / 4], b[kColumns / 4];
      TG_UNROLL for (int i = 0; i < kRows / 4; ++i) a[i] = load_pack<4>(left + k * kPitch<Rows> + 16 * i);
      TG_UNROLL for (int j = 0; j < kColumns / 4; ++j) b[j] =
          load_pack<4>(right + k * kPitch<Columns> + 32 * j);
      TG_UNROLL for (int i = 0; i < kRows; ++i) {
        TG_UNROLL for (int j = 0; j < kColumns; ++j) sums_[i * kColumns + j] =
            fma(a[i / 4][i % 4], b[j / 4][j % 4], sums_[i * kColumns + j]);
      }
    }
  }

  // Which lines and words make up one instruction's operands is ours to choose. Each lane takes neighbouring
  // ones, so that one load serves several instructions; `store` undoes the choice.
  TG_INLINE void add_by_tensor_cores(const C* left, const C* right) {
    constexpr int kOwnRows = kRows / 2;
    left += lane() % 4 * 2 * kPitch<Rows> + lane() / 4 * kOwnRows;
    right += lane() % 4 * 2 * kPitch<Columns> + lane() / 4 * 4;
    TG_UNROLL for (int k = 0; k < kTileDepth; k += 8) {
      const auto even = load_pack<kOwnRows>(left + k * kPitch<Rows>);
      const auto odd = load_pack<kOwnRows>(left + (k + 1) * kPitch<Rows>);
      TG_UNROLL for (int j = 0; j < kColumns; j += 4) {
        const auto upper = load_pack<4>(right + k * kPitch<Columns> + 8 * j);
        const auto lower = load_pack<4>(right + (k + 1) * kPitch<Columns> + 8 * j);
        TG_UNROLL for (int i = 0; i < kOwnRows; i += 2) {
          const uint32_t a[4] = {__float_as_uint(even[i]), __float_as_uint(even[i + 1]),
                                 __float_as_uint(odd[i]), __float_as_uint(odd[i + 1])};
          TG_UNROLL for (int n = 0; n < 4; ++n) {
            const uint32_t b[2] = {__float_as_uint(upper[n]), __float_as_uint(lower[n])};
            float* sums = sums_ + (i / 2 * kColumns + j + n) * 4;
            if constexpr (By == Multiplier::Tf32) mma_tf32(sums, a, b);
            if constexpr (kIsSame<T, Half>) mma_float16(sums, a, b);
            if constexpr (kIsSame<T, BFloat16>) mma_bfloat16(sums, a, b);
          }
        }
      }
    }
  }

  C sums_[kRows * kColumns]{};
};

#endif

}  // namespace tg::gpu
