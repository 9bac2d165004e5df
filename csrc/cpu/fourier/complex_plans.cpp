// The three methods for complex transforms, and the choice among them.
#include <cmath>
#include <numbers>
#include <numeric>

#include "core/allocator.h"
#include "core/thread_pool.h"
#include "cpu/fourier/plans.h"
#include "cpu/isa.h"

namespace tg::kernels::cpu {
namespace {

// Up to this length, a batch's lanes fit the second cache.
constexpr int64_t kLongestInLanes = 4096;

bool is_best_in_lanes(int64_t length, FourierLoad load) {
  if (load == FourierLoad::FewRows) return length <= simd::kLargestRadix;
  // Any other plan needs a transposed copy of the columns.
  if (load == FourierLoad::Columns) return length <= 4 * kLongestInLanes;
  // Strides that are large powers of two crowd into a few sets of the cache, and suit a matrix well.
  return length <= kLongestInLanes && length % 2048 != 0;
}

// The radices of a length's passes, or nothing if it has a prime factor that is too large.
std::optional<std::vector<int>> radices_of(int64_t length) {
  std::vector<int> radices;
  int twos = std::countr_zero(static_cast<uint64_t>(length));
  length >>= twos;
  while (twos > 0) {
    const int taken = twos == 4 ? 2 : std::min(twos, 3);  // 4 x 4 is faster than 8 x 2
    radices.push_back(1 << taken);
    twos -= taken;
  }
  for (int radix = 3; radix <= simd::kLargestRadix && length > 1; radix += 2) {
    for (; length % radix == 0; length /= radix) radices.push_back(radix);
  }
  return length == 1 ? std::optional(radices) : std::nullopt;
}

// Reads one row as a matrix (height, width), whose columns fill the lanes. It transforms the columns,
// multiplies element (k, j) by w(length)^(k j), transposes, and transforms the columns again: Bailey's four
// steps.
template <class T>
class MatrixPlan final : public ComplexPlan<T> {
 public:
  MatrixPlan(const simd::FourierLoops<T>& loops, int64_t length)
      : lanes_(loops.lanes),
        height_(best_height(length, lanes_)),
        width_(length / height_),
        first_(loops, height_),
        second_(loops, width_) {
    // A column's j is the start of its group plus its lane, so two small tables hold the factors.
    shared_factors_.reserve(ceil_div(width_, lanes_) * height_);
    for (int64_t start = 0; start < width_; start += lanes_) {
      for (int64_t k = 0; k < height_; ++k) shared_factors_.push_back(root_of_unity<T>(k * start, length));
    }
    for (int64_t k = 0; k < height_; ++k) {
      for (int64_t lane = 0; lane < lanes_; ++lane)
        lane_factors_.push_back(root_of_unity<T>(k * lane, length));
    }
  }

  void run(const ComplexPlan<T>::Rows& rows, Scaling<T> scaling) const override {
    for (int64_t row = 0; row < rows.count; ++row) {
      const ComplexOf<T>* from = rows.from + row * rows.from_stride;
      ComplexOf<T>* to = rows.to + row * rows.to_stride;
      parallel_ranges(width_, fourier_grain(height_, lanes_), [&](int64_t begin, int64_t end) {
        first_.run_strided(end - begin, {from + begin, 1, width_}, {to + begin * height_, height_, 1},
                           {.conjugates_input = scaling.conjugates_input},
                           shared_factors_.data() + begin / lanes_ * height_, lane_factors_.data());
      });
      parallel_ranges(height_, fourier_grain(width_, lanes_), [&](int64_t begin, int64_t end) {
        second_.run_strided(end - begin, {to + begin, 1, height_}, {to + begin, 1, height_},
                            {.conjugates_output = scaling.conjugates_output, .factor = scaling.factor});
      });
    }
  }
  int64_t rows_at_once() const override { return 1; }
  int64_t bytes() const override {
    return first_.bytes() + second_.bytes() +
           (shared_factors_.size() + lane_factors_.size()) * sizeof(ComplexOf<T>);
  }

 private:
  // The matrix should leave few lanes empty, and be nearly square.
  static int64_t best_height(int64_t length, int64_t lanes) {
    const auto cost = [&](int64_t height) {
      const int64_t width = length / height;
      const int64_t points = ceil_div(width, lanes) * height + ceil_div(height, lanes) * width;
      return static_cast<double>(points) * (1 + static_cast<double>(width) / kLongestInLanes / 4);
    };
    int64_t best = 1;
    for (int64_t height = 2; height * height <= length; ++height) {
      if (length % height == 0 && (best == 1 || cost(height) <= cost(best))) best = height;
    }
    return best;
  }

  int64_t lanes_, height_, width_;
  LanePlan<T> first_, second_;
  std::vector<ComplexOf<T>> shared_factors_, lane_factors_;
};

// Bluestein's method, for any length. As 2 j k = j^2 + k^2 - (k - j)^2, the transform is a convolution
// between two multiplications by the chirp w(2 length)^(j^2), and transforms of a convenient length compute
// that.
template <class T>
class ChirpPlan final : public ComplexPlan<T> {
 public:
  ChirpPlan(const simd::FourierLoops<T>& vector_loops, int64_t length, FourierLoad load)
      : loops_(vector_loops),
        length_(length),
        padded_(convenient_length(2 * length - 1)),
        inner_(ComplexPlan<T>::make(loops_, padded_, std::min(load, FourierLoad::ManyRows))),
        chirp_(length),
        response_(padded_) {
    // In double for either type, so that float's tables are rounded once.
    std::vector<ComplexOf<double>> filter(padded_);
    for (int64_t j = 0, square = 0; j < length; square = (square + 2 * j + 1) % (2 * length), ++j) {
      const ComplexOf<double> root = root_of_unity<double>(square, 2 * length);
      chirp_[j] = rounded(root);
      filter[j] = filter[j > 0 ? padded_ - j : 0] = {root.re, -root.im};
    }
    std::vector<ComplexOf<double>> response(padded_);
    ComplexPlan<double>::make(*loops<double>().fourier, padded_, FourierLoad::FewRows)
        ->run({1, filter.data(), 0, response.data(), 0}, {.factor = 1 / static_cast<double>(padded_)});
    std::ranges::transform(response, response_.begin(), rounded);
  }

  void run(const ComplexPlan<T>::Rows& rows, Scaling<T> scaling) const override {
    const int64_t count = rows.count;
    const Scratch<ComplexOf<T>> scratch(2 * count * padded_);
    ComplexOf<T>* signals = scratch.data();
    ComplexOf<T>* spectra = signals + count * padded_;
    multiply({count, rows.from, rows.from_stride, signals, padded_}, chirp_,
             {.conjugates_input = scaling.conjugates_input});
    for (int64_t row = 0; row < count; ++row)
      std::memset(signals + row * padded_ + length_, 0, (padded_ - length_) * sizeof(ComplexOf<T>));
    inner_->run({count, signals, padded_, spectra, padded_}, {});
    multiply({count, spectra, padded_, spectra, padded_}, response_, {});
    inner_->run({count, spectra, padded_, signals, padded_}, {true, true});
    multiply({count, signals, padded_, rows.to, rows.to_stride}, chirp_,
             {.conjugates_output = scaling.conjugates_output, .factor = scaling.factor});
  }
  int64_t rows_at_once() const override { return inner_->rows_at_once(); }
  int64_t bytes() const override { return inner_->bytes() + (length_ + padded_) * sizeof(ComplexOf<T>); }

 private:
  static ComplexOf<T> rounded(ComplexOf<double> z) { return {static_cast<T>(z.re), static_cast<T>(z.im)}; }

  // The next product of threes, fives and enough twos to fill the lanes of a MatrixPlan.
  static int64_t convenient_length(int64_t least) {
    const int64_t twos = least > 2048 ? 256 : 16;
    int64_t best = INT64_MAX;
    for (int64_t fives = twos; fives < 2 * least; fives *= 5) {
      for (int64_t threes = fives; threes < 2 * least; threes *= 3) {
        int64_t length = threes;
        while (length < least) length *= 2;
        best = std::min(best, length);
      }
    }
    return best;
  }

  void multiply(const ComplexPlan<T>::Rows& rows, const std::vector<ComplexOf<T>>& factors,
                Scaling<T> scaling) const {
    for (int64_t row = 0; row < rows.count; ++row) {
      parallel_ranges(std::ssize(factors), grain_for(2), [&](int64_t begin, int64_t end) {
        loops_.multiply(rows.from + row * rows.from_stride + begin, factors.data() + begin,
                        rows.to + row * rows.to_stride + begin, end - begin, scaling);
      });
    }
  }

  const simd::FourierLoops<T>& loops_;
  int64_t length_, padded_;
  std::unique_ptr<const ComplexPlan<T>> inner_;
  std::vector<ComplexOf<T>> chirp_, response_;  // the second is the spectrum of the chirp's conjugate
};

}  // namespace

// Whole quarter turns are taken off in integers, so they are exact, and the angle that is left is small.
template <class T>
ComplexOf<T> root_of_unity(int64_t k, int64_t n) {
  k %= n;
  const int64_t quarters = (8 * k + n) / (2 * n);
  const double angle =
      std::numbers::pi / 2 * (static_cast<double>(4 * k - quarters * n) / static_cast<double>(n));
  ComplexOf<T> root{static_cast<T>(std::cos(angle)), static_cast<T>(-std::sin(angle))};
  for (int64_t turn = 0; turn < quarters; ++turn) root = {root.im, -root.re};
  return root;
}

template <class T>
std::unique_ptr<const ComplexPlan<T>> ComplexPlan<T>::make(const simd::FourierLoops<T>& loops, int64_t length,
                                                           FourierLoad load) {
  if (!radices_of(length)) return std::make_unique<ChirpPlan<T>>(loops, length, load);
  if (is_best_in_lanes(length, load)) return std::make_unique<LanePlan<T>>(loops, length);
  return std::make_unique<MatrixPlan<T>>(loops, length);
}

template <class T>
LanePlan<T>::LanePlan(const simd::FourierLoops<T>& loops, int64_t length)
    : loops_(loops), length_(length), places_{0} {
  const std::vector<int> radices = radices_of(length).value();
  // The twiddles of all passes number length - 1. With this room, pointers into the table stay valid.
  roots_.reserve(length + std::accumulate(radices.begin(), radices.end(), 0));
  int64_t span = 1;
  for (const int radix : radices) {
    const ComplexOf<T>* roots = roots_.data() + roots_.size();
    passes_.push_back({radix, span, roots + radix, roots});
    for (int q = 0; q < radix; ++q) roots_.push_back(root_of_unity<T>(q, radix));
    // The q-th of the transforms that this pass joins is that of the elements q, q + radix, q + 2 radix, ...
    std::vector<int32_t> places;
    for (int64_t k = 0; k < span; ++k) {
      for (int q = 1; q < radix; ++q) roots_.push_back(root_of_unity<T>(k * q, radix * span));
      for (int q = 0; q < radix; ++q) places.push_back(static_cast<int32_t>(q * span + places_[k]));
    }
    places_ = std::move(places);
    span *= radix;
  }
  places_.push_back(static_cast<int32_t>(length));
}

template <class T>
void LanePlan<T>::run(const ComplexPlan<T>::Rows& rows, Scaling<T> scaling) const {
  run_strided(rows.count, {rows.from, rows.from_stride, 1}, {rows.to, rows.to_stride, 1}, scaling);
}

template <class T>
void LanePlan<T>::run_strided(int64_t count, simd::Matrix<const ComplexOf<T>> from,
                              simd::Matrix<ComplexOf<T>> to, Scaling<T> scaling,
                              const ComplexOf<T>* shared_factors, const ComplexOf<T>* lane_factors,
                              const simd::RealSide<T>* real) const {
  const int64_t lanes = loops_.lanes;
  // Smaller blocks are not aligned for vectors.
  const Scratch<ComplexOf<T>> scratch(
      std::max<int64_t>((length_ + 1) * lanes, kSmallBlock / sizeof(ComplexOf<T>) + 1));
  for (int64_t row = 0; row < count; row += lanes) {
    loops_.transform({.count = std::min(lanes, count - row),
                      .length = length_,
                      .from = {from.data + row * from.row_stride, from.row_stride, from.column_stride},
                      .to = {to.data + row * to.row_stride, to.row_stride, to.column_stride},
                      .scaling = scaling,
                      .passes = passes_.data(),
                      .pass_count = static_cast<int>(passes_.size()),
                      .places = places_.data(),
                      .shared_factors = shared_factors ? shared_factors + row / lanes * length_ : nullptr,
                      .lane_factors = lane_factors,
                      .real = real,
                      .scratch = scratch.data()});
  }
}

template <class T>
int64_t LanePlan<T>::bytes() const {
  return roots_.size() * sizeof(ComplexOf<T>) + places_.size() * sizeof(int32_t);
}

template ComplexOf<float> root_of_unity(int64_t, int64_t);
template ComplexOf<double> root_of_unity(int64_t, int64_t);
template class ComplexPlan<float>;
template class ComplexPlan<double>;
template class LanePlan<float>;
template class LanePlan<double>;

}  // namespace tg::kernels::cpu
