// Philox 4x32-10 (Salmon et al., 2011): random bits as a pure function of a key and a position.
#pragma once

#include <cstdint>

namespace tg {

// Names one endless stream of 32-bit words. Each random op gets a stream of its own.
struct RandomKey {
  uint64_t seed, stream;
};

// An element is dropped when its random word is below `threshold`, and otherwise multiplied by `scale`.
struct DropRule {
  RandomKey key;
  uint64_t threshold;
  double scale;
};

// Turns a counter into four random words. `Word` is uint64_t or a vector of them, holding 32 bits each,
// and `multiply` gives the full product of two. Static, so that each instruction set has its own copy.
template <class Word, class Multiply>
static inline void philox(Word (&counter)[4], uint64_t seed, Multiply multiply) {
  constexpr uint64_t kLow = 0xffffffff;
  uint64_t key[2] = {seed & kLow, seed >> 32};
  for (int round = 0; round < 10; ++round) {
    const Word first = multiply(counter[0], 0xD2511F53);
    const Word second = multiply(counter[2], 0xCD9E8D57);
    counter[0] = (second >> 32) ^ counter[1] ^ key[0];
    counter[1] = second & kLow;
    counter[2] = (first >> 32) ^ counter[3] ^ key[1];
    counter[3] = first & kLow;
    key[0] = (key[0] + 0x9E3779B9) & kLow;
    key[1] = (key[1] + 0xBB67AE85) & kLow;
  }
}

}  // namespace tg
