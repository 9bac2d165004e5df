#include "kernels/reduce.h"

#include <cmath>

#include "core/thread_pool.h"
#include "cpu/blocks.h"
#include "cpu/cursor.h"
#include "cpu/even_split.h"
#include "cpu/isa.h"
#include "kernels/convert.h"
#include "kernels/copy.h"
#include "kernels/map.h"

namespace tg::kernels::cpu {
namespace {

using simd::Reduction;

template <class T>
using Total = std::conditional_t<std::is_integral_v<T>, int64_t, double>;

template <Reduction Kind>
int64_t combine(int64_t a, int64_t b) {
  if constexpr (Kind == Reduction::Sum)
    return static_cast<int64_t>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
  return Kind == Reduction::Max ? std::max(a, b) : std::min(a, b);
}

template <Reduction Kind>
void reduce_integers(const int64_t* x, int64_t rows, int64_t width, int64_t stride, int64_t* out) {
  if (stride == 1) {
    *out = simd_table().reduce_integers[static_cast<int>(Kind)](x, rows);
    return;
  }
  std::copy_n(x, width, out);
  for (int64_t r = 1; r < rows; ++r) {
    for (int64_t c = 0; c < width; ++c) out[c] = combine<Kind>(out[c], x[r * stride + c]);
  }
}

Reduction for_partial_results(Reduction kind) {
  return kind == Reduction::Max || kind == Reduction::Min ? kind : Reduction::Sum;
}

// Contiguous rows that would not fill a vector are taken several at a time.
constexpr int64_t kNarrowRow = 16;
constexpr int64_t kJoinedRows = 16;

template <class T>
void reduce_narrow_columns(Reduction kind, const T* x, int64_t rows, int64_t width, double* out) {
  const auto loop = loops<T>().reduce_columns[static_cast<int>(kind)];
  const int64_t rest = rows % kJoinedRows;
  double partial[(kJoinedRows + 1) * kNarrowRow];
  loop(x, rows / kJoinedRows, kJoinedRows * width, kJoinedRows * width, partial);
  loop(x + (rows - rest) * width, rest, width, width, partial + kJoinedRows * width);
  loops<double>().reduce_columns[static_cast<int>(for_partial_results(kind))](
      partial, kJoinedRows + (rest > 0 ? 1 : 0), width, width, out);
}

// out[c] = the reduction of x[r * stride + c] over r
template <class T>
void reduce_block(Reduction kind, const T* x, int64_t rows, int64_t width, int64_t stride, Total<T>* out) {
  if constexpr (std::is_integral_v<T>) {
    if (kind == Reduction::Sum) return reduce_integers<Reduction::Sum>(x, rows, width, stride, out);
    (kind == Reduction::Max ? reduce_integers<Reduction::Max>
                            : reduce_integers<Reduction::Min>)(x, rows, width, stride, out);
  } else if (stride == 1) {
    loops<T>().reduce_rows[static_cast<int>(kind)](x, 1, rows, out);
  } else if (stride == width && width < kNarrowRow && rows >= 4 * kJoinedRows) {
    reduce_narrow_columns(kind, x, rows, width, out);
  } else {
    loops<T>().reduce_columns[static_cast<int>(kind)](x, rows, width, stride, out);
  }
}

// out[r] = the reduction of contiguous row r
template <class T>
void reduce_rows(Reduction kind, const T* x, int64_t rows, int64_t width, Total<T>* out) {
  constexpr int64_t kShortRow = 8;  // which is added up sooner than a vector's lanes are
  if (kind == Reduction::Sum && width <= kShortRow) {
    for (int64_t r = 0; r < rows; ++r) {
      std::conditional_t<std::is_integral_v<T>, uint64_t, double> total = 0;
      for (int64_t c = 0; c < width; ++c) total += x[r * width + c];
      out[r] = static_cast<Total<T>>(total);
    }
  } else if constexpr (std::is_integral_v<T>) {
    for (int64_t r = 0; r < rows; ++r) reduce_block(kind, x + r * width, width, 1, 1, out + r);
  } else {
    loops<T>().reduce_rows[static_cast<int>(kind)](x, rows, width, out);
  }
}

// (outer, length, inner) -> (outer, inner). A long axis is cut into chunks, whose results are reduced in
// turn.
template <class T>
Tensor reduce_middle(Reduction kind, const Tensor& x, int64_t outer, int64_t length, int64_t inner) {
  constexpr int64_t kStrip = 4096;
  const int64_t chunk = std::min(length, even_grain(length, std::max<int64_t>(grain_for(inner), 128), 16));
  const int64_t chunks = ceil_div(length, chunk);
  const int64_t strips = ceil_div(inner, kStrip);
  Tensor partial = Tensor::empty({outer * chunks * inner}, dtype_of<Total<T>>());
  auto* out = partial.data<Total<T>>();
  const int64_t size = chunk * std::min(inner, kStrip);
  const int64_t tasks = outer * chunks * strips;
  parallel_ranges(tasks, even_grain(tasks, grain_for(size)), [&](int64_t begin, int64_t end) {
    if (inner == 1 && chunks == 1) {
      const Blocks<T> rows(x, (end - begin) * length);
      return reduce_rows(kind, rows.read({begin * length, end - begin, length, length}).data, end - begin,
                         length, out + begin);
    }
    const Blocks<T> blocks(x, size);
    for (int64_t task = begin; task < end; ++task) {
      const int64_t piece = task / strips;
      const int64_t row = piece % chunks * chunk;
      const int64_t column = task % strips * kStrip;
      const Runs runs{(piece / chunks * length + row) * inner + column, std::min(chunk, length - row),
                      std::min(kStrip, inner - column), inner};
      const simd::Matrix<const T> block = blocks.read(runs);
      reduce_block(kind, block.data, runs.rows, runs.width, block.row_stride, out + piece * inner + column);
    }
  });
  return chunks == 1 ? partial
                     : reduce_middle<Total<T>>(for_partial_results(kind), partial, outer, chunks, inner);
}

// Reduces a contiguous tensor one group of neighbouring dimensions at a time. Gives a flat tensor.
Tensor reduce_contiguous(Reduction kind, Tensor x, DimSet dims) {
  const Shape shape = x.shape();
  int64_t outer = x.numel();
  int64_t inner = 1;
  for (int d = shape.size() - 1;;) {
    for (; d >= 0 && (shape[d] == 1 || !dims.has(d, shape.size())); --d) {
      inner *= shape[d];
      outer /= shape[d];
    }
    int64_t length = 1;
    for (; d >= 0 && (shape[d] == 1 || dims.has(d, shape.size())); --d) length *= shape[d];
    outer /= length;
    if (is_floating(x.dtype()) || (x.dtype() == DType::Bool && kind != Reduction::Sum)) {
      with_real_type(x.dtype(), [&]<class T>(T) { x = reduce_middle<T>(kind, x, outer, length, inner); });
    } else {
      x = reduce_middle<int64_t>(kind, x, outer, length, inner);
    }
    kind = for_partial_results(kind);
    while (d >= 0 && !dims.has(d, shape.size())) {
      inner *= shape[d];
      outer /= shape[d--];
    }
    if (d < 0) return x;
  }
}

// The sum, mean or norm of x scale, divided by the scale again.
Tensor scaled_total(Reduce kind, const Tensor& x, DimSet dims, double scale) {
  Tensor scaled = x;
  if (scale != 1) {
    scaled = Tensor::empty(x.shape(), DType::Float64);
    const Tensor factor = Tensor::number(scale);
    map(Fn::Mul, DType::Float64, {&x, &factor}, scaled);
  }
  const Reduction sum = kind == Reduce::NanSum ? Reduction::SumWithoutNan : Reduction::Sum;
  Tensor totals = reduce_contiguous(kind == Reduce::Norm ? Reduction::SumOfSquares : sum, scaled, dims);
  const std::span<double> values(totals.data<double>(), totals.numel());
  const double divisor = kind == Reduce::Mean ? scale * static_cast<double>(dims.count(x.shape())) : scale;
  if (kind == Reduce::Norm) {
    for (double& value : values) value = std::sqrt(value);
  }
  if (divisor != 1) {
    for (double& value : values) value /= divisor;
  }
  return totals;
}

// Totals that overflowed or underflowed on the way are done again at another scale.
Tensor careful_total(Reduce kind, const Tensor& x, DimSet dims) {
  Tensor totals = scaled_total(kind, x, dims, 1);
  const std::span<double> values(totals.data<double>(), totals.numel());
  const auto redo_where = [&](double scale, const auto& is_suspect) {
    if (std::ranges::none_of(values, is_suspect)) return;
    const Tensor redone = scaled_total(kind, x, dims, scale);
    for (size_t i = 0; i < values.size(); ++i)
      values[i] = is_suspect(values[i]) ? redone.data<double>()[i] : values[i];
  };
  const bool is_float = x.dtype() != DType::Float64;
  // The vector loop settles the usual case: if the totals' own sum is finite, so is each.
  double overall = 0;
  reduce_rows(Reduction::Sum, values.data(), 1, totals.numel(), &overall);
  if (!std::isfinite(overall)) {
    redo_where(kind == Reduce::Norm && !is_float ? 0x1p-600 : 0x1p-64,
               [](double value) { return !std::isfinite(value); });
  }
  if (kind == Reduce::Norm) {
    redo_where(is_float ? 0x1p64 : 0x1p600,
               [&](double value) { return value < (is_float ? 0x1p-45 : 0x1p-480); });
  }
  return totals;
}

// The bytes are all zero if the first is, and each equals the next.
bool has_a_true(std::span<const uint8_t> truths) {
  return truths[0] != 0 || std::memcmp(truths.data(), truths.data() + 1, truths.size() - 1) != 0;
}

// A view that repeats elements, as `unfold` and `expand` make, may be far larger than its memory. It is then
// reduced in parts along the longest dimension that stays. Returns whether it was.
bool reduce_in_parts(Reduce kind, const Tensor& x, DimSet dims, const Tensor& out) {
  constexpr int64_t kPartElements = 1 << 20;
  if (x.numel() <= 2 * kPartElements || extent_of(x.shape(), x.strides()).length() > x.numel() / 2)
    return false;
  const Shape kept = dims.reduce(x.shape(), true);
  const auto d = static_cast<int>(std::ranges::max_element(kept) - kept.begin());
  const int64_t length = ceil_div(kept[d], ceil_div(x.numel(), kPartElements));
  if (length == kept[d]) return false;
  for (int64_t first = 0; first < kept[d]; first += length) {
    const int64_t count = std::min(length, kept[d] - first);
    const Staged part(out.viewed(kept).narrowed(d, first, count), out.dtype());
    reduce(kind, x.narrowed(d, first, count), dims, part.tensor());
    part.commit();
  }
  return true;
}

}  // namespace

void reduce(Reduce kind, const Tensor& x, DimSet dims, const Tensor& out) {
  if (x.numel() == 0) return copy(Tensor::number(kind == Reduce::Mean ? std::nan("") : 0.0), out);
  const int rank = x.rank();
  if (is_complex(x.dtype())) {
    DimSet same_dims;
    for (const int64_t d : dims.list(rank)) same_dims.add(static_cast<int>(d), rank + 1);
    return reduce(kind, as_real_pairs(x), same_dims, as_real_pairs(out));
  }
  if (!x.is_contiguous()) {
    if (x.numel() <= kFew) return reduce(kind, copied(x, x.dtype()), dims, out);
    if (reduce_in_parts(kind, x, dims, out)) return;
    // Reading in memory order spares a transposed tensor its copy.
    const Dims order = memory_order(x.shape(), x.strides());
    DimSet reordered;
    for (int d = 0; d < rank; ++d) {
      if (dims.has(static_cast<int>(order[d]), rank)) reordered.add(d, rank);
    }
    const Staged staged(out.viewed(dims.reduce(x.shape(), true)).permuted(order), out.dtype());
    reduce(kind, contiguous(x.permuted(order), x.dtype()), reordered, staged.tensor());
    return staged.commit();
  }
  Tensor result;
  if (kind == Reduce::Max || kind == Reduce::Min) {
    if (x.numel() == out.numel()) return copy(x, out);
    if (x.dtype() == DType::Bool && out.dtype() == DType::Bool && out.numel() == 1) {
      const std::span<const uint8_t> truths(x.data<uint8_t>(), x.numel());
      *out.data<bool>() =
          kind == Reduce::Max ? has_a_true(truths) : !std::memchr(truths.data(), 0, truths.size());
      return;
    }
    result = reduce_contiguous(kind == Reduce::Max ? Reduction::Max : Reduction::Min, x, dims);
  } else {
    result =
        is_floating(x.dtype()) ? careful_total(kind, x, dims) : reduce_contiguous(Reduction::Sum, x, dims);
  }
  copy(result, out);
}

void total_of_map(Fn fn, DType dtype, const Operands& inputs, bool is_mean, const Tensor& out) {
  constexpr int64_t kTerms = 8192;
  const int64_t count = inputs[0].numel();
  const Dims order =
      inputs[0].is_contiguous() ? Dims() : memory_order(inputs[0].shape(), inputs[0].strides());
  const auto in_order = [&](const Tensor& x) {
    return contiguous(order.empty() ? x : x.permuted(order), x.dtype()).restrided({count}, {1});
  };
  const Tensor first = in_order(inputs[0]);
  const Tensor second = in_order(inputs[1]);
  const double divisor = is_mean ? static_cast<double>(count) : 1;
  const Tensor shares = Tensor::empty({ceil_div(count, kTerms)}, DType::Float64);
  parallel_ranges(count, kTerms, [&](int64_t begin, int64_t end) {
    const Tensor blocks[] = {first.narrowed(0, begin, end - begin), second.narrowed(0, begin, end - begin)};
    Operands operands{&blocks[0], &blocks[1]};
    if (inputs.size() > 2) operands.add(inputs[2]);
    const Tensor terms = Tensor::empty({end - begin}, at_least_float32(dtype));
    const Tensor mean = Tensor::empty({}, terms.dtype());
    map(fn, dtype, operands, terms);
    reduce(Reduce::Mean, terms, DimSet("mean", {}, 1), mean);
    shares.data<double>()[begin / kTerms] = read<double>(mean) * (static_cast<double>(end - begin) / divisor);
  });
  double total = divisor == 0 ? std::nan("") : 0;
  for (const double share : std::span(shares.data<double>(), shares.numel())) total += share;
  write(out, total);
}

}  // namespace tg::kernels::cpu
