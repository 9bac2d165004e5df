#include "cpu/simd/images/groups.h"

#include "cpu/simd/images/tile.h"
#include "cpu/simd/products.h"

namespace tg::simd::TG_ISA {
namespace {

using Floats = Vec<float>;
constexpr int kWidth = kLanes<float>;

template <int Distance>
TG_INLINE Floats swapped(Floats x) {
  return shuffle<lane_across<Distance>>(x, x);
}

template <int Vectors>
struct PlainPanel {
  static constexpr int kVectors = Vectors, kResults = Vectors, kRows = kTileRows<Vectors>;
  // So many steps read the same address, and the next ones read `kAdvance` further on.
  static constexpr int kTurns = 1, kAdvance = 1;

  TG_INLINE static Floats inputs(const float* x, int) { return splat<Floats>(*x); }
  TG_INLINE static Floats result(const Floats* sums, int j) { return sums[j]; }
  TG_INLINE static void load_seeds(const float* y, int64_t outputs, Floats* seeds) {
    for_tile_vectors<float, Vectors>(0, outputs,
                                     [&](int j, auto at) TG_LAMBDA_INLINE { seeds[j] = at.load(y); });
  }
};

// With groups of so many outputs.
template <int Outputs>
struct FoldedPanel {
  static constexpr int kVectors = kFoldedInputs, kResults = 1, kRows = kVectorRegisters == 32 ? 6 : 3;
  static constexpr int kTurns = Outputs < kWidth ? Outputs / kFoldedInputs : 1, kAdvance = kFoldedInputs;

  TG_INLINE static Floats inputs(const float* x, [[maybe_unused]] int turn) {
    if constexpr (Outputs == kFoldedInputs) {
      return load(x);
    } else if constexpr (Outputs < kWidth) {
      return turn == 0 ? load(x) : swapped<kFoldedInputs>(load(x));
    } else {
#ifdef __AVX512F__
      return _mm512_maskz_broadcast_f32x4(0xffff, _mm_loadu_ps(x));
#elif defined(__AVX2__)
      return _mm256_loadu2_m128(x, x);
#endif
    }
  }
  TG_INLINE static Floats result(const Floats* sums, int) {
    return (sums[0] + swapped<1>(sums[1])) + swapped<2>(sums[2] + swapped<1>(sums[3]));
  }
  TG_INLINE static void load_seeds(const float* y, int64_t, Floats* seeds) {
    seeds[0] = load(y);
    seeds[1] = swapped<1>(seeds[0]);
    seeds[2] = swapped<2>(seeds[0]);
    seeds[3] = swapped<3>(seeds[0]);
  }
};

// A tile of pixels goes through all the panels, so that the images are read and written in order.
template <class Panel, int Rows>
[[gnu::noinline]] void sum_group_tile(const AlikeWindows& windows, int64_t first, int64_t rows,
                                      const GroupPanels& panels, const float* x, const float* w,
                                      const float* bias, const Epilogue<float>& epilogue, float* y) {
  if constexpr (Rows > 1) {
    if (rows < Rows)
      return sum_group_tile<Panel, Rows - 1>(windows, first, rows, panels, x, w, bias, epilogue, y);
  }
  constexpr int64_t kStepSize = Panel::kVectors * kWidth;
  const float* corners[Rows];
#pragma GCC unroll 8
  for (int i = 0; i < Rows; ++i) corners[i] = opaque(x + windows.x_rows[first + i]);
  for (int64_t panel = 0; panel < panels.count; ++panel, w += panels.size) {
    Floats sums[Rows][Panel::kVectors] = {};
    for (int64_t tap = 0; tap < windows.taps; ++tap) {
      const float* weights = w + windows.numbers[tap] * panels.steps * kStepSize;
      int64_t source = windows.sources[tap] + panel * panels.inputs;
      int64_t left = panels.steps;
      do {
#pragma GCC unroll 2
        for (int turn = 0; turn < Panel::kTurns; ++turn, weights += kStepSize) {
          Floats step[Panel::kVectors];
#pragma GCC unroll 4
          for (int j = 0; j < Panel::kVectors; ++j) step[j] = load(weights + j * kWidth);
          asm("" : "+r"(source));  // or each row gets a pointer of its own to advance
#pragma GCC unroll 8
          for (int i = 0; i < Rows; ++i) {
            const Floats values = Panel::inputs(corners[i] + source, turn);
#pragma GCC unroll 4
            for (int j = 0; j < Panel::kVectors; ++j) sums[i][j] += values * step[j];
          }
        }
        source += Panel::kAdvance;
      } while ((left -= Panel::kTurns) > 0);
    }
    const int64_t channel = panel * panels.outputs;
    for_tile_vectors<float, Panel::kResults>(
        channel, channel + panels.outputs, [&](int j, auto at) TG_LAMBDA_INLINE {
          const Floats shift = bias ? at.load(bias) : Floats{};
          finish_pixels<Rows>(epilogue, at, windows.y_rows + first, y,
                              [&](int i) TG_LAMBDA_INLINE { return Panel::result(sums[i], j) + shift; });
        });
  }
}

template <class Panel>
void sum_groups(const AlikeWindows& windows, const GroupPanels& panels, const float* x, const float* w,
                const float* bias, const Epilogue<float>& epilogue, float* y) {
  for (int64_t first = 0; first < windows.pixels;) {
    // The last two tiles share what is left, since a very short one waits for its own sums.
    const int64_t left = windows.pixels - first;
    const int64_t rows = left <= Panel::kRows ? left : smaller(Panel::kRows, (left + 1) / 2);
    sum_group_tile<Panel, Panel::kRows>(windows, first, rows, panels, x, w, bias, epilogue, y);
    first += rows;
  }
}

// A row of this tile is one step of one tap. The next panel's pixels are fetched meanwhile.
template <class Panel, int Rows>
[[gnu::noinline]] void correlate_group_tile(const AlikeWindows& windows, int64_t rows,
                                            const GroupPanels& panels, const float* const* sources,
                                            const float* y, float* const* targets) {
  if constexpr (Rows > Panel::kTurns) {
    if (rows < Rows)
      return correlate_group_tile<Panel, Rows - Panel::kTurns>(windows, rows, panels, sources, y, targets);
  }
  const float* corners[Rows];
#pragma GCC unroll 8
  for (int i = 0; i < Rows; ++i) corners[i] = opaque(sources[i - i % Panel::kTurns]);
  Floats sums[Rows][Panel::kVectors] = {};
  const float* next_x = corners[0] + panels.inputs;
  const float* next_y = y + panels.outputs;
  for (int64_t pixel = 0; pixel < windows.pixels; ++pixel) {
    const int64_t x_row = windows.x_rows[pixel], y_row = windows.y_rows[pixel];
    __builtin_prefetch(next_x + x_row, 0, 2);
    __builtin_prefetch(next_y + y_row, 0, 2);
    Floats seeds[Panel::kVectors];
    Panel::load_seeds(y + y_row, panels.outputs, seeds);
#pragma GCC unroll 8
    for (int i = 0; i < Rows; ++i) {
      const Floats values = Panel::inputs(corners[i] + x_row, i % Panel::kTurns);
#pragma GCC unroll 4
      for (int j = 0; j < Panel::kVectors; ++j) sums[i][j] += values * seeds[j];
    }
  }
#pragma GCC unroll 8
  for (int i = 0; i < Rows; ++i) {
    float* const target = targets[i];
#pragma GCC unroll 4
    for (int j = 0; j < Panel::kVectors; ++j)
      store(target + j * kWidth, load(target + j * kWidth) + sums[i][j]);
  }
}

template <class Panel>
void correlate_groups(const AlikeWindows& windows, const GroupPanels& panels, const float* x, const float* y,
                      float* w) {
  // The seeds and an input need registers too.
  constexpr int kFitting = (kVectorRegisters - 1) / Panel::kVectors - 1;
  constexpr int kRows = kFitting < Panel::kRows ? kFitting : Panel::kRows;
  static_assert(kRows % Panel::kTurns == 0);
  const float* sources[kRows] = {};
  float* targets[kRows] = {};
  int64_t rows = 0;
  for (int64_t tap = 0; tap < windows.taps; ++tap) {
    for (int64_t step = 0; step < panels.steps; ++step) {
      sources[rows] = x + windows.sources[tap] + step / Panel::kTurns * Panel::kAdvance;
      targets[rows] = w + (windows.numbers[tap] * panels.steps + step) * Panel::kVectors * kWidth;
      if (++rows < kRows && (tap + 1 < windows.taps || step + 1 < panels.steps)) continue;
      correlate_group_tile<Panel, kRows>(windows, rows, panels, sources, y, targets);
      rows = 0;
    }
  }
}

template <int Vectors = kTileVectors>
const GroupLoops* plain_loops(int64_t outputs) {
  if constexpr (Vectors > 1) {
    if (outputs <= (Vectors - 1) * kWidth) return plain_loops<Vectors - 1>(outputs);
  }
  static constexpr GroupLoops kLoops{sum_groups<PlainPanel<Vectors>>, correlate_groups<PlainPanel<Vectors>>};
  return outputs <= Vectors * kWidth ? &kLoops : nullptr;
}

template <int Outputs = kWidth>
const GroupLoops* folded_loops(int64_t outputs) {
  if constexpr (Outputs > kFoldedInputs) {
    if (outputs < Outputs) return folded_loops<Outputs / 2>(outputs);
  }
  static constexpr GroupLoops kLoops{sum_groups<FoldedPanel<Outputs>>,
                                     correlate_groups<FoldedPanel<Outputs>>};
  return outputs == Outputs ? &kLoops : nullptr;
}

}  // namespace

void install_groups(PixelLoops<float>& loops) {
  loops.plain_groups = plain_loops<>;
  loops.folded_groups = folded_loops<>;
}

}  // namespace tg::simd::TG_ISA
