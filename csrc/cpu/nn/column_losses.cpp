// The cross-entropy of images and sequences, whose classes are not their last dimension. It takes a strip of
// positions at a time, so nothing of the logits' size is kept or turned.
#include <atomic>
#include <cmath>
#include <numeric>

#include "core/allocator.h"
#include "core/thread_pool.h"
#include "cpu/isa.h"
#include "kernels/copy.h"
#include "kernels/host/class_losses.h"

namespace tg::kernels::cpu {
namespace {

using simd::kSoftmaxColumns;

template <class T>
class ClassColumns {
 public:
  // Positions [first, first + count) of all, counted through the batch.
  struct Strip {
    int64_t number, first, count;
    T* values;                        // (classes, count)
    int64_t labels[kSoftmaxColumns];  // 0 where it is ignored
    double weights[kSoftmaxColumns];  // and so is this
  };

  ClassColumns(CrossEntropy settings, const Tensor& logits, const Tensor& targets, const Tensor& weights)
      : settings_(settings),
        classes_(logits.size(1)),
        positions_(targets.numel() / logits.size(0)),
        width_(std::clamp<int64_t>(8192 / classes_ / 32 * 32, 32, kSoftmaxColumns)),
        across_(ceil_div(positions_, width_)),
        logits_(logits.viewed({logits.size(0), classes_, positions_})),
        targets_(contiguous(targets, DType::Int64)),
        weights_(contiguous(weights, DType::Float64)) {
    if (!logits_ || (logits_.stride(1) != 1 && logits_.stride(2) != 1))
      logits_ = copied(logits, logits.dtype()).viewed({logits.size(0), classes_, positions_});
  }

  int64_t strips() const { return logits_.size(0) * across_; }

  // Calls visit(strip) with the labels and the weights, on all threads. Returns the sum of the weights.
  template <class Visit>
  double for_strips(int64_t rows, const Visit& visit) const {
    CachedVector<double> totals(strips());
    std::atomic<bool> has_stray_target{false};
    parallel_ranges(strips(), grain_for(4 * width_ * (rows + 1)), [&](int64_t begin, int64_t end) {
      const Scratch<T> values(std::max<int64_t>(rows, 1) * width_);
      Strip strip;
      strip.values = values.data();
      for (strip.number = begin; strip.number < end; ++strip.number) {
        const int64_t column = strip.number % across_ * width_;
        strip.first = strip.number / across_ * positions_ + column;
        strip.count = std::min(width_, positions_ - column);
        if (!read_labels(strip, totals[strip.number])) has_stray_target = true;
        visit(strip);
      }
    });
    if (has_stray_target) refuse_targets();
    return std::reduce(totals.begin(), totals.end());
  }

  void find_softmax(const Strip& strip, bool is_log) const {
    const T* x = logits_.data<T>() + strip.first / positions_ * logits_.stride(0) +
                 strip.first % positions_ * logits_.stride(2);
    if (logits_.stride(2) == 1) {
      for (int64_t c = 0; c < classes_; ++c)
        std::copy_n(x + c * logits_.stride(1), strip.count, strip.values + c * strip.count);
    } else {
      loops<T>().transpose(x, logits_.stride(2), strip.values, strip.count, strip.count, classes_);
    }
    loops<T>().softmax_columns(strip.values, strip.values, classes_, strip.count, strip.count, is_log);
  }

  // The slope of a strip's target is minus the sum of the other probabilities, which keeps the digits of a
  // confident one.
  void write_slopes(const Strip& strip, const T* seeds, T* all) const {
    const int64_t count = strip.count;
    double others[kSoftmaxColumns];
    for (int64_t i = 0; i < count; ++i) strip.values[strip.labels[i] * count + i] = 0;
    loops<T>().reduce_columns[static_cast<int>(simd::Reduction::Sum)](strip.values, classes_, count, count,
                                                                      others);
    T* dx = all + strip.first / positions_ * classes_ * positions_ + strip.first % positions_;
    for (int64_t c = 0; c < classes_; ++c) {
      const void* factors[] = {strip.values + c * count, seeds};
      loops<T>().map[static_cast<int>(Fn::Mul)](factors, dx + c * positions_, count);
    }
    for (int64_t i = 0; i < count; ++i) {
      dx[strip.labels[i] * positions_ + i] = static_cast<T>(-others[i] * seeds[i]);
      if (strip.weights[i] != 0 || !std::isnan(others[i])) continue;
      for (int64_t c = 0; c < classes_; ++c) dx[c * positions_ + i] = 0;
    }
  }

 private:
  bool read_labels(Strip& strip, double& total) const {
    const int64_t* targets = targets_.data<int64_t>() + strip.first;
    const double* weights = weights_.data_or_null<double>();
    const int64_t ignored = settings_.ignore_index;
    const auto classes = static_cast<uint64_t>(classes_);
    bool are_valid = true;
    double sum = 0;
    for (int64_t i = 0, count = strip.count; i < count; ++i) {
      const int64_t target = targets[i];
      const bool is_counted = target != ignored && static_cast<uint64_t>(target) < classes;
      are_valid &= is_counted || target == ignored;
      strip.labels[i] = is_counted ? target : 0;
      sum += strip.weights[i] = !is_counted ? 0 : weights ? weights[target] : 1;
    }
    total = sum;
    return are_valid;
  }

  void refuse_targets() const {
    for (int64_t i = 0; i < targets_.numel(); ++i) {
      const int64_t target = targets_.data<int64_t>()[i];
      if (target != settings_.ignore_index && (target < 0 || target >= classes_))
        fail<ErrorKind::Index>("cross_entropy: target ", target, " at position ", i, " is outside the ",
                               classes_, " classes");
    }
  }

  CrossEntropy settings_;
  int64_t classes_, positions_, width_, across_;
  Tensor logits_, targets_, weights_;
};

}  // namespace

void cross_entropy_of_columns(CrossEntropy settings, const Tensor& logits, const Tensor& targets,
                              const Tensor& weights, const Tensor& loss) {
  const double shrink = shrink_of_terms(settings, targets.numel());
  with_real_type(logits.dtype(), [&]<class T>(T) {
    const ClassColumns<T> columns(settings, logits, targets, weights);
    CachedVector<double> sums(columns.strips());
    T* each = settings.reduction == LossReduction::None ? loss.data<T>() : nullptr;
    const double total_weight = columns.for_strips(logits.size(1), [&](const auto& strip) {
      columns.find_softmax(strip, true);
      double sum = 0;
      for (int64_t i = 0; i < strip.count; ++i) {
        const double log_p = strip.values[strip.labels[i] * strip.count + i];
        const double term = strip.weights[i] == 0 ? 0 : (0 - log_p) * (strip.weights[i] * shrink);
        if (each) each[strip.first + i] = static_cast<T>(term);
        sum += term;
      }
      sums[strip.number] = sum;
    });
    if (each) return;
    const double total = std::reduce(sums.begin(), sums.end());
    *loss.data<T>() = static_cast<T>(settings.reduction == LossReduction::Sum ? total
                                     : total_weight == 0 ? std::nan("")
                                                         : total / (total_weight * shrink));
  });
}

void cross_entropy_of_columns_backward(CrossEntropy settings, const Tensor& dloss, const Tensor& logits,
                                       const Tensor& targets, const Tensor& weights, const Tensor& dlogits) {
  with_real_type(logits.dtype(), [&]<class T>(T) {
    const ClassColumns<T> columns(settings, logits, targets, weights);
    const double divisor =
        settings.reduction == LossReduction::Mean ? columns.for_strips(0, [](const auto&) {}) : 1;
    if (divisor == 0) return fill_zero(dlogits);
    const Tensor given = contiguous(dloss, dtype_of<T>());
    const T* seed = given.data<T>();
    const int64_t step = settings.reduction == LossReduction::None ? 1 : 0;
    columns.for_strips(logits.size(1), [&](const auto& strip) {
      T seeds[kSoftmaxColumns];
      for (int64_t i = 0; i < strip.count; ++i)
        seeds[i] = strip.weights[i] == 0
                       ? 0
                       : static_cast<T>(seed[(strip.first + i) * step] * (strip.weights[i] / divisor));
      columns.find_softmax(strip, false);
      columns.write_slopes(strip, seeds, dlogits.data<T>());
    });
  });
}

}  // namespace tg::kernels::cpu
