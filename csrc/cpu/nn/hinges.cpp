// The two margin losses over classes.
#include <cmath>
#include <numeric>

#include "core/allocator.h"
#include "core/thread_pool.h"
#include "cpu/isa.h"
#include "kernels/checks.h"
#include "kernels/copy.h"
#include "kernels/host/class_losses.h"

namespace tg::kernels::cpu {
namespace {

// Each listed class sets a bar, 1 below its score, and each other class pays for the bars that it is above.
// With the bars in order, a search finds those, so no loop goes over the pairs.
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

// Calls visit(row's number, label, hinges), which are zero at the label.
template <class T, class Visit>
void for_label_hinges(double margin, const Tensor& x, const Tensor& targets, const Visit& visit) {
  const int64_t classes = x.size(1);
  const Tensor scores = contiguous(x, x.dtype());
  const Tensor labels = copied(targets, DType::Int64);
  for (const int64_t label : std::span(labels.data<int64_t>(), labels.numel())) {
    if (label < 0 || label >= classes)
      fail<ErrorKind::Index>("multi_margin_loss: target ", label, " is outside the ", classes, " classes");
  }
  parallel_ranges(x.size(0), grain_for(4 * classes + 32), [&](int64_t begin, int64_t end) {
    const Scratch<T> hinges(classes);
    for (int64_t r = begin; r < end; ++r) {
      const T* row = scores.data<T>() + r * classes;
      const int64_t label = labels.data<int64_t>()[r];
      std::transform(row, row + classes, hinges.data(),
                     [own = row[label], size = static_cast<T>(margin)](T other) {
                       return std::max(size - (own - other), T{0});  // which keeps a NaN
                     });
      hinges[label] = 0;
      visit(r, label, hinges.data());
    }
  });
}

template <class T>
double total_of_row(simd::Reduction kind, const T* row, int64_t count) {
  double total = 0;
  loops<T>().reduce_rows[static_cast<int>(kind)](row, 1, count, &total);
  if (std::isfinite(total)) return total;
  // The vector loop's partial sums may have overflowed.
  return std::accumulate(row, row + count, 0.0, [&](double sum, double term) {
    return sum + (kind == simd::Reduction::Sum ? term : term * term);
  });
}

}  // namespace

void label_hinges(Margin margin, const Tensor& x, const Tensor& labels, const Tensor& losses) {
  const int64_t classes = x.size(1);
  const auto kind = margin.is_squared ? simd::Reduction::SumOfSquares : simd::Reduction::Sum;
  with_real_type(x.dtype(), [&]<class T>(T) {
    for_label_hinges<T>(margin.size, x, labels, [&](int64_t r, int64_t, const T* hinges) {
      losses.data<T>()[r] =
          static_cast<T>(total_of_row(kind, hinges, classes) / static_cast<double>(classes));
    });
  });
}

void label_hinges_backward(Margin margin, const Tensor& dlosses, const Tensor& x, const Tensor& labels,
                           const Tensor& dx) {
  const int64_t classes = x.size(1);
  with_real_type(x.dtype(), [&]<class T>(T) {
    const Tensor seeds = contiguous(dlosses, dtype_of<T>());
    for_label_hinges<T>(margin.size, x, labels, [&](int64_t r, int64_t label, const T* hinges) {
      const T share = seeds.data<T>()[r] / static_cast<T>(classes);
      T* slopes = dx.data<T>() + r * classes;
      std::transform(hinges, hinges + classes, slopes, [share, is_squared = margin.is_squared](T hinge) {
        const T slope = share * (is_squared ? 2 * hinge : 1);
        return hinge == 0 ? 0 : slope;
      });
      slopes[label] = static_cast<T>(0 - total_of_row(simd::Reduction::Sum, slopes, classes));
    });
  });
}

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
