// Layer norm and RMS norm, forward and backward.
#pragma once

#include "cuda/nn/rows.cuh"

namespace tg::gpu {

// The weight may be null, as may the bias and any gradient.
struct NormInputs {
  RowLayout layout;
  RowsIn x;
  const void* weight;
  double epsilon;
  bool is_centred;
};

struct NormRows {
  NormInputs in;
  const void* bias;
  void* y;
};

// Up to this width, the backward kernel itself adds up the blocks' shares of the parameters' gradients.
inline constexpr int64_t kWidestSummedNorm = 2048;
// It does so in a tree, where the last of each run of this many blocks goes on for them all.
inline constexpr int kNormFanIn = 16;

struct NormBackwardRows {
  NormInputs in;
  RowsIn dy;
  void* dx;
  void* shares;  // (blocks, 2, width), in the compute type: of the weight's gradient, and of the bias's
  void *dweight, *dbias;
  unsigned* counters;
};

#ifdef __CUDACC_RTC__

// Maps x to (x - mean) / sqrt(variance + epsilon).
template <class C>
struct Standardizer {
  C shrink;  // huge rows are measured in a larger unit, so that their squares do not overflow
  C mean, mean_error, scale, inverse_deviation;

  TG_INLINE C operator()(C x) const { return (fma(x, shrink, -mean) - mean_error) * scale; }
};

// All the block's threads must call it.
template <class C, class Team, class Reader>
TG_INLINE Standardizer<C> measure_row(const NormInputs& in, const Team& team, Reader& x, int64_t width) {
  const auto count = static_cast<C>(in.layout.width);
  const C half_share = C{0.5} / count;
  Two<C> rough{};  // half of the mean, which cannot overflow, and the largest magnitude
  team.for_chunks(width, [&](Chunk chunk) {
    x.move_to(chunk);
    TG_UNROLL for (int i = 0; i < Team::kHeld; ++i)
        rough = {fma(x[i], half_share, rough.first), fmax(rough.second, fabs(x[i]))};
  });
  rough = team.reduce(rough,
                      [](Two<C> a, Two<C> b) { return Two<C>{a.first + b.first, fmax(a.second, b.second)}; });
  const bool is_huge = rough.second > static_cast<C>(sizeof(C) == 4 ? 0x1p47 : 0x1p480);
  const C shrink = is_huge ? static_cast<C>(sizeof(C) == 4 ? 0x1p-80 : 0x1p-600) : 1;
  const C mean = in.is_centred ? rough.first * (2 * shrink) : 0;

  Two<C> sums{};  // of the deviations, and of their squares
  team.for_chunks(width, [&](Chunk chunk) {
    x.move_to(chunk);
    Two<C> part{};
    TG_UNROLL for (int i = 0; i < Team::kHeld; ++i) {
      const C deviation = team.has(chunk, i) ? fma(x[i], shrink, -mean) : 0;
      part = {part.first + deviation, fma(deviation, deviation, part.second)};
    }
    sums = sums + part;
  });
  sums = team.reduce(sums, Plus{});
  // The division is exact for equal elements, so that they do not deviate.
  const C mean_error = in.is_centred ? sums.first / count : 0;
  const C variance = sums.second / count - mean_error * mean_error;
  // Equal elements leave epsilon alone under the root, and it may not survive the shrinking.
  const C unit = variance <= 0 ? 1 : shrink;
  const C scale = 1 / sqrt(larger(variance, C{0}) + static_cast<C>(in.epsilon) * unit * unit);
  return {shrink, mean, mean_error, scale, scale * unit};
}

// y = standardized(x) weight + bias, where those two are of type W.
template <class T, RowAccess Access, bool IsLong, class W>
void norm_rows(const NormRows& a) {
  using C = Compute<T>;
  using Rows = Team<T, Access, IsLong>;
  const Rows team(a.in.layout);
  RowReader<Rows, W> weight(team, static_cast<const W*>(a.in.weight), a.in.layout.width, 1);
  RowReader<Rows, W> bias(team, static_cast<const W*>(a.bias), a.in.layout.width, -C{0});
  team.for_rows([&](int64_t row, int64_t width) {
    RowReader<Rows, T> x(team, a.in.x, row, width);
    const Standardizer<C> standardize = measure_row<C>(a.in, team, x, width);
    team.for_chunks(width, [&](Chunk chunk) {
      x.move_to(chunk);
      weight.move_to(chunk);
      bias.move_to(chunk);
      team.store(static_cast<T*>(a.y) + row * width, chunk,
                 [&](int i) { return fma(standardize(x[i]), weight[i], bias[i]); });
    });
  });
}

// Adds up the rows of `shares` into the parameters' gradients, once every block has written its own.
template <class C>
TG_INLINE void sum_norm_shares(const NormBackwardRows& a) {
  const auto width = static_cast<int>(a.in.layout.width);
  unsigned* counters = a.counters;
  // At each level there are `count` sums, `spacing` elements apart, and this block has made number `own`.
  TG_NO_UNROLL for (int count = gridDim.x, own = blockIdx.x, spacing = 2 * width;; spacing *= kNormFanIn) {
    own /= kNormFanIn;
    const int members = smaller(kNormFanIn, count - own * kNormFanIn);
    if (!is_last_block(counters + own, members)) return;
    count = (count + kNormFanIn - 1) / kNormFanIn;
    counters += count;
    C* first = static_cast<C*>(a.shares) + own * kNormFanIn * spacing;
    TG_NO_UNROLL for (int column = threadIdx.x; column < 2 * width; column += blockDim.x) {
      C terms[kNormFanIn];
      TG_UNROLL for (int i = 0; i < kNormFanIn; ++i) terms[i] =
          i < members ? load_fresh(first + i * spacing + column) : 0;
      C total = 0;
      TG_UNROLL for (const C term : terms) total += term;
      C* gradient = static_cast<C*>(column < width ? a.dweight : a.dbias);
      if (count > 1)
        first[column] = total;
      else if (gradient)
        gradient[column < width ? column : column - width] = total;
    }
    if (count == 1) return;
  }
}

// With z = standardized(x) and g = dy weight:  dx = (g - mean(g) - z mean(g z)) / deviation. RMS norm has no
// mean(g) term. Measuring the row again costs little, since it is in registers.
template <class T, RowAccess Access, bool IsLong, class W>
void norm_backward_rows(const NormBackwardRows& a) {
  using C = Compute<T>;
  using Rows = Team<T, Access, IsLong>;
  const Rows team(a.in.layout);
  const int64_t full_width = a.in.layout.width;
  C* const shares = a.shares ? static_cast<C*>(a.shares) + 2 * full_width * blockIdx.x : nullptr;
  RowReader<Rows, W> weight(team, static_cast<const W*>(a.in.weight), full_width, 1);
  Array<Two<C>, Rows::kHeld> own_shares{};
  team.for_rows([&](int64_t row, int64_t width) {
    RowReader<Rows, T> x(team, a.in.x, row, width);
    RowReader<Rows, T> dy(team, a.dy, row, width);
    const Standardizer<C> standardize = measure_row<C>(a.in, team, x, width);
    const auto for_chunks = [&](auto body) {
      team.for_chunks(width, [&](Chunk chunk) {
        x.move_to(chunk);
        dy.move_to(chunk);
        weight.move_to(chunk);
        body(chunk, [&](int i) { return team.has(chunk, i) ? standardize(x[i]) : 0; });
      });
    };
    Two<C> sums{};
    for_chunks([&](Chunk chunk, auto z) {
      Two<C> part{};
      TG_UNROLL for (int i = 0; i < Rows::kHeld; ++i) {
        const C g = dy[i] * weight[i];
        part = {part.first + g, fma(g, z(i), part.second)};
        if (!IsLong) own_shares[i] = {fma(dy[i], z(i), own_shares[i].first), own_shares[i].second + dy[i]};
      }
      sums = sums + part;
      // A long row has the block to itself, and its shares do not fit in registers.
      if (!IsLong || !shares) return;
      const auto add_to = [&](C* to, auto term) {
        const RowReader<Rows, C> before(team, to + chunk.start, row == blockIdx.x ? 0 : chunk.count);
        team.store(to, chunk, [&](int i) { return before[i] + term(i); });
      };
      add_to(shares, [&](int i) { return dy[i] * z(i); });
      add_to(shares + width, [&](int i) { return dy[i]; });
    });
    if (!a.dx) return;
    sums = team.reduce(sums, Plus{});
    const C mean_g = a.in.is_centred ? sums.first / static_cast<C>(full_width) : 0;
    const C mean_gz = sums.second / static_cast<C>(full_width);
    for_chunks([&](Chunk chunk, auto z) {
      team.store(static_cast<T*>(a.dx) + row * width, chunk, [&](int i) {
        return (dy[i] * weight[i] - mean_g - z(i) * mean_gz) * standardize.inverse_deviation;
      });
    });
  });
  if constexpr (!IsLong) {
    if (!shares) return;
    const auto write = [&](int column, Two<C> total) {
      shares[column] = total.first;
      shares[full_width + column] = total.second;
    };
    // A lone team has nothing to add up, and its widest row would not fit a T4's shared memory.
    if (team.teams == 1) {
      TG_UNROLL for (int i = 0; i < Rows::kHeld; ++i) {
        if (team.place(i) < full_width) write(team.place(i), own_shares[i]);
      }
    } else {
      Two<C>* of_teams = dynamic_shared<Two<C>>();
      const int span = team.size * Rows::kHeld;
      TG_UNROLL for (int i = 0; i < Rows::kHeld; ++i) of_teams[team.number * span + team.place(i)] =
          own_shares[i];
      __syncthreads();
      TG_NO_UNROLL for (int column = threadIdx.x; column < full_width; column += blockDim.x) {
        Two<C> total{};
        for (int other = 0; other < team.teams; ++other) total = total + of_teams[other * span + column];
        write(column, total);
      }
    }
    if (full_width <= kWidestSummedNorm) sum_norm_shares<C>(a);
  }
}

#endif

}  // namespace tg::gpu
