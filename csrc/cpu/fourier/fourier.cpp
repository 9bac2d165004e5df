// Runs plans along a tensor's dimensions, on many threads, and keeps the plans that were used last.
#include "kernels/host/fourier.h"

#include <array>
#include <mutex>

#include "core/allocator.h"
#include "core/fork_safe_mutex.h"
#include "core/thread_pool.h"
#include "cpu/fourier/plans.h"
#include "cpu/isa.h"
#include "kernels/copy.h"

namespace tg::kernels::cpu {
namespace {

class PlanCache {
 public:
  struct Key {
    const void* loops;  // which tell the type and the instruction set
    int64_t length;
    bool is_real;
    FourierLoad load;
    bool operator==(const Key&) const = default;
  };

  std::shared_ptr<const void> find(const Key& key) {
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find(entries_, key, &Entry::key);
    if (found == entries_.end()) return nullptr;
    std::rotate(entries_.begin(), found, found + 1);
    return entries_[0].plan;
  }

  void add(const Key& key, std::shared_ptr<const void> plan, int64_t bytes) {
    if (bytes > kMostBytes) return;
    const std::scoped_lock lock(mutex_);
    entries_.back() = {key, std::move(plan), bytes};
    std::rotate(entries_.begin(), entries_.end() - 1, entries_.end());
    int64_t total = 0;
    for (Entry& entry : entries_) {
      if ((total += entry.bytes) > kMostBytes) entry = {};
    }
  }

 private:
  static constexpr int64_t kMostBytes = 128 << 20;

  struct Entry {
    Key key{};
    std::shared_ptr<const void> plan;
    int64_t bytes = 0;
  };

  ForkSafeMutex mutex_;
  std::array<Entry, 64> entries_;  // the latest first
};

// A child of a fork starts afresh, since another thread may have been moving the entries.
PlanCache& plan_cache() {
  static PlanCache* cache = [] {
    pthread_atfork(nullptr, nullptr, [] { cache = new PlanCache; });
    return new PlanCache;
  }();
  return *cache;
}

template <template <class> class Plan, class T>
std::shared_ptr<const Plan<T>> plan_for(int64_t length, FourierLoad load) {
  const simd::FourierLoops<T>& vector_loops = *loops<T>().fourier;
  const PlanCache::Key key{&vector_loops, length, std::is_same_v<Plan<T>, RealPlan<T>>, load};
  if (const auto found = plan_cache().find(key)) return std::static_pointer_cast<const Plan<T>>(found);
  std::shared_ptr<const Plan<T>> plan = Plan<T>::make(vector_loops, length, load);
  plan_cache().add(key, plan, plan->bytes());
  return plan;
}

// For `lines` transforms, of which each `inner` lie side by side.
template <class T>
FourierLoad load_of(int64_t lines, int64_t inner = 1) {
  const int64_t lanes = loops<T>().fourier->lanes;
  if (inner > 1 && 4 * inner >= lanes) return FourierLoad::Columns;
  return lines >= lanes ? FourierLoad::ManyRows : FourierLoad::FewRows;
}

// Threads share out the items, unless there are so few long ones that they had better share each.
void for_fourier_items(int64_t count, int64_t length, int64_t at_once,
                       FunctionRef<void(int64_t, int64_t)> body) {
  constexpr int64_t kLong = 1 << 16;
  constexpr int64_t kFewForEachThread = 4;
  const int64_t grain = fourier_grain(length, at_once);
  if (length < kLong || count >= kFewForEachThread * thread_count())
    return parallel_ranges(count, grain, body);
  for (int64_t begin = 0; begin < count; begin += grain) body(begin, std::min(count, begin + grain));
}

// The complex transforms along the middle of contiguous arrays (blocks, length, inner).
template <class T>
class FourierAxis {
 public:
  FourierAxis(const Tensor& spectrum, int64_t dim)
      : length_(spectrum.size(dim)),
        inner_(count_elements(Shape(spectrum.shape().end() + dim + 1, spectrum.shape().end()))),
        load_(load_of<T>(spectrum.numel() / length_, inner_)),
        plan_(plan_for<ComplexPlan, T>(length_, load_)) {}

  int64_t length() const { return length_; }

  // The two arrays have this many elements, and may be the same.
  void run(const ComplexOf<T>* from, ComplexOf<T>* to, int64_t elements, Scaling<T> scaling) const {
    const int64_t lines = elements / length_;
    const auto* in_lanes = dynamic_cast<const LanePlan<T>*>(plan_.get());
    if (inner_ == 1 && from != to) {
      for_fourier_items(lines, length_, plan_->rows_at_once(), [&](int64_t begin, int64_t end) {
        plan_->run({end - begin, from + begin * length_, length_, to + begin * length_, length_}, scaling);
      });
    } else if (in_lanes && load_ == FourierLoad::Columns) {
      run_columns(*in_lanes, from, to, lines / inner_, scaling);
    } else {
      run_as_rows(from, to, lines, scaling);
    }
  }

 private:
  void run_columns(const LanePlan<T>& plan, const ComplexOf<T>* from, ComplexOf<T>* to, int64_t blocks,
                   Scaling<T> scaling) const {
    const int64_t width = std::min(inner_, fourier_grain(length_, plan.rows_at_once()));
    const int64_t strips = ceil_div(inner_, width);
    parallel_ranges(blocks * strips, fourier_grain(length_ * width, 1), [&](int64_t begin, int64_t end) {
      for (int64_t strip = begin; strip < end; ++strip) {
        const int64_t column = strip % strips * width;
        const int64_t start = strip / strips * length_ * inner_ + column;
        plan.run_strided(std::min(width, inner_ - column), {from + start, 1, inner_}, {to + start, 1, inner_},
                         scaling);
      }
    });
  }

  // Copies some columns to rows and back. Eight neighbours use up the cache lines that they are read from.
  void run_as_rows(const ComplexOf<T>* from, ComplexOf<T>* to, int64_t lines, Scaling<T> scaling) const {
    const int64_t at_once = std::max(plan_->rows_at_once(), std::min<int64_t>(inner_, 8));
    for_fourier_items(lines, length_, at_once, [&](int64_t begin, int64_t end) {
      const int64_t count = end - begin;
      const Scratch<int64_t> starts(count);
      for (int64_t line = begin; line < end; ++line)
        starts[line - begin] = line / inner_ * length_ * inner_ + line % inner_;
      const Scratch<ComplexOf<T>> rows(2 * count * length_);
      ComplexOf<T>* results = rows.data() + count * length_;
      const auto for_elements = [&](const auto& body) {
        constexpr int64_t kRun = 32;
        for (int64_t first = 0; first < length_; first += kRun) {
          for (int64_t row = 0; row < count; ++row) {
            for (int64_t j = first; j < std::min(length_, first + kRun); ++j)
              body(row * length_ + j, starts[row] + j * inner_);
          }
        }
      };
      for_elements([&](int64_t in_rows, int64_t in_array) { rows[in_rows] = from[in_array]; });
      plan_->run({count, rows.data(), length_, results, length_}, scaling);
      for_elements([&](int64_t in_rows, int64_t in_array) { to[in_array] = results[in_rows]; });
    });
  }

  int64_t length_, inner_;
  FourierLoad load_;
  std::shared_ptr<const ComplexPlan<T>> plan_;
};

// One call, on contiguous tensors. A *sample* is the dimensions from the first transformed one on.
template <class T>
class FourierCall {
 public:
  FourierCall(const Tensor& x, const Fourier& transform, const Tensor& out)
      : x_(x), out_(out), transform_(transform) {
    const bool ends_real = transform.kind == Fourier::HalfToReal;
    const Tensor& spectrum = ends_real ? x : out;
    samples_ = count_elements(spectrum.shape().without_last(static_cast<int>(-transform.dims[0])));
    sample_size_ = spectrum.numel() / samples_;
    bins_ = spectrum.size(-1);
    int complex_dims = transform.dims.size();
    if (transform.kind != Fourier::ComplexToComplex) {
      real_length_ = (ends_real ? out : x).size(-1);
      real_plan_ = plan_for<RealPlan, T>(real_length_, load_of<T>(spectrum.numel() / bins_));
      --complex_dims;
    }
    for (int d = complex_dims - 1; d >= 0; --d) axes_.emplace_back(spectrum, transform.dims[d]);
  }

  // With several dimensions, a few samples at a time go through all of them, while they are in the cache.
  void run() const {
    if (transform_.dims.size() == 1) return run_samples(0, samples_);
    const int64_t longest = std::max(bins_, axes_.back().length());
    const int64_t to_fill_lanes = ceil_div(loops<T>().fourier->lanes * longest, sample_size_);
    const int64_t at_once = std::min(samples_, to_fill_lanes);
    for_fourier_items(samples_, sample_size_, at_once,
                      [&](int64_t begin, int64_t end) { run_samples(begin, end); });
  }

 private:
  void run_samples(int64_t begin, int64_t end) const {
    const int64_t start = begin * sample_size_;
    const int64_t elements = (end - begin) * sample_size_;
    const int64_t real_start = start / bins_ * real_length_;
    const auto factor = static_cast<T>(transform_.factor);
    if (transform_.kind == Fourier::ComplexToComplex) {
      run_axes(x_.data<ComplexOf<T>>() + start, out_.data<ComplexOf<T>>() + start, elements, factor);
    } else if (transform_.kind != Fourier::HalfToReal) {
      ComplexOf<T>* spectrum = out_.data<ComplexOf<T>>() + start;
      from_reals(x_.data<T>() + real_start, spectrum, elements / bins_, factor);
      run_axes(spectrum, spectrum, elements, 1);
    } else if (axes_.empty()) {
      to_reals(x_.data<ComplexOf<T>>() + start, out_.data<T>() + real_start, elements / bins_, factor);
    } else {
      const Scratch<ComplexOf<T>> spectrum(elements);
      run_axes(x_.data<ComplexOf<T>>() + start, spectrum.data(), elements, 1);
      to_reals(spectrum.data(), out_.data<T>() + real_start, elements / bins_, factor);
    }
  }

  void run_axes(const ComplexOf<T>* from, ComplexOf<T>* to, int64_t elements, T factor) const {
    for (const FourierAxis<T>& axis : axes_) {
      axis.run(from, to, elements, {transform_.is_inverse, transform_.is_inverse, factor});
      from = to;
      factor = 1;
    }
  }

  void from_reals(const T* from, ComplexOf<T>* to, int64_t rows, T factor) const {
    const int64_t n = real_length_;
    for_fourier_items(rows, n, real_plan_->rows_at_once(), [&](int64_t begin, int64_t end) {
      real_plan_->to_half({end - begin, from + begin * n, n, to + begin * bins_, bins_},
                          transform_.is_inverse, factor, static_cast<T>(transform_.paired_factor));
      if (transform_.kind == Fourier::RealToHalf) return;
      for (ComplexOf<T>* bins = to + begin * n; bins < to + end * n; bins += n) {
        for (int64_t k = n / 2 + 1; k < n; ++k) bins[k] = {bins[n - k].re, 0 - bins[n - k].im};
      }
    });
  }

  void to_reals(const ComplexOf<T>* from, T* to, int64_t rows, T factor) const {
    const int64_t n = real_length_;
    for_fourier_items(rows, n, real_plan_->rows_at_once(), [&](int64_t begin, int64_t end) {
      real_plan_->from_half({end - begin, from + begin * bins_, bins_, to + begin * n, n},
                            transform_.is_inverse, factor, static_cast<T>(transform_.paired_factor));
    });
  }

  const Tensor &x_, &out_;
  const Fourier& transform_;
  int64_t samples_, sample_size_, bins_;  // of the complex side; `bins_` is its last size
  int64_t real_length_ = 0;
  std::shared_ptr<const RealPlan<T>> real_plan_;
  std::vector<FourierAxis<T>> axes_;  // the innermost first
};

}  // namespace

void fourier(const Tensor& x, const Fourier& transform, const Tensor& out) {
  if (out.numel() == 0) return;
  const Tensor input = contiguous(x, x.dtype());
  const Staged result(out, out.dtype());
  with_real_type(real_dtype(out.dtype()),
                 [&]<class T>(T) { FourierCall<T>(input, transform, result.tensor()).run(); });
  result.commit();
}

}  // namespace tg::kernels::cpu
