// A key's stream of random words, in the CPU's order. For device code only.
//
// One Philox counter gives four words. The stream comes in groups of 16 counters: their first words, then
// their second ones, and so on. So a counter's words lie kGroupCounters apart.
#pragma once

#include "cuda/common/arguments.cuh"

namespace tg::gpu {

inline constexpr int kGroupCounters = 16;
inline constexpr int kGroupWords = 4 * kGroupCounters;

// Word j is at first_position_of(counter) + j * kGroupCounters in the stream.
TG_INLINE Array<uint32_t, 4> words_of_counter(const RandomKey& key, uint64_t counter) {
  uint64_t words[4] = {counter & 0xffffffff, counter >> 32, key.stream & 0xffffffff, key.stream >> 32};
  philox(words, key.seed, [](uint64_t a, uint32_t b) { return uint64_t{static_cast<uint32_t>(a)} * b; });
  return {static_cast<uint32_t>(words[0]), static_cast<uint32_t>(words[1]), static_cast<uint32_t>(words[2]),
          static_cast<uint32_t>(words[3])};
}

TG_INLINE uint64_t first_position_of(uint64_t counter) {
  return counter / kGroupCounters * kGroupWords + counter % kGroupCounters;
}

// The counter that gives a position's word, and which of its four words that is.
TG_INLINE uint64_t counter_of(uint64_t position) {
  return position / kGroupWords * kGroupCounters + position % kGroupCounters;
}
TG_INLINE int word_number_of(uint64_t position) { return position / kGroupCounters % 4; }

// This throws three words away, so a hot loop should use words_of_counter.
TG_INLINE uint32_t random_word(const RandomKey& key, uint64_t position) {
  const Array<uint32_t, 4> words = words_of_counter(key, counter_of(position));
  const int j = word_number_of(position);
  return j == 0 ? words[0] : j == 1 ? words[1] : j == 2 ? words[2] : words[3];
}

// Dropout keeps an element whose word is at least the threshold of kernels::drop_rule.
TG_INLINE bool is_kept(uint32_t word, uint64_t threshold) { return word >= threshold; }

}  // namespace tg::gpu
