// Softmax, its logarithm and log_sum_exp, forward and backward.
#pragma once

#include "cuda/nn/rows.cuh"

namespace tg::gpu {

struct SoftmaxRows {
  RowLayout layout;
  RowsIn x;
  void* y;
  Divider inner;  // with RowAccess::Across, x and y are contiguous (outer, width, inner)
  bool is_log;
};

struct SoftmaxBackwardRows {
  RowLayout layout;
  RowsIn dy, y;
  void* dx;
  bool is_log;
};

struct LogSumExpRows {
  RowLayout layout;
  RowsIn x;
  void* out;
};

#ifdef __CUDACC_RTC__

// x - largest. Entries at +inf tie with each other, instead of giving NaN.
template <class C>
TG_INLINE C below(C x, C largest) {
  return x == kInfinity<C> ? 0 : x - largest;
}

// sum(exp(x - largest)) = ties + others. Summing the terms below 1 apart keeps the digits of a logarithm that
// is close to zero.
template <class C>
struct Exponentials {
  C largest = -kHighest<C>;  // finite, so that a term of -inf adds nothing
  C ties = 0, others = 0;

  TG_INLINE void raise_to(C value) {
    if (value > largest) *this = {value, 0, total() * exp(largest - value)};
  }
  TG_INLINE C total() const { return ties + others; }
  TG_INLINE C log_total() const { return log1p(others + (ties - 1)); }
};

// Of a row that is padded with -inf, in one pass. All the block's threads must call it.
template <class C, class Team, class Reader>
TG_INLINE Exponentials<C> exponentials_of(const Team& team, Reader& x, int64_t width) {
  Exponentials<C> sum;
  team.for_chunks(width, [&](Chunk chunk) {
    x.move_to(chunk);
    C largest = x[0];
    TG_UNROLL for (int i = 1; i < Team::kHeld; ++i) largest = fmax(largest, x[i]);
    sum.raise_to(largest);
    C others = 0;
    TG_UNROLL for (int i = 0; i < Team::kHeld; ++i) {
      const bool is_tie = x[i] == sum.largest;
      const C term = exp(x[i] - sum.largest);
      sum.ties += is_tie ? 1 : 0;
      others += is_tie ? 0 : term;
    }
    sum.others += others;
  });
  sum.raise_to(team.reduce(sum.largest, [](C a, C b) { return fmax(a, b); }));
  const Two<C> both = team.reduce(Two<C>{sum.ties, sum.others}, Plus{});
  if (both.second != both.second) return {both.second, 0, both.second};
  if (both.first == 0) return {-kInfinity<C>, 0, kInfinity<C> * 0};  // nothing but -inf
  return {sum.largest, both.first, both.second};
}

template <class T, RowAccess Access, bool IsLong>
void softmax_rows(const SoftmaxRows& a) {
  using C = Compute<T>;
  using Rows = Team<T, Access, IsLong>;
  const Rows team(a.layout, Rows::kIsAcross ? a.inner.divisor : 1);
  team.for_rows([&](int64_t row, int64_t width) {
    int64_t from = row * a.x.stride;
    int64_t to = row * width;
    if constexpr (Rows::kIsAcross) {
      const int64_t column = a.inner.split(row);
      from = to = row * width * a.inner.divisor + column;
    }
    RowReader<Rows, T> x(team, static_cast<const T*>(a.x.data) + from, width, -kInfinity<C>);
    const Exponentials<C> sum = exponentials_of<C>(team, x, width);
    const C term = a.is_log ? sum.log_total() : 1 / sum.total();
    T* y = static_cast<T*>(a.y) + to;
    team.for_chunks(width, [&](Chunk chunk) {
      x.move_to(chunk);
      if (a.is_log)
        team.store(y, chunk, [&](int i) { return below(x[i], sum.largest) - term; });
      else
        team.store(y, chunk, [&](int i) { return exp(below(x[i], sum.largest)) * term; });
    });
  });
}

// softmax: dx = y (dy - sum(dy y));  log_softmax: dx = dy - exp(y) sum(dy)
template <class T, RowAccess Access, bool IsLong>
void softmax_backward_rows(const SoftmaxBackwardRows& a) {
  using C = Compute<T>;
  using Rows = Team<T, Access, IsLong>;
  const Rows team(a.layout);
  team.for_rows([&](int64_t row, int64_t width) {
    RowReader<Rows, T> dy(team, a.dy, row, width);
    RowReader<Rows, T> y(team, a.y, row, width);
    C total = 0;
    team.for_chunks(width, [&](Chunk chunk) {
      dy.move_to(chunk);
      if (!a.is_log) y.move_to(chunk);
      C part = 0;
      TG_UNROLL for (int i = 0; i < Rows::kHeld; ++i) part = fma(dy[i], a.is_log ? C{1} : y[i], part);
      total += part;
    });
    total = team.reduce(total, Plus{});
    T* dx = static_cast<T*>(a.dx) + row * width;
    team.for_chunks(width, [&](Chunk chunk) {
      dy.move_to(chunk);
      y.move_to(chunk);
      if (a.is_log)
        team.store(dx, chunk, [&](int i) { return dy[i] - exp(y[i]) * total; });
      else
        team.store(dx, chunk, [&](int i) { return y[i] * (dy[i] - total); });
    });
  });
}

template <class T, RowAccess Access, bool IsLong>
void log_sum_exp_rows(const LogSumExpRows& a) {
  using C = Compute<T>;
  using Rows = Team<T, Access, IsLong>;
  const Rows team(a.layout);
  team.for_rows([&](int64_t row, int64_t width) {
    RowReader<Rows, T> x(team, a.x, row, width, -kInfinity<C>);
    const Exponentials<C> sum = exponentials_of<C>(team, x, width);
    if (team.member != 0 || row >= a.layout.rows) return;
    static_cast<T*>(a.out)[row] =
        convert<T>(sum.largest == -kInfinity<C> ? sum.largest : sum.largest + sum.log_total());
  });
}

#endif

}  // namespace tg::gpu
