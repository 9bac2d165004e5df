#include "cpu/index/tallies.h"

#include <cmath>

#include "core/allocator.h"
#include "cpu/even_split.h"
#include "cpu/index/rows.h"
#include "cpu/isa.h"

namespace tg::kernels::cpu {
namespace {

// A sum of terms of type T, in a type that loses next to nothing.
template <class T>
struct Tally {
  std::conditional_t<std::is_integral_v<T>, uint64_t, double> sum;

  void add(T term) { sum += term; }
  void add(const Tally& other) { sum += other.sum; }
  T total() const { return static_cast<T>(sum); }
};

// Knuth's two-sum finds what each addition rounds away.
template <>
struct Tally<double> {
  double sum, error;

  void add(double term) {
    const double next = sum + term;
    const double taken = next - sum;
    error += (sum - (next - taken)) + (term - taken);
    sum = next;
  }
  void add(const Tally& other) {
    add(other.sum);
    error += other.error;
  }
  double total() const { return std::isfinite(error) && error != 0 ? sum + error : sum; }
};

template <class T>
void tally_blocks(const Tensor& table, const Tensor& index, const Tensor& terms) {
  constexpr int64_t kMostBlocks = 64;
  const int64_t count = index.numel();
  const int64_t size = table.numel();
  const int64_t grain = even_grain(count, std::max({grain_for(2), 8 * size, count / kMostBlocks}));
  // Among few places, terms take turns in four tallies, and so do not wait for one another.
  const int shift = size <= 64 ? 2 : 0;
  const int64_t room = (size << shift) + 16;  // which keeps the blocks' cache lines apart
  const int64_t blocks = ceil_div(count, grain);
  const Scratch<Tally<T>> all(blocks * room);
  parallel_ranges(count, grain, [&](int64_t begin, int64_t end) {
    Tally<T>* const tallies = &all[begin / grain * room];
    std::fill_n(tallies, room, Tally<T>{static_cast<decltype(tallies->sum)>(-0.0)});
    const int64_t* places = index.data<int64_t>();
    const T* values = terms.data<T>();
    const int64_t step = terms.stride(0);
    const auto add = [=, apart = shift > 0 ? size : 0](int64_t i, int turn) {
      tallies[turn * apart + place_inside(places[i], size)].add(values[i * step]);
    };
    for (; begin + 4 <= end; begin += 4) {
#pragma GCC unroll 4
      for (int turn = 0; turn < 4; ++turn) add(begin + turn, turn);
    }
    for (; begin < end; ++begin) add(begin, 0);
  });
  parallel_ranges(size, grain_for(4 * blocks), [&](int64_t begin, int64_t end) {
    for (int64_t place = begin; place < end; ++place) {
      T& result = table.data<T>()[place * table.stride(0)];
      Tally<T> sum{static_cast<decltype(sum.sum)>(result)};
      for (int64_t block = 0; block < blocks; ++block) {
        for (int turn = 0; turn < 1 << shift; ++turn) sum.add(all[block * room + turn * size + place]);
      }
      result = sum.total();
    }
  });
}

}  // namespace

void add_by_tallies(const Tensor& table, const Tensor& index, const Tensor& terms) {
  if (table.dtype() == DType::Int64) return tally_blocks<int64_t>(table, index, terms);
  with_real_type(table.dtype(), [&]<class T>(T) { tally_blocks<T>(table, index, terms); });
}

}  // namespace tg::kernels::cpu
