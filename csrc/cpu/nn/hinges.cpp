// Each listed class sets a bar, 1 below its score, and each other class pays for the bars that it is above.
// With the bars in order, a search finds those, so no loop goes over the pairs.
#include <cmath>

#include "core/allocator.h"
#include "core/thread_pool.h"
#include "cpu/isa.h"
#include "kernels/checks.h"
#include "kernels/copy.h"
#include "kernels/host/class_losses.h"

namespace tg::kernels::cpu {
namespace {

template <class T>
class HingeRow {
 public:
  explicit HingeRow(int64_t classes)
      : classes_(classes), bars_(classes), sums_(classes + 1), passed_(classes) {}

  void read(const T* x, const int64_t* targets) {
    x_ = x;
    count_ = 0;
    std::fill_n(passed_.data(), classes_, 0);
    for (int64_t i = 0; i < classes_; ++i) {
      const int64_t label = targets[i];
      if (label < 0 || label >= classes_) break;
      passed_[label] = kListed;
      // Nothing is above a NaN.
      bars_[count_++] = {std::isnan(x[label]) ? INFINITY : static_cast<double>(x[label]) - 1, label};
    }
    std::sort(bars_.data(), bars_.data() + count_,
              [](const Bar& a, const Bar& b) { return a.height < b.height; });
    for (int64_t c = 0; c < classes_; ++c) {
      int64_t below = 0;
      for (int64_t left = count_; left > 0; left /= 2)
        below += (left - left / 2) & -static_cast<int64_t>(bars_[below + left / 2].height < x[c]);
      passed_[c] |= below;
    }
  }

  // sums_[k] is what a score at the k-th bar pays. No term is negative, so nothing cancels.
  double loss() const {
    sums_[0] = 0;
    for (int64_t k = 1; k < count_; ++k) {
      const double rise = bars_[k].height == bars_[k - 1].height ? 0 : bars_[k].height - bars_[k - 1].height;
      sums_[k] = sums_[k - 1] + static_cast<double>(k) * rise;
    }
    double total = 0;
    bool has_nan = false;
    for (int64_t c = 0; c < classes_; ++c) {
      has_nan |= std::isnan(x_[c]);
      if (const int64_t k = passed_[c]; k > 0)
        total += sums_[k - 1] + static_cast<double>(k) * (x_[c] - bars_[k - 1].height);
    }
    return has_nan ? NAN : total / static_cast<double>(classes_);
  }

  void gradient(double seed, T* dx) const {
    const double share = seed / static_cast<double>(classes_);
    std::fill_n(sums_.data(), count_ + 1, 0);
    for (int64_t c = 0; c < classes_; ++c) {
      const int64_t k = std::max<int64_t>(passed_[c], 0);
      dx[c] = k > 0 ? static_cast<T>(share * static_cast<double>(k)) : 0;
      ++sums_[k];
    }
    double above = 0;
    for (int64_t k = count_; k > 0; --k) {
      above += sums_[k];
      if (above > 0) dx[bars_[k - 1].label] -= static_cast<T>(share * above);
    }
  }

 private:
  static constexpr int64_t kListed = -1;
  struct Bar {
    double height;
    int64_t label;
  };

  int64_t classes_, count_ = 0;
  const T* x_ = nullptr;
  Scratch<Bar> bars_;
  Scratch<double> sums_;
  Scratch<int64_t> passed_;  // how many bars each class is above
};

// Calls visit(row's number, row).
template <class T, class Visit>
void for_hinge_rows(const Tensor& x, const Tensor& targets, const Visit& visit) {
  const int64_t classes = x.size(1);
  const Tensor scores = contiguous(x, x.dtype());
  const Tensor labels = contiguous(targets, DType::Int64);
  if (labels.numel() > 0 && !simd_table().are_within(labels.data<int64_t>(), labels.numel(), -1, classes + 1))
    check_range(
        {"multilabel_margin_loss: the targets", -1, static_cast<double>(classes - 1), ErrorKind::Runtime},
        labels);
  parallel_ranges(x.size(0), grain_for(8 * classes), [&](int64_t begin, int64_t end) {
    HingeRow<T> row(classes);
    for (int64_t r = begin; r < end; ++r) {
      row.read(scores.data<T>() + r * classes, labels.data<int64_t>() + r * classes);
      visit(r, row);
    }
  });
}

}  // namespace

void listed_hinges(const Tensor& x, const Tensor& targets, const Tensor& losses) {
  with_real_type(x.dtype(), [&]<class T>(T) {
    for_hinge_rows<T>(x, targets,
                      [&](int64_t r, const HingeRow<T>& row) { losses.data<double>()[r] = row.loss(); });
  });
}

void listed_hinges_backward(const Tensor& dlosses, const Tensor& x, const Tensor& targets, const Tensor& dx) {
  const Tensor seeds = contiguous(dlosses, DType::Float64);
  with_real_type(x.dtype(), [&]<class T>(T) {
    for_hinge_rows<T>(x, targets, [&](int64_t r, const HingeRow<T>& row) {
      row.gradient(seeds.data<double>()[r], dx.data<T>() + r * x.size(1));
    });
  });
}

}  // namespace tg::kernels::cpu
