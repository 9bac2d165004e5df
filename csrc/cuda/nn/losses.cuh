// Cross-entropy and the negative log-likelihood of class numbers, in one launch each way.
#pragma once

#include "cuda/nn/softmax.cuh"

namespace tg::gpu {

struct ClassTargets {
  const int64_t* data;
  int64_t stride, ignore_index;
};

// What the forward passes write.
struct LossOut {
  void* loss;
  int64_t loss_stride;
  void* divisor;  // the last row of the statistics
  bool is_reduced, is_mean;
  double unit;         // a power of two that scales the terms, so that a mean that is finite has a finite sum
  double* block_sums;  // (blocks, 2)
  unsigned* counter;
  Fault bad_target;
};

// What the backward passes start from. A reduced loss has a stride of zero.
struct LossSeeds {
  const void* data;
  int64_t stride;
  const void* divisor;
};

struct CrossEntropyRows {
  RowLayout layout;
  RowsIn logits;
  ClassTargets targets;
  void* statistics;
  LossOut out;
};

struct CrossEntropyBackwardRows {
  RowLayout layout;
  RowsIn logits;
  ClassTargets targets;
  const void* statistics;
  LossSeeds seeds;
  void* dlogits;
};

struct NllRows {
  int64_t rows, classes;
  const void* log_p;
  int64_t row_stride, class_stride;
  ClassTargets targets;
  LossOut out;
};

struct NllBackwardRows {
  RowLayout layout;
  ClassTargets targets;
  LossSeeds seeds;
  void* dlog_p;
};

#ifdef __CUDACC_RTC__

inline constexpr int64_t kNoClass = -1;

// kNoClass for a row that is past the end, is ignored, or has a bad target, which goes to `fault` if there is
// one.
TG_INLINE int64_t class_of(const ClassTargets& targets, int64_t row, int64_t rows, int64_t classes,
                           const Fault* fault = nullptr) {
  if (row >= rows) return kNoClass;
  const int64_t target = targets.data[row * targets.stride];
  if (target == targets.ignore_index) return kNoClass;
  if (target >= 0 && target < classes) return target;
  if (fault) fault->report(target, row, classes);
  return kNoClass;
}

// Takes the rows' losses from the threads that found them, and stores or reduces them.
template <class T>
class Losses {
 public:
  TG_INLINE explicit Losses(const LossOut& out) : out_(out) {}

  TG_INLINE void add(int64_t row, double loss, bool is_counted) {
    if (!out_.is_reduced) static_cast<T*>(out_.loss)[row * out_.loss_stride] = convert<T>(loss);
    sums_ = sums_ + Two<double>{loss * out_.unit, is_counted ? 1.0 : 0.0};
  }

  // All threads must call it.
  TG_INLINE void finish() {
    if (out_.is_reduced) sums_ = block_reduce(sums_, Plus{});
    if (out_.is_reduced && gridDim.x > 1) {
      if (threadIdx.x == 0) reinterpret_cast<Two<double>*>(out_.block_sums)[blockIdx.x] = sums_;
      if (!is_last_block(out_.counter, gridDim.x)) return;
      sums_ = {};
      TG_NO_UNROLL for (unsigned i = threadIdx.x; i < gridDim.x; i += blockDim.x) {
        sums_ =
            sums_ + Two<double>{load_fresh(out_.block_sums + 2 * i), load_fresh(out_.block_sums + 2 * i + 1)};
      }
      sums_ = block_reduce(sums_, Plus{});
    } else if (blockIdx.x != 0) {
      return;
    }
    if (threadIdx.x != 0) return;
    const double divisor = out_.is_mean ? sums_.second : 1;
    if (out_.is_reduced) *static_cast<T*>(out_.loss) = convert<T>(sums_.first / (divisor * out_.unit));
    auto* kept = static_cast<Compute<T>*>(out_.divisor);
    kept[0] = kept[1] = static_cast<Compute<T>>(divisor);
  }

 private:
  const LossOut& out_;
  Two<double> sums_{};  // of the losses, and of the rows that count
};

template <class T>
TG_INLINE Compute<T> seed_of(const LossSeeds& seeds, int64_t row) {
  return convert<Compute<T>>(static_cast<const T*>(seeds.data)[row * seeds.stride]) /
         *static_cast<const Compute<T>*>(seeds.divisor);
}

// Where a class lies in a chunk, or -1.
TG_INLINE int place_in(Chunk chunk, int64_t label) {
  return label >= chunk.start && label - chunk.start < chunk.count ? static_cast<int>(label - chunk.start)
                                                                   : -1;
}

// loss = logsumexp(x) - x[target]
template <class T, RowAccess Access, bool IsLong>
void cross_entropy_rows(const CrossEntropyRows& a) {
  using C = Compute<T>;
  using Rows = Team<T, Access, IsLong>;
  const Rows team(a.layout);
  Losses<T> losses(a.out);
  team.for_rows([&](int64_t row, int64_t classes) {
    const int64_t label = class_of(a.targets, row, a.layout.rows, classes, &a.out.bad_target);
    const bool is_counted = label != kNoClass;
    const T* logits = static_cast<const T*>(a.logits.data) + row * a.logits.stride;
    const C chosen = is_counted ? convert<C>(logits[label]) : 0;
    const int64_t width = is_counted ? classes : 0;
    RowReader<Rows, T> x(team, logits, width, -kInfinity<C>);
    const Exponentials<C> sum = exponentials_of<C>(team, x, width);
    if (team.member != 0 || row >= a.layout.rows) return;
    const Two<C> kept = is_counted ? Two<C>{sum.largest, sum.log_total()} : Two<C>{};
    static_cast<Two<C>*>(a.statistics)[row] = kept;
    losses.add(row, (chosen == kept.first ? 0 : static_cast<double>(kept.first) - chosen) + kept.second,
               is_counted);
  });
  losses.finish();
}

// dx = (softmax(x) - onehot(target)) dloss
template <class T, RowAccess Access, bool IsLong>
void cross_entropy_backward_rows(const CrossEntropyBackwardRows& a) {
  using C = Compute<T>;
  using Rows = Team<T, Access, IsLong>;
  const Rows team(a.layout);
  team.for_rows([&](int64_t row, int64_t classes) {
    if (classes == 0) return;
    const int64_t label = class_of(a.targets, row, a.layout.rows, classes);
    const bool is_counted = label != kNoClass;
    const Two<C> kept = static_cast<const Two<C>*>(a.statistics)[row];
    const C share = seed_of<T>(a.seeds, row);
    const C seed = is_counted ? share : 0;
    const T* logits = static_cast<const T*>(a.logits.data) + row * a.logits.stride;
    RowReader<Rows, T> x(team, logits, is_counted ? classes : 0);
    // A confident row's probability rounds to 1, and subtracting 1 would leave no digits.
    const C at_label = is_counted ? expm1(below(convert<C>(logits[label]), kept.first) - kept.second) : 0;
    team.for_chunks(classes, [&](Chunk chunk) {
      x.move_to(chunk);
      const int chosen = place_in(chunk, label);
      team.store(static_cast<T*>(a.dlogits) + row * classes, chunk, [&](int i) {
        const C p = exp(below(x[i], kept.first) - kept.second);
        return (team.place(i) == chosen ? at_label : p) * seed;
      });
    });
  });
}

template <class T>
void nll_rows(const NllRows& a) {
  Losses<T> losses(a.out);
  TG_NO_UNROLL for (int64_t row = first_item(); row < a.rows; row += item_step()) {
    const int64_t label = class_of(a.targets, row, a.rows, a.classes, &a.out.bad_target);
    const T* log_p = static_cast<const T*>(a.log_p) + row * a.row_stride;
    losses.add(row, label == kNoClass ? 0 : 0 - convert<double>(log_p[label * a.class_stride]),
               label != kNoClass);
  }
  losses.finish();
}

template <class T, RowAccess Access, bool IsLong>
void nll_backward_rows(const NllBackwardRows& a) {
  const Team<T, Access, IsLong> team(a.layout);
  team.for_rows([&](int64_t row, int64_t classes) {
    if (classes == 0) return;
    const int64_t label = class_of(a.targets, row, a.layout.rows, classes);
    const Compute<T> slope = -seed_of<T>(a.seeds, row);
    team.for_chunks(classes, [&](Chunk chunk) {
      const int chosen = place_in(chunk, label);
      team.store(static_cast<T*>(a.dlog_p) + row * classes, chunk,
                 [&](int i) { return team.place(i) == chosen ? slope : 0; });
    });
  });
}

#endif

}  // namespace tg::gpu
