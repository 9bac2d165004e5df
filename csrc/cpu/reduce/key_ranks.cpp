// Numbering the distinct places of a sparse tensor. A key and its position share one word, so this takes a
// quarter of the memory of `unique`.
#include <bit>
#include <numeric>

#include "core/allocator.h"
#include "kernels/copy.h"
#include "kernels/host/sparse.h"

namespace tg::kernels::cpu {
namespace {

// Sorts by bits [first_bit, end_bit), least significant digit first, and returns the buffer that has the
// result.
uint64_t* sort_by_bits(uint64_t* words, uint64_t* spare, int64_t count, int first_bit, int end_bit) {
  constexpr int kWidestDigit = 12;
  const int widest = std::clamp<int>(std::bit_width(static_cast<uint64_t>(count)), 4, kWidestDigit);
  const int passes = (end_bit - first_bit + widest - 1) / widest;
  const int digit_bits = passes > 0 ? (end_bit - first_bit + passes - 1) / passes : 0;
  const uint64_t mask = (uint64_t{1} << digit_bits) - 1;
  const Scratch<int64_t> starts(int64_t{1} << digit_bits);
  for (int shift = first_bit; shift < end_bit; shift += digit_bits) {
    std::fill_n(starts.data(), mask + 1, 0);
    const auto start_of = [&](uint64_t word) -> int64_t& { return starts.data()[word >> shift & mask]; };
    for (int64_t i = 0; i < count; ++i) ++start_of(words[i]);
    std::exclusive_scan(starts.data(), starts.data() + mask + 1, starts.data(), int64_t{0});
    for (int64_t i = 0; i < count; ++i) spare[start_of(words[i])++] = words[i];
    std::swap(words, spare);
  }
  return words;
}

}  // namespace

void key_ranks(const Tensor& keys, const Tensor& out) {
  const int64_t count = keys.numel();
  if (count == 0) return;
  const Staged ranks(out, DType::Int64);
  const Scratch<uint64_t> words(count);
  const Scratch<uint64_t> spare(count);
  std::copy_n(contiguous(keys, DType::Int64).data<uint64_t>(), count, words.data());
  const int key_bits =
      std::bit_width(std::reduce(words.data(), words.data() + count, uint64_t{0}, std::bit_or()));
  const int position_bits = std::bit_width(static_cast<uint64_t>(count));
  // `key` and `position` read the i-th entry in sorted order.
  const auto number = [&](const auto& key, const auto& position) {
    for (int64_t i = 0, rank = 0; i < count; ++i) {
      rank += i > 0 && key(i) != key(i - 1) ? 1 : 0;
      ranks.data<int64_t>()[position(i)] = rank;
    }
  };
  if (key_bits + position_bits <= 64) {
    for (int64_t i = 0; i < count; ++i) words[i] = words[i] << position_bits | i;
    const uint64_t* sorted =
        sort_by_bits(words.data(), spare.data(), count, position_bits, position_bits + key_bits);
    number([&](int64_t i) { return sorted[i] >> position_bits; },
           [&](int64_t i) { return sorted[i] & ((uint64_t{1} << position_bits) - 1); });
  } else {
    std::iota(spare.data(), spare.data() + count, 0);
    std::sort(spare.data(), spare.data() + count,
              [&](uint64_t a, uint64_t b) { return words.data()[a] < words.data()[b]; });
    number([&](int64_t i) { return words.data()[spare[i]]; }, [&](int64_t i) { return spare[i]; });
  }
  ranks.commit();
}

}  // namespace tg::kernels::cpu
