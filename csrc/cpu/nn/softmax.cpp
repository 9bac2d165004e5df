#include "kernels/softmax.h"

#include <cmath>

#include "core/thread_pool.h"
#include "cpu/isa.h"
#include "kernels/copy.h"
#include "kernels/reduce.h"

namespace tg::kernels::cpu {
namespace {

// Rows of a vector or two, or less, are turned, a tile at a time, so that each has a lane.
constexpr int64_t kWidestTurnedRow = 32;
constexpr int64_t kTileRows = 64;

// Of one row, in the units of grain_for.
int64_t row_cost(int64_t width) { return 6 * width + (width <= kWidestTurnedRow ? 24 : 200); }

template <class T>
void softmax_of_rows(const T* x, T* y, int64_t rows, int64_t width, bool is_log) {
  if (width > kWidestTurnedRow) return loops<T>().softmax_rows(x, y, rows, width, is_log);
  alignas(64) T tile[kWidestTurnedRow * kTileRows];
  for (int64_t first = 0; first < rows; first += kTileRows) {
    const int64_t count = std::min(kTileRows, rows - first);
    loops<T>().transpose(x + first * width, width, tile, kTileRows, count, width);
    loops<T>().softmax_columns(tile, tile, width, count, kTileRows, is_log);
    loops<T>().transpose(tile, kTileRows, y + first * width, width, width, count);
  }
}

// Calls visit(row, largest, log(sum(exp(x - largest)))) for the rows from `begin` up to `end`. It leaves
// out those for which is_wanted(row) is false.
template <class T>
void for_log_sums(const T* x, int64_t width, int64_t begin, int64_t end, const auto& is_wanted,
                  const auto& visit) {
  if (width == 0 || width > kWidestTurnedRow) {
    for (int64_t row = begin; row < end; ++row) {
      if (!is_wanted(row)) continue;
      T statistics[2];
      loops<T>().log_sum_exp(x + row * width, width, statistics);
      visit(row, statistics[0], statistics[1]);
    }
    return;
  }
  const auto column_maxima = loops<T>().reduce_columns[static_cast<int>(simd::Reduction::Max)];
  alignas(64) T tile[kWidestTurnedRow * kTileRows];
  double largest[kTileRows];
  double largest_log[kTileRows];
  for (int64_t first = begin; first < end; first += kTileRows) {
    const int64_t count = std::min(kTileRows, end - first);
    loops<T>().transpose(x + first * width, width, tile, kTileRows, count, width);
    column_maxima(tile, width, count, kTileRows, largest);
    loops<T>().softmax_columns(tile, tile, width, count, kTileRows, true);
    column_maxima(tile, width, count, kTileRows, largest_log);
    for (int64_t i = 0; i < count; ++i) {
      if (is_wanted(first + i))
        visit(first + i, static_cast<T>(largest[i]), static_cast<T>(0 - largest_log[i]));
    }
  }
}

// Checks the targets, and counts those that are not ignored.
int64_t count_targets(const Tensor& targets, int64_t classes, int64_t ignore_index) {
  int64_t count = 0;
  for (int64_t row = 0; row < targets.numel(); ++row) {
    const int64_t target = targets.data<int64_t>()[row];
    if (target == ignore_index) continue;
    if (target < 0 || target >= classes) {
      fail<ErrorKind::Index>("cross_entropy: target ", target, " at position ", row, " is outside the ",
                             classes, " classes");
    }
    ++count;
  }
  return count;
}

}  // namespace

void softmax(const Tensor& x, int dim, bool is_log, const Tensor& y) {
  if (y.numel() == 0) return;
  constexpr int64_t kStrip = simd::kSoftmaxColumns;
  const int64_t length = x.size(dim);
  const int64_t inner = count_elements(x.shape().last(-dim - 1));
  const int64_t outer = x.numel() / (length * inner);
  with_real_type(y.dtype(), [&]<class T>(T) {
    const Tensor input = contiguous(x, dtype_of<T>());
    const Staged output(y, dtype_of<T>());
    const T* in = input.data<T>();
    T* out = output.data<T>();
    const int64_t strips = ceil_div(inner, kStrip);
    parallel_ranges(outer * strips, grain_for(row_cost(length * std::min(inner, kStrip))),
                    [&](int64_t begin, int64_t end) {
                      if (inner == 1)
                        return softmax_of_rows(in + begin * length, out + begin * length, end - begin, length,
                                               is_log);
                      for (int64_t task = begin; task < end; ++task) {
                        const int64_t column = task % strips * kStrip;
                        const int64_t start = task / strips * length * inner + column;
                        loops<T>().softmax_columns(in + start, out + start, length,
                                                   std::min(kStrip, inner - column), inner, is_log);
                      }
                    });
    output.commit();
  });
}

void softmax_backward(const Tensor& dy, const Tensor& y, bool is_log, const Tensor& dx) {
  if (dx.numel() == 0) return;
  const int64_t width = y.size(-1);
  with_real_type(dx.dtype(), [&]<class T>(T) {
    const Tensor seeds = contiguous(dy, dtype_of<T>());
    const Tensor values = contiguous(y, dtype_of<T>());
    const Staged output(dx, dtype_of<T>());
    parallel_ranges(y.numel() / width, grain_for(row_cost(width)), [&](int64_t begin, int64_t end) {
      const int64_t start = begin * width;
      loops<T>().softmax_backward(seeds.data<T>() + start, values.data<T>() + start, output.data<T>() + start,
                                  end - begin, width, is_log);
    });
    output.commit();
  });
}

void log_sum_exp(const Tensor& x, const Tensor& out) {
  const int64_t width = x.size(-1);
  with_real_type(out.dtype(), [&]<class T>(T) {
    const Tensor input = contiguous(x, dtype_of<T>());
    const Staged output(out, dtype_of<T>());
    parallel_ranges(out.numel(), grain_for(row_cost(width)), [&](int64_t begin, int64_t end) {
      for_log_sums(
          input.data<T>(), width, begin, end, [](int64_t) { return true; },
          [results = output.data<T>()](int64_t row, T largest, T log_sum) {
            results[row] = std::isinf(largest) ? largest : largest + log_sum;
          });
    });
    output.commit();
  });
}

// loss = logsumexp(x) - x[target]
void cross_entropy(const CrossEntropy& settings, const Tensor& logits, const Tensor& targets,
                   const Tensor& loss, const Tensor& statistics) {
  const int64_t rows = logits.size(0);
  const int64_t classes = logits.size(1);
  const Tensor labels = copied(targets, DType::Int64);
  const int64_t counted = count_targets(labels, classes, settings.ignore_index);
  const Tensor losses = Tensor::empty({rows}, DType::Float64);
  const double divisor = settings.reduction == LossReduction::Mean ? static_cast<double>(counted) : 1;
  with_real_type(logits.dtype(), [&]<class T>(T) {
    const Tensor input = contiguous(logits, dtype_of<T>());
    std::fill_n(statistics.data<T>() + 2 * rows, 2, static_cast<T>(divisor));
    parallel_ranges(rows, grain_for(row_cost(classes)), [&](int64_t begin, int64_t end) {
      const T* x = input.data<T>();
      const int64_t* label = labels.data<int64_t>();
      T* kept = statistics.data<T>();
      double* values = losses.data<double>();
      std::fill(kept + 2 * begin, kept + 2 * end, T{0});
      std::fill(values + begin, values + end, 0 / divisor);
      const auto is_counted = [&](int64_t row) { return label[row] != settings.ignore_index; };
      for_log_sums(x, classes, begin, end, is_counted, [&](int64_t row, T largest, T log_sum) {
        const T score = x[row * classes + label[row]];
        kept[2 * row] = largest;
        kept[2 * row + 1] = log_sum;
        values[row] = ((score == largest ? 0 : static_cast<double>(largest) - score) + log_sum) / divisor;
      });
    });
  });
  if (settings.reduction == LossReduction::None) return copy(losses, loss);
  reduce(divisor == 0 ? Reduce::Mean : Reduce::Sum, losses, DimSet("cross_entropy", {}, 1), loss);
}

// dx = (softmax(x) - onehot(target)) dloss
void cross_entropy_backward(const CrossEntropy& settings, const Tensor& dloss, const Tensor& logits,
                            const Tensor& targets, const Tensor& statistics, const Tensor& dlogits) {
  const int64_t classes = logits.size(1);
  const Tensor labels = copied(targets, DType::Int64);
  const int64_t counted = count_targets(labels, classes, settings.ignore_index);
  const double divisor = settings.reduction == LossReduction::Mean ? static_cast<double>(counted) : 1;
  with_real_type(logits.dtype(), [&]<class T>(T) {
    const Tensor input = contiguous(logits, dtype_of<T>());
    const Tensor seeds = contiguous(dloss, dtype_of<T>());
    const Staged output(dlogits, dtype_of<T>());
    parallel_ranges(logits.size(0), grain_for(row_cost(classes)), [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        const int64_t label = labels.data<int64_t>()[row];
        const T* x = input.data<T>() + row * classes;
        const T* kept = statistics.data<T>() + 2 * row;
        T* dx = output.data<T>() + row * classes;
        if (label == settings.ignore_index) {
          std::fill_n(dx, classes, T{0});
          continue;
        }
        const auto seed =
            static_cast<T>(seeds.data<T>()[settings.reduction == LossReduction::None ? row : 0] / divisor);
        loops<T>().scaled_softmax(x, kept, seed, dx, classes);
        // A confident row's probability rounds to 1, and subtracting 1 would leave no digits.
        dx[label] = x[label] == kept[0] ? std::expm1(-kept[1]) * seed : dx[label] - seed;
      }
    });
    output.commit();
  });
}

}  // namespace tg::kernels::cpu
