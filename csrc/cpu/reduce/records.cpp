// cummax and cummin. A record holds until the next, so the gradient sums runs and needs no scatter.
#include <cmath>

#include "core/allocator.h"
#include "core/thread_pool.h"
#include "cpu/even_split.h"
#include "cpu/isa.h"
#include "kernels/copy.h"
#include "kernels/host/statistics.h"
#include "kernels/sort.h"

namespace tg::kernels::cpu {
namespace {

// Calls step(lane's state, offset, position) along `dim` of a contiguous tensor. Each state starts as zero.
template <class State, class Step>
void walk_lanes(const Tensor& like, int dim, bool is_reversed, const Step& each) {
  if (like.numel() == 0) return;
  const int64_t length = like.size(dim);
  const int64_t inner = count_elements(like.shape().last(-dim - 1));
  const int64_t width =
      std::min(inner, even_grain(inner, std::clamp<int64_t>(grain_for(2 * length), 512, 2048), 16));
  const int64_t strips = ceil_div(inner, width);
  const int64_t tasks = like.numel() / (length * inner) * strips;
  parallel_ranges(tasks, even_grain(tasks, grain_for(2 * length * width)), [&](int64_t begin, int64_t end) {
    // Copies, which no store can change.
    const auto walk = [step = each, length = length, inner = inner, is_reversed = is_reversed](
                          State* states, auto count, int64_t corner) {
      for (int64_t done = 0; done < length; ++done) {
        const int64_t position = is_reversed ? length - 1 - done : done;
        for (int64_t c = 0; c < count; ++c) step(states[c], corner + position * inner + c, position);
      }
    };
    const Scratch<State> states(width);
    for (int64_t task = begin; task < end; ++task) {
      if (inner == 1) {
        State only{};
        walk(&only, std::integral_constant<int, 1>(), task * length);
        continue;
      }
      const int64_t column = task % strips * width;
      std::fill_n(states.data(), width, State{});
      walk(states.data(), std::min(width, inner - column), task / strips * length * inner + column);
    }
  });
}

// `extremes` may be null.
template <class T, bool IsLargest>
void find_records(const Tensor& x, int dim, T* extremes, int64_t* positions) {
  struct Record {
    T value;
    int64_t position;
  };
  const Tensor lanes = contiguous(x, dtype_of<T>());
  walk_lanes<Record>(
      x, dim, false,
      [extremes, positions, values = lanes.data<T>()](Record& record, int64_t i, int64_t position) {
        const T value = values[i];
        // Most lose at the first test. Only a NaN follows a NaN.
        if (!(IsLargest ? value < record.value : value > record.value) || position == 0) [[unlikely]] {
          if (position == 0 || !std::isnan(record.value) || std::isnan(value)) record = {value, position};
        }
        positions[i] = record.position;
        if (extremes) extremes[i] = record.value;
      });
}

}  // namespace

void running_extreme(const Tensor& x, int dim, bool is_largest, const Tensor& indices) {
  const Staged positions(indices, DType::Int64);
  const auto find = [&]<class T>(T) {
    (is_largest ? find_records<T, true> : find_records<T, false>)(x, dim, nullptr, positions.data<int64_t>());
  };
  is_floating(x.dtype()) ? with_real_type(x.dtype(), find) : find(int64_t{});
  positions.commit();
}

void hold_records(const Tensor& x, int dim, bool is_largest, const Tensor& values, const Tensor& positions) {
  with_real_type(x.dtype(), [&]<class T>(T) {
    (is_largest ? find_records<T, true> : find_records<T, false>)(x, dim, values.data<T>(),
                                                                  positions.data<int64_t>());
  });
}

void hold_records_backward(const Tensor& seed, const Tensor& positions, int dim, const Tensor& dx) {
  const Tensor seeds = contiguous(seed, dx.dtype());
  const Tensor places = contiguous(positions, DType::Int64);
  with_real_type(dx.dtype(), [&]<class T>(T) {
    walk_lanes<double>(dx, dim, true,
                       [from = seeds.data<T>(), records = places.data<int64_t>(), to = dx.data<T>()](
                           double& later, int64_t i, int64_t position) {
                         later += from[i];
                         to[i] = records[i] == position ? static_cast<T>(std::exchange(later, 0)) : 0;
                       });
  });
}

}  // namespace tg::kernels::cpu
