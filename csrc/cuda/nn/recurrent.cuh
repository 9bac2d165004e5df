// The steps of a recurrent layer, with the product by the weight and the cell in one kernel.
#pragma once

#include "cuda/nn/cells.cuh"

namespace tg::gpu {

// A team of lanes computes one unit of this many rows of the batch. With one row, a block can take all of its
// units, and so run every step.
inline constexpr int kSharedRows = 4;
constexpr int team_lanes(int rows) { return rows == 1 ? 8 : 32; }

#ifdef __CUDACC_RTC__

// Each lane's part of the products of some rows and some lines of the weight, in packs of Width.
template <int Width, class T, int Rows, int Lines>
TG_INLINE void add_row_products(T (&sums)[Rows][Lines], const T* (&rows)[Rows], const T* line,
                                int64_t line_stride, int depth) {
  constexpr int kAtOnce = Rows == 1 || Lines > 1 ? 2 : 4;
  constexpr int kStep = team_lanes(Rows) * Width;
  TG_NO_UNROLL for (int first = threadIdx.x % team_lanes(Rows) * Width; first < depth;
                    first += kAtOnce * kStep) {
    Pack<T, Width> values[kAtOnce][Rows]{}, weights[kAtOnce][Lines]{};
    TG_UNROLL for (int n = 0; n < kAtOnce; ++n) {
      const int k = first + n * kStep;
      if (k >= depth) continue;
      TG_UNROLL for (int r = 0; r < Rows; ++r) values[n][r] = load_pack<Width>(rows[r] + k);
      TG_UNROLL for (int i = 0; i < Lines; ++i) weights[n][i] = load_pack<Width>(line + i * line_stride + k);
    }
    TG_UNROLL for (int n = 0; n < kAtOnce * Width; ++n) {
      TG_UNROLL for (int r = 0; r < Rows; ++r) {
        TG_UNROLL for (int i = 0; i < Lines; ++i) sums[r][i] =
            fma(values[n / Width][r][n % Width], weights[n / Width][i][n % Width], sums[r][i]);
      }
    }
  }
}

// Leaves in sums[0] the totals of one row, the r-th for the r-th part of the team. Each exchange halves the
// rows that a lane keeps.
template <class T, int Rows, int Lines>
TG_INLINE void add_up_team(T (&sums)[Rows][Lines]) {
  constexpr int kPart = team_lanes(Rows) / Rows;
  TG_UNROLL for (int half = Rows / 2; half > 0; half /= 2) {
    const bool is_upper = (threadIdx.x & half * kPart) != 0;
    TG_UNROLL for (int r = 0; r < Rows / 2; ++r) {
      TG_UNROLL for (int i = 0; i < Lines; ++i) {
        if (r >= half) continue;
        const T lower = sums[r][i], upper = sums[r + half][i];
        sums[r][i] = (is_upper ? upper : lower) + shuffle_xor(is_upper ? lower : upper, half * kPart);
      }
    }
  }
  TG_UNROLL for (T& sum : sums[0]) sum = warp_reduce(sum, Plus{}, kPart);
}

// The grid's x counts the groups of rows, and its y shares the units.
template <class T, Cell Kind, bool IsBackward, int Rows, int Width>
void recurrent_steps(const Recurrence& a) {
  constexpr int kGates = HiddenUnit<T, Kind, IsBackward>::kGates;
  constexpr int kTeam = team_lanes(Rows);
  const int teams = blockDim.x / kTeam;
  const int lane = threadIdx.x % kTeam;
  const int64_t first_row = int64_t{blockIdx.x} * Rows;
  const int64_t own_row = first_row + lane / (kTeam / Rows);
  const int64_t depth = IsBackward ? kGates * a.hidden : a.hidden;

  TG_NO_UNROLL for (int64_t done = 0; done < a.end_step - a.first_step; ++done) {
    if (done > 0) __syncthreads();
    const int64_t step = IsBackward ? a.end_step - 1 - done : a.first_step + done;
    const T* source = static_cast<const T*>(IsBackward ? a.dhidden_gates : step == 0 ? a.h0 : a.h);
    source += (IsBackward ? step + 1 : larger<int64_t>(step - 1, 0)) * a.batch * depth;
    const T* rows[Rows];
    TG_UNROLL for (int r = 0; r < Rows; ++r) rows[r] = source + smaller(first_row + r, a.batch - 1) * depth;

    TG_NO_UNROLL for (int64_t first = blockIdx.y * teams; first < a.hidden; first += gridDim.y * teams) {
      const int64_t unit = first + threadIdx.x / kTeam;
      const bool finishes = unit < a.hidden && own_row < a.batch && lane % (kTeam / Rows) == 0;
      HiddenUnit<T, Kind, IsBackward> own(a, step, own_row, unit, finishes);
      T sums[Rows][IsBackward ? 1 : kGates]{};
      if (unit < a.hidden && (!IsBackward || step + 1 < a.steps)) {
        add_row_products<Width>(sums, rows, static_cast<const T*>(a.weight) + unit * depth, a.hidden * depth,
                                static_cast<int>(depth));
      }
      add_up_team(sums);
      if (finishes) own.finish(sums[0]);
    }
  }
}

// One step, whose products are already there.
template <class T, Cell Kind, bool IsBackward>
void recurrent_cells(const Recurrence& a) {
  for (int64_t i = first_item(); i < a.batch * a.hidden; i += item_step()) {
    HiddenUnit<T, Kind, IsBackward> unit(a, a.first_step, i / a.hidden, i % a.hidden, true);
    unit.finish(unit.stored_products().items);
  }
}

#endif

}  // namespace tg::gpu
