// Register tiles for each instruction that multiplies 16-bit pairs, in assembly for the reason in pairs.h.
//
// One run of a few rows of a is packed into a *strip*, just before it is used. One run of a tile's width of b
// is a *panel*, and a packed b is all its panels, run after run.
#include "cpu/simd/rounded/packing.h"
#ifdef __AVX512F__
#include "cpu/simd/rounded/amx.h"
#endif

namespace tg::simd::TG_ISA {
#ifdef __AVX2__
namespace rounded {
namespace {

constexpr int64_t kPanelWidth = kTileVectors * kWidth;
constexpr int64_t kStripRows = 48;
constexpr int64_t kMostStripRows = 64;  // of the last strip, and the bits of a word

constexpr int64_t kStripRowSize = 1 + kLongestRun / 2 + kWidth;

// Asks for the rows of the next panel, a few in each tile, so that memory works while the tiles do.
struct Fetcher {
  const char* row = nullptr;
  int64_t rows = 0, row_bytes = 0, stride = 0, rows_at_once = 0;

  TG_INLINE void fetch_some() {
    for (int64_t i = 0; i < rows_at_once && rows > 0; ++i, --rows, row += stride) {
      for (int64_t at = 0; at < row_bytes; at += 64) __builtin_prefetch(row + at, 0, 2);
    }
  }
};

struct ByBFloat16 : AsBFloat16, Pairs {};

struct ByVnni : AsIntegers {
  TG_INLINE static V add_product(V sum, V a, V b) {
#ifdef __AVX512F__
    asm("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
#else
    asm("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
#endif
    return sum;
  }
};

#ifndef __AVX512F__
struct ByMultiplyAdd : AsIntegers {
  // One statement, or the compiler would start several products at once and run out of registers.
  TG_INLINE static V add_product(V sum, V a, V b) {
    V product;
    asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+x"(sum), "=&x"(product) : "x"(a), "x"(b));
    return sum;
  }
};
#endif

// Rounding moves a sum of integers by about 2^14, and unrelated lines give sums of 2^26 or more. If all of a
// row's sums are below 2^22, its large terms met only small ones, and what counted has been rounded away.
template <int Vectors>
TG_INLINE bool are_faint(const V (&sums)[Vectors]) {
  constexpr uint32_t kFaint = 1 << 22;
  Words shifted{};
#pragma GCC unroll 4
  for (int j = 0; j < Vectors; ++j) shifted |= __builtin_bit_cast(Words, sums[j]) + kFaint;
  return !any(shifted >= 2 * kFaint);
}

// Where a sum of bfloat16 is not finite, a large value may have become an infinity, or an infinity's factor
// zero.
template <int Vectors>
TG_INLINE bool are_finite(const V (&sums)[Vectors]) {
  V zeros{};
#pragma GCC unroll 4
  for (int j = 0; j < Vectors; ++j) zeros += sums[j] * 0;
  return !any(is_nan(zeros));
}

// Stores one row of the product, unless it needs float32.
template <class By, int Vectors>
TG_INLINE bool try_storing(const Product<float>& p, const float* strip, const float* panel, int64_t row,
                           const V (&sums)[Vectors]) {
  const int64_t last_count = p.n - (Vectors - 1) * kWidth;
  const float unit = By::kIsScaled ? strip[row] : 0;
  if (By::kIsScaled ? __builtin_isnan(unit) || (are_faint(sums) && unit != 0) : !are_finite(sums))
      [[unlikely]]
    return false;
  float* c = p.c + row * p.c_stride;
  const float* addend = p.accumulate ? c : p.bias;
#pragma GCC unroll 4
  for (int j = 0; j < Vectors; ++j) {
    const auto finish = [&](auto at) TG_LAMBDA_INLINE {
      const V before = addend ? at.load(addend) : V{};
      if constexpr (By::kIsScaled) {
        const V scaled = __builtin_convertvector(to_bits(sums[j]), V) * unit;
        at.store(c, scaled * load(panel + at.index) + before);
      } else {
        at.store(c, sums[j] + before);
      }
    };
    if (j + 1 < Vectors || last_count == kWidth) {
      finish(Cursor<float, false>{j * kWidth});
    } else {
      finish(Cursor<float, true>{j * kWidth, last_count});
    }
  }
  return true;
}

// Rows [row, row + Rows) of the product, as far as it has them. Returns a bit for each row that it left out.
template <class By, int Rows, int Vectors>
TG_INLINE uint64_t multiply_tile(const Product<float>& p, const float* strip, const float* panel,
                                 int64_t row) {
  const Matrix<const float> pairs = pairs_of_strip<By>(strip, p.a, p.m, p.k);
  const float* a[Rows];
#pragma GCC unroll 8
  for (int i = 0; i < Rows; ++i) {
    a[i] = pairs.data + smaller(row + i, p.m - 1) * pairs.row_stride;
#pragma GCC unroll 4
    for (int j = 0; j < Vectors * kWidth; j += 16) __builtin_prefetch(p.c + (row + i) * p.c_stride + j, 1);
  }

  V sums[Rows][Vectors] = {};
  const float* b = panel + Vectors * kWidth;
  const float* const end = b + steps_of(p.k) * Vectors * kWidth;
  for (int64_t at = 0; b != end; at += pairs.column_stride, b += Vectors * kWidth) {
    V b_row[Vectors];
#pragma GCC unroll 4
    for (int j = 0; j < Vectors; ++j) b_row[j] = load(b + j * kWidth);
#pragma GCC unroll 8
    for (int i = 0; i < Rows; ++i) {
      const V a_pair = Pairs::broadcast(a[i][at]);
#pragma GCC unroll 4
      for (int j = 0; j < Vectors; ++j) sums[i][j] = By::add_product(sums[i][j], a_pair, b_row[j]);
    }
  }

  uint64_t left_out = 0;
#pragma GCC unroll 8
  for (int i = 0; i < Rows; ++i) {
    if (row + i >= p.m) break;
    if (!try_storing<By>(p, strip, panel, row + i, sums[i])) [[unlikely]]
      left_out |= uint64_t{1} << (row + i);
  }
  return left_out;
}

// The whole strip at once.
template <class By, int Vectors>
uint64_t multiply_by_amx(const Product<float>& p, const float* strip, const float* panel, Fetcher& next) {
  for (int64_t row = 0; row < p.m; ++row) {
    if (row % kTileRows<> == 0) next.fetch_some();
    for (int j = 0; j < Vectors; ++j) __builtin_prefetch(p.c + row * p.c_stride + j * kWidth, 1);
  }
  AmxSums all;
  By::sum(pairs_of_strip<By>(strip, p.a, p.m, p.k), p.m, panel + Vectors * kWidth, Vectors * kWidth,
          padded_steps<By>(p.k), all);
  uint64_t left_out = 0;
  for (int64_t row = 0; row < p.m; ++row) {
    V sums[Vectors];
    for (int j = 0; j < Vectors; ++j) sums[j] = all[row][j];
    if (!try_storing<By>(p, strip, panel, row, sums)) left_out |= uint64_t{1} << row;
  }
  return left_out;
}

template <class By, int Vectors = kTileVectors>
uint64_t multiply_tiles(const Product<float>& product, const float* strip, const float* panel,
                        Fetcher& next) {
  if constexpr (Vectors > 1) {
    if (product.n <= (Vectors - 1) * kWidth)
      return multiply_tiles<By, Vectors - 1>(product, strip, panel, next);
  }
  const Product<float> p = product;  // a copy that the stores to c cannot change
  if constexpr (kIsForAmx<By>) {
    return multiply_by_amx<By, Vectors>(p, strip, panel, next);
  } else {
    constexpr int kRows = kTileRows<Vectors>;
    uint64_t left_out = 0;
    int64_t row = 0;
    // Up to four rows are one short tile, and 6 + 2 become 4 + 4.
    for (; p.m - row > 4 && (kRows == 8 || p.m - row != 8); row += kRows) {
      next.fetch_some();
      left_out |= multiply_tile<By, kRows, Vectors>(p, strip, panel, row);
    }
    for (; row < p.m; row += 4) left_out |= multiply_tile<By, 4, Vectors>(p, strip, panel, row);
    return left_out;
  }
}

// Computes the rows that have a bit in `rows`, in float32.
[[gnu::noinline]] void multiply_unrounded(const Product<float>& p, uint64_t rows) {
  alignas(64) float sums[kMostStripRows * kPanelWidth];
  const int64_t first = __builtin_ctzll(rows);
  const int64_t end = 64 - __builtin_clzll(rows);
  TG_ISA::multiply<float>({end - first, p.n, p.k, starting_at(p.a, first), p.b, sums + first * kPanelWidth,
                           kPanelWidth, false, nullptr});
  for (; rows != 0; rows &= rows - 1) {
    const int64_t row = __builtin_ctzll(rows);
    float* c = p.c + row * p.c_stride;
    const float* addend = p.accumulate ? c : p.bias;
    for_vectors<float>(p.n, [&](auto at) TG_LAMBDA_INLINE {
      at.store(c, at.load(sums + row * kPanelWidth) + (addend ? at.load(addend) : V{}));
    });
  }
}

// It does not read the product's b, and returns a bit for each row that it left out.
template <class By>
uint64_t multiply_strip(const Product<float>& p, const float* strip, const float* panel, Fetcher& next) {
  Bits<V> has_unfit_column{};
  for (int64_t j = 0; By::kIsScaled && j < p.n; j += kWidth) has_unfit_column |= is_nan(load(panel + j));
  return any(has_unfit_column) ? ~uint64_t{0} >> (64 - p.m) : multiply_tiles<By>(p, strip, panel, next);
}

template <class Format>
int64_t rows_of_strip(int64_t rows_left) {
  if (kIsForAmx<Format>) return smaller(rows_left, kAmxRows);
  return rows_left <= kMostStripRows ? rows_left : kStripRows;
}

// Of the fewest near-equal runs, in whole steps.
int64_t run_length(int64_t k) {
  const int64_t runs = (k + kLongestRun - 1) / kLongestRun;
  return 2 * in_vectors((k + 2 * runs - 1) / (2 * runs));
}

// AMX may add a vector of steps, and the excess.
template <class Format>
int64_t panel_size(int64_t run) {
  return (1 + run / 2 + (kIsForAmx<Format> ? kWidth + 1 : 0)) * kPanelWidth;
}

template <class Format>
int64_t packed_size(int64_t k, int64_t n) {
  const int64_t runs = (k + kLongestRun - 1) / kLongestRun;
  return (n + kPanelWidth - 1) / kPanelWidth *
         (panel_size<Format>(k) + runs * panel_size<Format>(2 * kWidth));
}

template <class Format>
void pack_panels(Matrix<const float> b, int64_t k, int64_t n, float* packed) {
  const int64_t run = run_length(k);
  for (int64_t inner = 0; inner < k; inner += run) {
    for (int64_t j = 0; j < n; j += kPanelWidth, packed += panel_size<Format>(run))
      pack_panel<Format>(starting_at(b, inner, j), smaller(run, k - inner), smaller(kPanelWidth, n - j),
                         packed);
  }
}

// Rows [row, row + rows) of one run, by all its panels. Returns where the next run's start.
template <class Format, class By>
const float* multiply_by_run(const Product<float>& p, int64_t row, int64_t rows, int64_t inner,
                             const float* strip, const float* packed) {
  Fetcher nothing;
  const int64_t run = run_length(p.k);
  for (int64_t j = 0; j < p.n; j += kPanelWidth, packed += panel_size<Format>(run)) {
    const Product<float> part{rows,
                              smaller(kPanelWidth, p.n - j),
                              smaller(run, p.k - inner),
                              starting_at(p.a, row, inner),
                              starting_at(p.b, inner, j),
                              p.c + row * p.c_stride + j,
                              p.c_stride,
                              p.accumulate || inner > 0,
                              p.bias ? p.bias + j : nullptr};
    if (const uint64_t left_out = multiply_strip<By>(part, strip, packed, nothing))
      multiply_unrounded(part, left_out);
  }
  return packed;
}

template <class Format, class By>
void multiply_panels(const Product<float>& p, const float* packed) {
  alignas(64) float strip[kMostStripRows * kStripRowSize];
  const int64_t run = run_length(p.k);
  for (int64_t inner = 0; inner < p.k; inner += run) {
    const float* const panels = packed;
    for (int64_t row = 0, rows = 0; row < p.m; row += rows) {
      rows = rows_of_strip<Format>(p.m - row);
      pack_strip<Format>(starting_at(p.a, row, inner), rows, smaller(run, p.k - inner), strip);
      packed = multiply_by_run<Format, By>(p, row, rows, inner, strip, panels);
    }
  }
}

// A row's unit and its pairs, in any format.
int64_t left_row_size(int64_t k) { return 1 + in_vectors(k / 2 + 1) + 2 * kWidth; }

// Whole strips, since AMX reads those.
int64_t left_size(int64_t m, int64_t k) {
  return (m + kAmxRows - 1) / kAmxRows * kAmxRows * left_row_size(k);
}

template <class Format>
void pack_left(Matrix<const float> a, int64_t m, int64_t k, float* strips) {
  for (int64_t row = 0; row < m; row += rows_of_strip<Format>(m - row))
    pack_strip<Format>(starting_at(a, row), rows_of_strip<Format>(m - row), k,
                       strips + row * left_row_size(k));
}

template <class Format, class By>
void multiply_packed(const Product<float>& p, const float* strips, const float* packed) {
  for (int64_t row = 0; row < p.m; row += rows_of_strip<Format>(p.m - row))
    multiply_by_run<Format, By>(p, row, rows_of_strip<Format>(p.m - row), 0,
                                strips + row * left_row_size(p.k), packed);
}

// A panel, the same in float32, and one run of every row, where the last strip's units may fill up a vector.
// AMX reads a whole strip there.
template <class Format>
int64_t room_for_rows(int64_t rows) {
  return panel_size<Format>(kLongestRun) + kLongestRun * kPanelWidth +
         (rows + (kIsForAmx<Format> ? kAmxRows : 1)) * kStripRowSize;
}

// The other order, for a weight that comes from memory: one run of all the rows is packed first, and then
// each panel just before it is used.
template <class Format, class By, class Source>
void multiply_weight_as(const RowProduct& p, float* room) {
  using Stored = typename Source::Stored;
  constexpr int64_t kBytes = sizeof(Stored);
  float* const panel = room;
  float* const widened = panel + panel_size<Format>(kLongestRun);
  float* const strips = widened + kLongestRun * kPanelWidth;
  const Matrix<const float> x{p.x, p.depth, 1};
  const int64_t run = run_length(p.depth);
  for (int64_t inner = 0; inner < p.depth; inner += run) {
    const int64_t depth = smaller(run, p.depth - inner);
    const int64_t row_size = 1 + pairs_of_strip<Format>(strips, x, p.rows, depth).row_stride;
    for (int64_t row = 0; row < p.rows; row += rows_of_strip<Format>(p.rows - row))
      pack_strip<Format>(starting_at(x, row, inner), rows_of_strip<Format>(p.rows - row), depth,
                         strips + row * row_size);
    for (int64_t j = 0; j < p.outputs; j += kPanelWidth) {
      const int64_t columns = smaller(kPanelWidth, p.outputs - j);
      const Stored* weight = static_cast<const Stored*>(p.weight) + j * p.weight_stride + inner;
      pack_along<Format, true, Source>(weight, p.weight_stride, columns, depth, panel,
                                       panel + in_vectors(columns), in_vectors(columns));
      arrange_panel<Format>(depth, columns, panel);
      Fetcher next{.row = reinterpret_cast<const char*>(weight + columns * p.weight_stride),
                   .rows = smaller(kPanelWidth, p.outputs - j - columns),
                   .row_bytes = depth * kBytes,
                   .stride = p.weight_stride * kBytes,
                   .rows_at_once = 1 + kPanelWidth * kTileRows<> / p.rows};
      bool is_widened = false;
      for (int64_t row = 0; row < p.rows; row += rows_of_strip<Format>(p.rows - row)) {
        const Product<float> part{rows_of_strip<Format>(p.rows - row),
                                  columns,
                                  depth,
                                  starting_at(x, row, inner),
                                  {widened, 1, kLongestRun},
                                  p.y + row * p.y_stride + j,
                                  p.y_stride,
                                  inner > 0,
                                  p.bias ? p.bias + j : nullptr};
        const uint64_t left_out = multiply_strip<By>(part, strips + row * row_size, panel, next);
        if (left_out == 0) continue;
        for (int64_t c = 0; !is_widened && c < columns; ++c) {
          for (int64_t i = 0; i < depth; i += kWidth)
            store(widened + c * kLongestRun + i,
                  widen_within<Source>(weight + c * p.weight_stride, i, depth));
        }
        is_widened = true;
        multiply_unrounded(part, left_out);
      }
    }
  }
}

template <class Format, class By>
void multiply_weight(const RowProduct& product, float* room) {
  with_format(product.format,
              [&]<class Source>(Source) { multiply_weight_as<Format, By, Source>(product, room); });
}

template <class Format, class By>
constexpr RoundedLoops loops_named(const char* name) {
  return {name,
          kIsForAmx<Format> ? kAmxRows : kStripRows,
          packed_size<Format>,
          pack_panels<Format>,
          multiply_panels<Format, By>,
          multiply_weight<Format, By>,
          room_for_rows<Format>,
          left_size,
          pack_left<Format>,
          multiply_packed<Format, By>};
}

#ifdef __AVX512F__
// AMX stores its sums and reads them again, which a short sum does not repay. Those take VNNI, as all do
// where the system refuses AMX.
bool takes_amx(int64_t k) {
  constexpr int64_t kLeastAmxDepth = 128;
  return k >= kLeastAmxDepth && may_use_amx();
}

template <class By>
constexpr RoundedLoops amx_loops_named(const char* name) {
  RoundedLoops loops = loops_named<By, By>(name);
  loops.pack = [](Matrix<const float> b, int64_t k, int64_t n, float* packed) {
    (takes_amx(k) ? pack_panels<By> : pack_panels<AsIntegers>)(b, k, n, packed);
  };
  loops.multiply = [](const Product<float>& product, const float* packed) {
    if (!takes_amx(product.k)) return multiply_panels<AsIntegers, ByVnni>(product, packed);
    const AmxRegisters registers;
    multiply_panels<By, By>(product, packed);
  };
  loops.multiply_weight = [](const RowProduct& product, float* room) {
    if (!takes_amx(product.depth)) return multiply_weight<AsIntegers, ByVnni>(product, room);
    const AmxRegisters registers;
    multiply_weight<By, By>(product, room);
  };
  loops.pack_left = [](Matrix<const float> a, int64_t m, int64_t k, float* strips) {
    (takes_amx(k) ? pack_left<By> : pack_left<AsIntegers>)(a, m, k, strips);
  };
  loops.multiply_packed = [](const Product<float>& product, const float* strips, const float* packed) {
    if (!takes_amx(product.k)) return multiply_packed<AsIntegers, ByVnni>(product, strips, packed);
    const AmxRegisters registers;
    multiply_packed<By, By>(product, strips, packed);
  };
  return loops;
}
#endif

}  // namespace
}  // namespace rounded

void install_rounded_products(Table& table) {
  using namespace rounded;
  static constexpr RoundedLoops kByBFloat16 = loops_named<AsBFloat16, ByBFloat16>("bfloat16");
  static constexpr RoundedLoops kByVnni = loops_named<AsIntegers, ByVnni>("int16 by VNNI");
  table.rounded.by_bfloat16 = &kByBFloat16;
  table.rounded.by_vnni = &kByVnni;
#ifndef __AVX512F__
  static constexpr RoundedLoops kByMultiplyAdd = loops_named<AsIntegers, ByMultiplyAdd>("int16 by vpmaddwd");
  table.rounded.by_multiply_add = &kByMultiplyAdd;
#endif
}

#ifdef __AVX512F__
void install_amx(Table& table) {
  using namespace rounded;
  static constexpr RoundedLoops kByBFloat16 = amx_loops_named<ByAmxBFloat16>("bfloat16 by AMX");
  static constexpr RoundedLoops kByBytes = amx_loops_named<ByAmxBytes>("int16 by AMX");
  table.rounded.by_bfloat16 = &kByBFloat16;
  table.rounded.by_vnni = &kByBytes;
}
#endif
#else
void install_rounded_products(Table&) {}
#endif

}  // namespace tg::simd::TG_ISA
