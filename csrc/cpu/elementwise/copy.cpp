#include "kernels/copy.h"

#include "core/thread_pool.h"
#include "cpu/cursor.h"
#include "cpu/elementwise/transposition.h"
#include "cpu/even_split.h"
#include "cpu/isa.h"
#include "kernels/convert.h"

namespace tg::kernels::cpu {
namespace {

int64_t grain_of(const Tensor& to) { return even_grain(to.numel(), grain_for(1), 64); }

void copy_in_order(const Tensor& from, const Tensor& to) {
  const DType dtype = to.dtype();
  parallel_ranges(to.numel(), grain_of(to), [&](int64_t begin, int64_t end) {
    Cursor source(from, begin);
    if (to.is_contiguous()) return source.read(to.bytes() + begin * item_size(dtype), dtype, end - begin);
    Cursor target(to, begin);
    if (source.is_direct(end - begin, from.dtype()))
      return target.write(source.at(), from.dtype(), end - begin);
    alignas(64) std::byte block[kBlockBytes];
    for (int64_t count = 0; begin < end; begin += count) {
      count = std::min(end - begin, target.run());
      if (target.has_long_runs() && target.is_direct(count, dtype)) {
        source.read(target.at(), dtype, count);
        target.advance(count);
      } else {
        count = std::min(end - begin, kBlockBytes / item_size(dtype));
        source.read(block, dtype, count);
        target.write(block, dtype, count);
      }
    }
  });
}

template <class T, int Count>
void interleave(const Operands& sources, const Tensor& first_target) {
  Tensor pieces[Count];
  for (int k = 0; k < Count; ++k) pieces[k] = contiguous(sources[k], first_target.dtype());
  parallel_ranges(first_target.numel(), even_grain(first_target.numel(), grain_for(Count)),
                  [&](int64_t begin, int64_t end) {
                    const T* from[Count];
                    for (int k = 0; k < Count; ++k) from[k] = pieces[k].template data<T>();
                    T* __restrict to = first_target.data<T>();
                    for (int64_t i = begin; i < end; ++i) {
#pragma GCC unroll 4
                      for (int k = 0; k < Count; ++k) to[i * Count + k] = from[k][i];
                    }
                  });
}

// For a few targets that take turns in memory, element by element, as when stacking along the last dimension.
bool try_interleaving(const Operands& sources, const Operands& targets) {
  const int count = targets.size();
  const Tensor& first = targets[0];
  const int64_t size = item_size(first.dtype());
  if (count < 2 || count > 4 || first.numel() < kLongRun || is_complex(first.dtype()) || size < 4)
    return false;
  const Tensor flat = first.viewed({first.numel()});
  if (!flat || flat.stride(0) != count) return false;
  for (int k = 1; k < count; ++k) {
    if (!targets[k].is_same_view(first.restrided(first.shape(), first.strides(), k))) return false;
  }
  const auto by_count = [&]<class T>(T) {
    (count == 2 ? interleave<T, 2> : count == 3 ? interleave<T, 3> : interleave<T, 4>)(sources, flat);
  };
  size == 4 ? by_count(uint32_t{}) : by_count(uint64_t{});
  return true;
}

void copy_pieces(const Operands& sources, const Operands& targets) {
  if (targets.size() > 0 && try_interleaving(sources, targets)) return;
  for (int i = 0; i < sources.size(); ++i) copy(sources[i], targets[i]);
}

template <class T>
void fill_range(T start, T step, const Tensor& vector) {
  using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  constexpr int64_t kRun = 4096;
  const DType dtype = vector.dtype();
  parallel_ranges(vector.numel(), grain_for(1), [&](int64_t begin, int64_t end) {
    Wrapping values[kRun];
    for (int64_t first = begin; first < end; first += kRun) {
      const int64_t count = std::min(kRun, end - first);
      for (int64_t i = 0; i < count; ++i)
        values[i] =
            static_cast<Wrapping>(start) + static_cast<Wrapping>(first + i) * static_cast<Wrapping>(step);
      convert(values, dtype_of<T>(), vector.bytes() + first * item_size(dtype), dtype, count);
    }
  });
}

}  // namespace

void copy(const Tensor& from, const Tensor& to) {
  if (to.numel() == 0) return;
  if (from.numel() == to.numel() && from.is_contiguous() && to.is_contiguous()) {
    return parallel_ranges(to.numel(), grain_of(to), [&](int64_t begin, int64_t end) {
      convert(from.bytes() + begin * item_size(from.dtype()), from.dtype(),
              to.bytes() + begin * item_size(to.dtype()), to.dtype(), end - begin);
    });
  }
  if (from.numel() == 1 && from.dtype() != to.dtype()) return copy(copied(from, to.dtype()), to);
  if (to.numel() <= kFew && from.dtype() == to.dtype()) return move_few(from, to, to.bytes());
  Tensor source = from.expanded(to.shape());
  Tensor target = to;
  if (!to.is_contiguous()) {
    const Dims order = memory_order(to.shape(), to.strides());
    source = source.permuted(order);
    target = target.permuted(order);
  }
  if (from.dtype() == to.dtype()) {
    if (const auto transposition = Transposition::between(source, target)) return transposition->run();
  }
  copy_in_order(source, target);
}

void fill_zero(const Tensor& tensor) {
  if (!tensor.is_contiguous()) return copy(Tensor::number(false), tensor);
  const int64_t size = item_size(tensor.dtype());
  parallel_ranges(tensor.numel(), grain_of(tensor), [&](int64_t begin, int64_t end) {
    std::memset(tensor.bytes() + begin * size, 0, (end - begin) * size);
  });
}

void fill_integer_range(int64_t start, int64_t step, const Tensor& vector) {
  fill_range(start, step, vector);
}
void fill_real_range(double start, double step, const Tensor& vector) { fill_range(start, step, vector); }

// Pieces that interleave in the result go a band of it at a time, so that no cache line is written by two
// threads.
void copy_each(const Operands& sources, const Operands& targets) {
  constexpr int kMostPieces = 16;
  constexpr int64_t kTransposedRows = 64;
  int64_t total = 0;
  int largest = 0;
  for (int i = 0; i < targets.size(); ++i) {
    total += targets[i].numel();
    largest = targets[i].numel() > targets[largest].numel() ? i : largest;
  }
  int64_t band = 0;
  int outer = 0;
  if (total > grain_for(4) && targets.size() <= kMostPieces) {
    const Tensor& piece = targets[largest];
    const auto reach = [&](int d) { return piece.size(d) > 1 ? piece.stride(d) : 0; };
    for (int d = 1; d < piece.rank(); ++d) outer = reach(d) > reach(outer) ? d : outer;
    band = grain_for(1) * piece.size(outer) / total;
    for (int i = 0; band > 0 && i < targets.size(); ++i) {
      if (sources[i].stride(outer) == 1) band = std::max(band, kTransposedRows);
      if (targets[i].size(outer) != piece.size(outer)) band = 0;
    }
  }
  if (band == 0) return copy_pieces(sources, targets);
  const int64_t rows = targets[0].size(outer);
  parallel_ranges(rows, ceil_div(rows, 2 * ceil_div(rows, 2 * band)), [&](int64_t begin, int64_t end) {
    SmallVector<Tensor, 8> parts;
    for (int i = 0; i < sources.size(); ++i) {
      parts.push_back(sources[i].narrowed(outer, begin, end - begin));
      parts.push_back(targets[i].narrowed(outer, begin, end - begin));
    }
    Operands from;
    Operands to;
    for (int i = 0; i < parts.size(); ++i) (i % 2 == 0 ? from : to).add(parts[i]);
    copy_pieces(from, to);
  });
}

}  // namespace tg::kernels::cpu
