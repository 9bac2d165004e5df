// Plans: the method and the tables for Fourier transforms of one length, in float or double.
#pragma once

#include <memory>
#include <vector>

#include "cpu/simd/fourier.h"

namespace tg::kernels::cpu {

using simd::ComplexOf;
using simd::Scaling;

// Contiguous rows, this many elements apart. The two sides do not overlap.
template <class From, class To>
struct FourierRows {
  int64_t count;
  const From* from;
  int64_t from_stride;
  To* to;
  int64_t to_stride;
};

// What a plan will be given. Many rows are enough to fill a vector's lanes.
enum class FourierLoad : uint8_t { FewRows, ManyRows, Columns };

// exp(-2 pi i k / n), for k >= 0.
template <class T>
ComplexOf<T> root_of_unity(int64_t k, int64_t n);

template <class T>
class ComplexPlan {
 public:
  using Rows = FourierRows<ComplexOf<T>, ComplexOf<T>>;

  static std::unique_ptr<const ComplexPlan> make(const simd::FourierLoops<T>& loops, int64_t length,
                                                 FourierLoad load);
  virtual ~ComplexPlan() = default;

  virtual void run(const Rows& rows, Scaling<T> scaling) const = 0;
  // Calls are most efficient with a multiple of this many rows.
  virtual int64_t rows_at_once() const = 0;
  virtual int64_t bytes() const = 0;
};

// Gives each lane a transform of its own. The length has no prime factor above kLargestRadix.
template <class T>
class LanePlan final : public ComplexPlan<T> {
 public:
  LanePlan(const simd::FourierLoops<T>& loops, int64_t length);
  LanePlan(const LanePlan&) = delete;  // the passes point into the tables
  LanePlan& operator=(const LanePlan&) = delete;

  void run(const ComplexPlan<T>::Rows& rows, Scaling<T> scaling) const override;
  int64_t rows_at_once() const override { return loops_.lanes; }
  int64_t bytes() const override;

  // For any number of rows, with either stride being 1, and in place too. The factors are those of
  // simd::LaneTransforms, and each group of lanes has shared ones of its own.
  void run_strided(int64_t count, simd::Matrix<const ComplexOf<T>> from, simd::Matrix<ComplexOf<T>> to,
                   Scaling<T> scaling, const ComplexOf<T>* shared_factors = nullptr,
                   const ComplexOf<T>* lane_factors = nullptr, const simd::RealSide<T>* real = nullptr) const;

 private:
  const simd::FourierLoops<T>& loops_;
  int64_t length_;
  std::vector<simd::FourierPass<T>> passes_;
  std::vector<ComplexOf<T>> roots_;  // of all the passes, and their twiddles
  std::vector<int32_t> places_;
};

// Between n real values and the first n / 2 + 1 bins of their spectrum. The factors are those of `Fourier`.
template <class T>
class RealPlan {
 public:
  static std::unique_ptr<const RealPlan> make(const simd::FourierLoops<T>& loops, int64_t length,
                                              FourierLoad load) {
    return std::make_unique<RealPlan>(loops, length, load);
  }
  RealPlan(const simd::FourierLoops<T>& loops, int64_t length, FourierLoad load);

  void to_half(const FourierRows<T, ComplexOf<T>>& rows, bool is_inverse, T factor, T paired_factor) const;
  void from_half(const FourierRows<ComplexOf<T>, T>& rows, bool is_inverse, T factor, T paired_factor) const;
  int64_t rows_at_once() const { return complex_->rows_at_once(); }
  int64_t bytes() const { return complex_->bytes() + twiddles_.size() * sizeof(ComplexOf<T>); }

 private:
  const simd::FourierLoops<T>& loops_;
  int64_t length_;
  std::unique_ptr<const ComplexPlan<T>> complex_;
  const LanePlan<T>* in_lanes_;  // the same plan, if it is of that kind, and so can do the untangling too
  std::vector<ComplexOf<T>> twiddles_;
};

// How many rows of this length are worth handing to another thread: a multiple of `at_once`.
inline int64_t fourier_grain(int64_t length, int64_t at_once) {
  constexpr int64_t kElements = 8192;
  return (kElements / (length * at_once) + 1) * at_once;
}

}  // namespace tg::kernels::cpu
