// A matrix times the matrix of an image's windows. Summed over the taps that is a convolution, or its
// adjoint, and summed over the positions it is the weight's gradient.
#pragma once

#include "cuda/convolution/tiles.cuh"

namespace tg::gpu {

// The rows are the channels of one group of the result, or of the seed for the weight's gradient.
struct RowStrides {
  int64_t group, row;
};

// The grid's x counts (column tiles, row tiles, phases, groups) from the fastest on. Its y cuts the sum into
// pieces, each of which writes a result of its own.
struct WindowProduct {
  Sweep sweep;
  const void* left;
  const void* image;
  AnyArray bias;
  void* out;
  bool is_out_wide;  // in the dtype of the computation, and not in the operands'
  RowStrides left_strides, out_strides;
  int64_t image_group_stride, piece_stride, rows;
  unsigned column_tiles, row_tiles, phase_counts[3];
};

#ifdef __CUDACC_RTC__

template <class T, Multiplier By, int Rows, int Columns, bool SumsPositions, bool IsLeftAlongDepth,
          bool IsImageAlongDepth, class Spot>
class WindowProductBlock {
 public:
  using C = Compute<T>;
  using Index = typename Spot::Index;
  using Sums = TileSums<T, By, Rows, Columns>;
  static constexpr int kThreads = tile_threads(Rows);
  static constexpr int kStepTerms = kTileDepth * terms_in_word(By);
  // Each thread locates one term of a batch, which then lasts for this many steps.
  static constexpr int kBatchSteps = kThreads / kStepTerms;

  struct alignas(16) Shared {
    union {
      struct {
        C left[2][kTileDepth * kPitch<Rows>], right[2][kTileDepth * kPitch<Columns>];
      } tiles;
      C band[Sums::kBandRows * kPitch<Columns>];
    };
    Spot rows[Rows], columns[Columns], left_terms[2 * kThreads], image_terms[2 * kThreads];
    Index out_offsets[Columns];
    C bias[Rows];
    AxisPhase<Index> phases[3];
  };

  TG_INLINE WindowProductBlock(const WindowProduct& a, Shared& shared)
      : a_(a), shared_(shared), locator_{a.sweep, shared.phases} {
    unsigned number = blockIdx.x;
    const auto next_digit = [&](unsigned base) {
      const unsigned digit = number % base;
      number /= base;
      return static_cast<Index>(digit);
    };
    first_column_ = next_digit(a.column_tiles) * Columns;
    first_row_ = next_digit(a.row_tiles) * Rows;
    Index phase = 0;
    TG_UNROLL for (unsigned i = 0; i < 3; ++i) {
      const Index digit = a.phase_counts[i] > 1 ? next_digit(a.phase_counts[i]) : 0;
      if (threadIdx.x == i) phase = digit;
    }
    group_ = number;
    if (threadIdx.x < 3) shared.phases[threadIdx.x] = AxisPhase<Index>::of(a.sweep.axes[threadIdx.x], phase);
    __syncthreads();
  }

  TG_INLINE void run() {
    const Index columns = locator_.template count<!SumsPositions>() - first_column_;
    if (columns <= 0) return;  // the grid has room for the largest phase
    locate_lines(columns);
    Sums sums;
    multiply(sums);
    TG_NO_UNROLL for (int band = 0; band < bands_of(Rows); ++band) {
      if (band == Sums::band()) sums.store(shared_.band);
      __syncthreads();
      if (static_cast<int>(threadIdx.x % Columns) < columns)
        a_.is_out_wide ? write_band<C>(band * Sums::kBandRows) : write_band<T>(band * Sums::kBandRows);
      __syncthreads();
    }
  }

 private:
  TG_INLINE void locate_lines(Index columns) {
    const int i = threadIdx.x;
    if (i < Rows) {
      const int64_t row = smaller<int64_t>(first_row_ + i, a_.rows - 1);
      shared_.rows[i] = Spot::present(false);
      shared_.rows[i].offset = static_cast<Index>(row * a_.left_strides.row);
      shared_.bias[i] = a_.bias && blockIdx.y == 0 ? a_.bias.load<C>(group_ * a_.rows + row) : C{-0.0};
    }
    if (i >= Columns) return;
    typename Locator<Spot>::Place place{Spot::missing(), 0};
    if (i < columns) place = locator_.template locate<!SumsPositions>(first_column_ + i, false);
    shared_.columns[i] = place.in_image;
    shared_.out_offsets[i] = place.in_other;
  }

  TG_INLINE void locate_terms(Index batch, Index first, Index end) {
    Spot in_left = Spot::missing(), in_image = Spot::missing();
    if (const Index term = first + batch * kThreads + threadIdx.x; term < end) {
      const auto place = locator_.template locate<SumsPositions>(term, true);
      in_image = place.in_image;
      in_left = Spot::present(true);
      in_left.offset = place.in_other;
    }
    const int slot = (batch & 1) * kThreads + threadIdx.x;
    shared_.left_terms[slot] = in_left;
    shared_.image_terms[slot] = in_image;
  }

  // The loads of one step are in flight while the step before it is multiplied.
  TG_INLINE void multiply(Sums& sums) {
    const Index terms = locator_.template count<SumsPositions>();
    const auto pieces = static_cast<Index>(gridDim.y);
    const Index length = ((terms + kStepTerms - 1) / kStepTerms + pieces - 1) / pieces * kStepTerms;
    const Index first = static_cast<Index>(blockIdx.y) * length;
    const Index end = larger(first, smaller(first + length, terms));
    const Index steps = (end - first + kStepTerms - 1) / kStepTerms;
    const T* left = static_cast<const T*>(a_.left) + group_ * a_.left_strides.group;
    const T* image = static_cast<const T*>(a_.image) + group_ * a_.image_group_stride;

    TileShare<T, By, Rows, kThreads, IsLeftAlongDepth> left_share;
    TileShare<T, By, Columns, kThreads, IsImageAlongDepth> image_share;
    TG_NO_UNROLL for (Index step = -1; step <= steps; ++step) {
      if (step % kBatchSteps == kBatchSteps - 1 || step < 0)
        locate_terms((step + 1) / kBatchSteps, first, end);
      const bool fetches = step >= 0 && step < steps;
      if (fetches) {
        const int slot = (step & (2 * kBatchSteps - 1)) * kStepTerms;
        left_share.fetch(left, shared_.rows, shared_.left_terms + slot, a_.sweep);
        image_share.fetch(image, shared_.columns, shared_.image_terms + slot, a_.sweep);
      }
      if (step > 0) sums.add_product(shared_.tiles.left[~step & 1], shared_.tiles.right[~step & 1]);
      if (fetches) {
        left_share.store(shared_.tiles.left[step & 1]);
        image_share.store(shared_.tiles.right[step & 1]);
      }
      __syncthreads();
    }
  }

  // The sums come by way of shared memory, so that a warp writes neighbours.
  template <class Out>
  TG_INLINE void write_band(int first) const {
    const int column = threadIdx.x % Columns;
    const auto rows = static_cast<int>(smaller<int64_t>(Sums::kBandRows, a_.rows - first_row_ - first));
    Out* out = static_cast<Out*>(a_.out) + blockIdx.y * a_.piece_stride + group_ * a_.out_strides.group +
               (first_row_ + first) * a_.out_strides.row + shared_.out_offsets[column];
    for (int row = threadIdx.x / Columns; row < rows; row += kThreads / Columns) {
      out[row * static_cast<Index>(a_.out_strides.row)] =
          convert<Out>(shared_.band[row * kPitch<Columns> + column] + shared_.bias[first + row]);
    }
  }

  const WindowProduct& a_;
  Shared& shared_;
  Locator<Spot> locator_;
  Index first_column_, first_row_;
  unsigned group_;
};

template <class T, Multiplier By, int Rows, int Columns, bool SumsPositions, bool IsLeftAlongDepth,
          bool IsImageAlongDepth>
void near_window_product(const WindowProduct& a) {
  using Block =
      WindowProductBlock<T, By, Rows, Columns, SumsPositions, IsLeftAlongDepth, IsImageAlongDepth, NearSpot>;
  __shared__ typename Block::Shared shared;
  Block(a, shared).run();
}

template <class T, Multiplier By, int Rows, int Columns, bool SumsPositions>
void far_window_product(const WindowProduct& a) {
  using Block = WindowProductBlock<T, By, Rows, Columns, SumsPositions, true, SumsPositions, FarSpot>;
  __shared__ typename Block::Shared shared;
  Block(a, shared).run();
}

#endif

}  // namespace tg::gpu
