#include "kernels/matmul.h"

#include "core/thread_pool.h"
#include "cpu/cursor.h"
#include "cpu/isa.h"
#include "cpu/products/blas.h"
#include "cpu/products/epilogue.h"
#include "cpu/products/panels.h"
#include "cpu/products/rounded_product.h"
#include "cpu/products/row_products.h"
#include "cpu/products/shares.h"
#include "cpu/products/strip_product.h"
#include "cpu/products/through_reals.h"
#include "kernels/copy.h"
#include "kernels/host/kept_weights.h"
#include "kernels/map.h"
#include "kernels/reduce.h"

namespace tg::kernels::cpu {
namespace {

using simd::Product;

// Below this many multiplications, handing work to another thread costs more than it saves.
constexpr int64_t kWorthAThread = 1 << 18;

// Both give the same bits at any thread count: the choice depends on the shapes alone, as do the blocks
// that BLAS gets, and our tiles sum each element in one order however they are split.
template <class T>
bool prefers_blas(int64_t m, int64_t n, int64_t k) {
  if (std::is_integral_v<T>) return false;
  if (std::is_same_v<T, Complex>) return true;
  if (std::max({m, n, k}) > INT32_MAX) return false;
  if (m == 1 || n == 1) return k > 1 && m * n * k >= 2048;
  // Up to these sizes the tiles measure clearly faster, since they pack less. Without wide vectors they do
  // not.
  return std::min({m, n, k}) >= (simd_table().vector_bytes > 16 ? 1024 : 32);
}

// The product is a copy, which no store can change.
void multiply_integers(const Product<int64_t> p) {  // NOLINT(performance-unnecessary-value-param)
  for (int64_t i = 0; i < p.m; ++i) {
    auto* c = reinterpret_cast<uint64_t*>(p.c + i * p.c_stride);
    for (int64_t j = 0; j < p.n; ++j) c[j] = p.bias ? p.bias[j] : 0;
    const auto term = [&p, i](int64_t inner, int64_t j) {
      const uint64_t a = p.a.data[i * p.a.row_stride + inner * p.a.column_stride];
      return a * p.b.data[inner * p.b.row_stride + j * p.b.column_stride];
    };
    // The inner loop goes the way that b lies.
    if (p.n == 1 || p.b.row_stride == 1) {
      for (int64_t j = 0; j < p.n; ++j) {
        uint64_t total = 0;
        for (int64_t inner = 0; inner < p.k; ++inner) total += term(inner, j);
        c[j] += total;
      }
      continue;
    }
    for (int64_t inner = 0; inner < p.k; ++inner) {
      for (int64_t j = 0; j < p.n; ++j) c[j] += term(inner, j);
    }
  }
}

template <class T>
void multiply_block(const Product<T>& product, bool uses_blas) {
  if constexpr (std::is_integral_v<T>) {
    multiply_integers(product);
  } else if constexpr (std::is_same_v<T, Complex>) {
    blas_multiply(product);
  } else {
    uses_blas ? blas_multiply(product) : loops<T>().multiply(product);
  }
}

// Cuts a length into near-equal parts, at multiples of a unit.
class Cuts {
 public:
  Cuts(int64_t length, int64_t parts, int64_t unit)
      : length_(length), unit_(unit), units_(ceil_div(length, unit)), parts_(std::min(parts, units_)) {}

  int64_t parts() const { return parts_; }
  int64_t start(int64_t part) const {
    if (part == 0 || part == parts_) return part == 0 ? 0 : length_;
    return static_cast<int64_t>(static_cast<__int128_t>(part) * units_ / parts_) * unit_;
  }

 private:
  int64_t length_, unit_, units_, parts_;
};

struct Partition {
  Cuts rows, columns;
};

Partition blas_partition(int64_t m, int64_t n, int64_t k) {
  const int64_t side = m == 1 || n == 1 ? std::max<int64_t>(kWorthAThread / 2 / k, 64) : 512;
  return {{m, ceil_div(m, side), 16}, {n, ceil_div(n, side), 16}};
}

// Rows are split first: the ops before and after split their rows among the threads in the same way.
template <class T>
Partition tile_partition(int64_t m, int64_t n, int64_t k, int64_t batches) {
  constexpr int64_t kRowUnit = 24;
  constexpr int64_t kMostRows = 384;
  constexpr int64_t kLeastColumns = 64;
  constexpr int64_t kMostColumns = 256;
  const int64_t threads =
      std::min<int64_t>(ceil_div(thread_count(), batches), ceil_div(m * n, ceil_div(kWorthAThread, k)));
  // Three strips of columns would leave one of two threads idle for half of the time.
  const int64_t strips = ceil_div(n, kLeastColumns);
  const bool are_uneven = strips < 2 * threads && strips % threads != 0 && m >= threads * kRowUnit;
  const bool splits_rows = m >= threads * 4 * kRowUnit || n < threads * kLeastColumns || are_uneven;
  int64_t down = ceil_div(m, kMostRows);
  int64_t across = ceil_div(n, kMostColumns);
  int64_t& shared = splits_rows ? down : across;
  shared = ceil_div(shared, threads) * threads;
  // Panels are whole cache lines, so that no two threads write to one.
  const int64_t panel = std::max<int64_t>(simd_table().tile_vectors * simd_table().vector_bytes, 64);
  return {{m, down, m > kMostRows / 4 ? kRowUnit : 2}, {n, across, panel / static_cast<int64_t>(sizeof(T))}};
}

// Each block rounds its part of both operands, so blocks are as few and as square as the threads allow.
Partition rounded_partition(int64_t m, int64_t n, int64_t k, int64_t batches) {
  constexpr int64_t kMostRows = 768;
  constexpr int64_t kMostColumns = 512;
  const int64_t threads =
      std::min<int64_t>(ceil_div(thread_count(), batches), ceil_div(m * n, ceil_div(2 * kWorthAThread, k)));
  int64_t down = ceil_div(m, kMostRows);
  int64_t across = ceil_div(n, kMostColumns);
  while (down * across < 4 * threads && down * across % threads != 0)
    ++(n / across > std::max<int64_t>(m / down, 96) ? across : down);
  return {{m, down, 8}, {n, across, 64}};
}

StoredMatrix matrix_at(const Tensor& matrices, const Tensor& corners, int64_t batch) {
  return {corners ? Cursor(corners, batch).at() : matrices.bytes(), matrices.dtype(), matrices.stride(-2),
          matrices.stride(-1)};
}

template <class T>
simd::Matrix<const T> typed(StoredMatrix matrix) {
  return {reinterpret_cast<const T*>(matrix.data), matrix.row_stride, matrix.column_stride};
}

enum class Method : uint8_t { Tiles, Blas, Strips, Rounded };

// The columns of a wide transposed a fall into few sets of the cache, and each panel of b reads them again.
// The bounds are measured for AVX2. AVX-512 has panels four times as wide, and loses up to 12% by gathering.
bool is_worth_gathering(const Tensor& a, const Tensor& b) {
  return simd_table().vector_bytes == 32 && a.stride(-2) == 1 && a.stride(-1) >= 256 && a.size(-2) >= 96 &&
         b.size(-1) >= 64;
}

template <class T>
Method method_for(const Tensor& a, const Tensor& b) {
  if (std::is_same_v<T, float> && rounded_loops(a.dtype(), b.dtype()) &&
      gains_from_rounding(a.size(-2), b.size(-1), a.size(-1)))
    return Method::Rounded;
  const bool has_halves = std::is_same_v<T, float> && (is_half(a.dtype()) || is_half(b.dtype()));
  const bool has_wide_tiles = simd_table().vector_bytes > 16 && std::min(a.size(-2), b.size(-1)) > 1;
  if (prefers_blas<T>(a.size(-2), b.size(-1), a.size(-1)) && !(has_halves && has_wide_tiles))
    return Method::Blas;
  const bool gathers = std::is_same_v<T, float> && is_worth_gathering(a, b);
  return has_halves || gathers ? Method::Strips : Method::Tiles;
}

// The operand, or a copy that the method can read.
template <class T>
Tensor readable(const Tensor& x, Method method) {
  const bool has_lines = x.stride(-1) == 1 || x.stride(-2) == 1;
  if (method == Method::Rounded) return has_lines ? x : copied(x, x.dtype());
  const bool is_readable =
      x.dtype() == dtype_of<T>()
          ? method != Method::Blas || is_blas_layout(x.size(-2), x.size(-1), x.stride(-2), x.stride(-1))
          : method == Method::Strips && has_lines;
  return is_readable ? x : copied(x, dtype_of<T>());
}

// The panels of a b that a replay keeps, or null. Otherwise each block packs its own, while it is in cache.
std::shared_ptr<const Panels<float>> kept_panels(const Tensor& b) {
  if (b.dtype() != DType::Float32 || b.rank() != 2 || !is_kept(b)) return nullptr;
  return packed_form<Panels<float>>(b, 0, [&] {
    auto panels = std::make_shared<Panels<float>>(1, b.size(0), b.size(1));
    panels->pack_all(
        1, [&](int64_t) { return simd::Matrix<const float>{b.data<float>(), b.stride(0), b.stride(1)}; });
    return panels;
  });
}

// The product's b is the columns of the panels from `first` on. The bits are those of the tiles on b itself.
void multiply_by_panels(const Product<float>& p, const Panels<float>& panels, int64_t first) {
  // These rows of a stay in the second cache while the panels pass.
  const int64_t height = std::max<int64_t>((96 << 10) / p.k / 24, 2) * 24;
  for (int64_t row = 0; row < p.m; row += height) {
    for (int64_t j = 0; j < p.n; j += panels.step()) {
      loops<float>().multiply({.m = std::min(height, p.m - row),
                               .n = std::min(panels.step(), p.n - j),
                               .k = p.k,
                               .a = {p.a.data + row * p.a.row_stride, p.a.row_stride, p.a.column_stride},
                               .b = {panels.at(0, 0, first + j), panels.width(first + j), 1},
                               .c = p.c + row * p.c_stride + j,
                               .c_stride = p.c_stride,
                               .accumulate = false,
                               .bias = p.bias ? p.bias + j : nullptr,
                               .is_b_packed = true});
    }
  }
}

template <class T>
void multiply_batches(const Tensor& left, const Tensor& right, const T* bias, const Epilogue* epilogue,
                      const Tensor& out) {
  const int64_t m = left.size(-2);
  const int64_t k = left.size(-1);
  const int64_t n = right.size(-1);
  const Method method = method_for<T>(left, right);
  const bool uses_blas = method == Method::Blas;
  if (uses_blas && std::max(n, k) > INT32_MAX) fail("matmul: complex matrices have at most 2^31 - 1 columns");
  const Tensor a = readable<T>(left, method);
  const Tensor b = readable<T>(right, method);
  const simd::RoundedLoops* rounded =
      method == Method::Rounded ? rounded_loops(a.dtype(), b.dtype()) : nullptr;
  const Staged staged(out, rounded || method == Method::Strips ? out.dtype() : dtype_of<T>());
  const StoredMatrix results{staged.tensor().bytes(), staged.tensor().dtype(), n, 1};
  const int64_t batches = out.numel() / (m * n);
  const int64_t work = k + work_of(epilogue);  // of each result
  const Partition cuts = uses_blas ? blas_partition(m, n, k)
                         : rounded ? rounded_partition(m, n, k, batches)
                                   : tile_partition<T>(m, n, work, batches);
  const auto panels = method == Method::Tiles ? kept_panels(b) : nullptr;
  const int64_t down = cuts.rows.parts();
  const int64_t across = cuts.columns.parts();
  const Epilogue* of_parts = finishes_each_part(batches * down, across) ? epilogue : nullptr;
  const Tensor a_corners = batches > 1 ? corners_of(a).expanded(out.shape().without_last(2)) : Tensor();
  const Tensor b_corners = batches > 1 ? corners_of(b).expanded(out.shape().without_last(2)) : Tensor();
  const int64_t grain =
      ceil_div(kWorthAThread, (m * n / (down * across) + 256) * work * (down * across > 1 ? 2 : 1));
  parallel_ranges(batches * down * across, grain, [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t batch = task / (down * across);
      const int64_t row = cuts.rows.start(task / across % down);
      const int64_t column = cuts.columns.start(task % across);
      const int64_t rows = cuts.rows.start(task / across % down + 1) - row;
      const int64_t columns = cuts.columns.start(task % across + 1) - column;
      const StoredMatrix a_part = matrix_at(a, a_corners, batch).starting_at(row, 0);
      const StoredMatrix b_part = matrix_at(b, b_corners, batch).starting_at(0, column);
      const StoredMatrix c = results.starting_at(batch * m + row, column);
      const T* shift = bias ? bias + column : nullptr;
      if (rounded) {
        multiply_in_strips(rows, columns, k, a_part, b_part, reinterpret_cast<const float*>(shift), c,
                           *rounded);
      } else if (method == Method::Strips) {
        multiply_in_strips(rows, columns, k, a_part, b_part, reinterpret_cast<const float*>(shift), c);
      } else if (panels) {
        multiply_by_panels({rows,
                            columns,
                            k,
                            typed<float>(a_part),
                            {},
                            reinterpret_cast<float*>(c.data),
                            n,
                            false,
                            reinterpret_cast<const float*>(shift)},
                           *panels, column);
      } else {
        multiply_block<T>({rows, columns, k, typed<T>(a_part), typed<T>(b_part), reinterpret_cast<T*>(c.data),
                           n, false, shift},
                          uses_blas);
      }
      if (of_parts) finish_block(*of_parts, {batch * m + row, rows, column, columns}, out);
    }
  });
  staged.commit();
  if (!of_parts) finish_all(epilogue, out);
}

// Returns false, having done nothing, unless these are many and tiny, or are long dot products.
template <class T>
bool multiply_tiny(const Tensor& left, const Tensor& right, const Tensor& bias, const Tensor& out) {
  const int64_t m = left.size(-2);
  const int64_t k = left.size(-1);
  const int64_t n = right.size(-1);
  const int64_t batches = out.numel() / (m * n);
  constexpr int64_t kMostElements = simd::kTinySide * simd::kTinySide;
  const bool are_long_dots = m * n == 1 && k > kMostElements && left.stride(-1) == 1 &&
                             right.stride(-2) == 1 && left.dtype() == dtype_of<T>() &&
                             right.dtype() == dtype_of<T>();
  if (!are_long_dots && (batches < 8 || m > 2 * simd::kTinySide || k * n > kMostElements)) return false;
  // (batches, rows, columns). Where one stride cannot step through the batch it is a copy, if that is small.
  const auto in_line = [&](const Tensor& x) {
    const Tensor all = x.expanded(out.shape().without_last(2) + x.shape().last(2));
    const Shape shape = Shape{batches} + x.shape().last(2);
    const Tensor view = x.dtype() == dtype_of<T>() ? all.viewed(shape) : Tensor();
    return view || k > simd::kTinySide ? view : copied(all, dtype_of<T>()).viewed(shape);
  };
  const Tensor a = in_line(left);
  const Tensor b = in_line(right);
  if (!a || !b) return false;
  const Tensor shift = contiguous(bias, dtype_of<T>());
  const Staged c(out, dtype_of<T>());
  parallel_ranges(batches, grain_for(m * k * ceil_div(n, 16) + 16), [&](int64_t begin, int64_t end) {
    const auto matrix_of = [&](const Tensor& x) {
      return simd::Matrix<const T>{x.data<T>() + begin * x.stride(0), x.stride(1), x.stride(2)};
    };
    loops<T>().multiply_tiny(
        {m, n, k, matrix_of(a), matrix_of(b), c.data<T>() + begin * m * n, n, false, shift.data_or_null<T>()},
        end - begin, a.stride(0), b.stride(0));
  });
  c.commit();
  return true;
}

// A weight's gradient is a small sum over many rows. Cut along those, each thread reads the rows that it
// wrote itself, and only the small results cross between cores. The pieces depend on the shapes alone.
int64_t pieces_of_sum(int64_t m, int64_t n, int64_t k) {
  constexpr int64_t kLeastDepth = 256;
  constexpr int64_t kMostPieces = 16;
  if (std::min(m, n) == 1 || m * n < ceil_div(2 * kWorthAThread, k)) return 1;
  // The partial results stay below half the size of the operands.
  const int64_t most = std::min({kMostPieces, k / kLeastDepth, k / (2 * ceil_div(m * n, m + n))});
  int64_t pieces = 1;
  while (2 * pieces <= most && k % (2 * pieces) == 0) pieces *= 2;
  return pieces;
}

template <class T>
void multiply_in_pieces(const Tensor& a, const Tensor& b, int64_t pieces, const Tensor& out) {
  const int64_t depth = a.size(1) / pieces;
  const Tensor partial = Tensor::empty(Shape{pieces} + out.shape(), dtype_of<T>());
  multiply_batches<T>(a.restrided({pieces, a.size(0), depth}, Strides{depth * a.stride(1)} + a.strides()),
                      b.restrided({pieces, depth, b.size(1)}, Strides{depth * b.stride(0)} + b.strides()),
                      nullptr, nullptr, partial);
  const Staged total(out, dtype_of<T>());
  parallel_ranges(out.numel(), grain_for(2 * pieces),
                  [&](int64_t begin, int64_t end) { add_shares(partial, begin, end, total.data<T>()); });
  total.commit();
}

// Whether it is a long vector times a number, as the gradients of a dot product are.
bool is_scaling(const Tensor& a, const Tensor& b, const Tensor& out) {
  return a.size(-1) == 1 && std::min(a.size(-2), b.size(-1)) == 1 &&
         a.size(-2) * b.size(-1) > 2 * simd::kTinySide && is_floating(out.dtype());
}

// The loops add their terms, or short runs of them, one after another, which drifts over a long sum. This is
// the depth of the pieces that such a sum is cut into, or 0. Their results stay small beside the operands.
int64_t depth_of_long_sum(const Tensor& a, const Tensor& b, const Tensor& out) {
  constexpr int64_t kLeastDepth = 2048;
  const int64_t k = a.size(-1);
  if (k <= 4 * kLeastDepth || !is_floating(out.dtype())) return 0;
  const int64_t side = std::min(a.size(-2), b.size(-1));
  const int64_t depth = std::max(kLeastDepth, 8 * side);
  const bool has_short_runs = side > 1 || is_row_product(a, b, out);
  return k > (has_short_runs ? 16 * kLeastDepth : 0) && k >= 2 * depth ? depth : 0;
}

void multiply_long(const Tensor& a, const Tensor& b, const Tensor& bias, int64_t depth, const Tensor& out) {
  const int64_t k = a.size(-1);
  const int64_t pieces = k / depth;
  // The last one has the rest of the terms, and the bias.
  const Tensor partial = Tensor::empty(Shape{pieces + 1} + out.shape(), at_least_float32(out.dtype()));
  const auto in_pieces = [&](const Tensor& x, int dim) {
    const int missing = out.rank() - x.rank();
    return x.restrided(Shape{pieces} + Shape(missing, 1) + x.narrowed(dim, 0, depth).shape(),
                       Strides{depth * x.stride(dim)} + Strides(missing, 0) + x.strides());
  };
  cpu::matmul(in_pieces(a, a.rank() - 1), in_pieces(b, b.rank() - 2), {}, partial.narrowed(0, 0, pieces));
  cpu::matmul(a.narrowed(a.rank() - 1, pieces * depth, k % depth),
              b.narrowed(b.rank() - 2, pieces * depth, k % depth), bias, partial.selected(0, pieces));
  const Staged total(out, out.dtype());
  reduce(Reduce::Sum, partial, DimSet("matmul", {0}, partial.rank()), total.tensor());
  total.commit();
}

}  // namespace

void matmul_with_epilogue(const Tensor& a, const Tensor& b, const Tensor& bias, const Epilogue* epilogue,
                          const Tensor& out) {
  if (out.numel() == 0) return;
  const int64_t k = a.size(-1);
  if (k == 0) {
    bias ? copy(bias, out) : fill_zero(out);
    return finish_all(epilogue, out);
  }
  if (try_through_reals(a, b, bias, out)) return finish_all(epilogue, out);
  if (is_scaling(a, b, out) && !bias) {
    cpu::map(Fn::Mul, out.dtype(), {&a, &b}, out);
    return finish_all(epilogue, out);
  }
  if (const int64_t depth = depth_of_long_sum(a, b, out)) {
    multiply_long(a, b, bias, depth, out);
    return finish_all(epilogue, out);
  }
  if (is_row_product(a, b, out)) {
    row_product(a, b, bias, out);
    return finish_all(epilogue, out);
  }
  if (is_rounded_row_product(a, b, out)) return rounded_row_product(a, b, bias, epilogue, out);
  if (out.rank() == 2 && is_floating(out.dtype()) && a.stride(0) == 1 && !bias) {
    if (const int64_t pieces = pieces_of_sum(out.size(0), out.size(1), k); pieces > 1) {
      with_real_type(out.dtype(), [&]<class T>(T) { multiply_in_pieces<T>(a, b, pieces, out); });
      return finish_all(epilogue, out);
    }
  }
  // A batch times one matrix is one tall product.
  const Tensor tall = a.rank() > 2 && b.numel() == k * b.size(-1) ? a.viewed({a.numel() / k, k}) : Tensor();
  with_compute_type(out.dtype(), [&]<class T>(T) {
    if constexpr (std::is_floating_point_v<T>) {
      if (!tall && multiply_tiny<T>(a, b, bias, out)) return finish_all(epilogue, out);
    }
    multiply_batches<T>(tall ? tall : a, b, contiguous(bias, dtype_of<T>()).template data_or_null<T>(),
                        epilogue, out);
  });
}

void matmul(const Tensor& a, const Tensor& b, const Tensor& bias, const Tensor& out) {
  matmul_with_epilogue(a, b, bias, nullptr, out);
}

}  // namespace tg::kernels::cpu
