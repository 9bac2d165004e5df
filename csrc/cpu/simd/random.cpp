// The random stream, and dropout.
#include "cpu/simd/random.h"

namespace tg::simd::TG_ISA {
namespace {

using Words = Vec<uint64_t>;

// The stream comes in groups of 16 counters: their first words, then their second ones, and so on.
// The order is the same on every instruction set.
constexpr int64_t kGroupCounters = 16;
constexpr int64_t kGroupWords = 4 * kGroupCounters;

TG_INLINE Words multiply_low_halves(Words a, uint64_t b) {
  const auto factor = splat<Words>(b);
#ifdef __AVX512F__
  return __builtin_bit_cast(Words, _mm512_maskz_mul_epu32(0xff, __builtin_bit_cast(__m512i, a),
                                                          __builtin_bit_cast(__m512i, factor)));
#elif defined(__AVX2__)
  return __builtin_bit_cast(
      Words, _mm256_mul_epu32(__builtin_bit_cast(__m256i, a), __builtin_bit_cast(__m256i, factor)));
#elif defined(__SSE2__)
  return __builtin_bit_cast(
      Words, _mm_mul_epu32(__builtin_bit_cast(__m128i, a), __builtin_bit_cast(__m128i, factor)));
#else
  return a * factor;
#endif
}

TG_INLINE void fill_group(const RandomKey& key, int64_t group, uint32_t* words) {
  constexpr uint64_t kLow = 0xffffffff;
  for (int64_t lane = 0; lane < kGroupCounters; lane += kLanes<uint64_t>) {
    const Words position = __builtin_bit_cast(Words, lane_numbers<Words>() + (group * kGroupCounters + lane));
    Words counter[4] = {position & kLow, position >> 32, splat<Words>(key.stream & kLow),
                        splat<Words>(key.stream >> 32)};
    philox(counter, key.seed, [](Words a, uint64_t b) TG_LAMBDA_INLINE { return multiply_low_halves(a, b); });
    for (int j = 0; j < 4; ++j) {
      const auto narrow = __builtin_convertvector(counter[j], Vec<uint32_t, kLanes<uint64_t>>);
      __builtin_memcpy(words + j * kGroupCounters + lane, &narrow, sizeof narrow);
    }
  }
}

void random_words(const RandomKey& key, int64_t first, int64_t count, uint32_t* words) {
  for (int64_t done = 0; done < count;) {
    const int64_t skipped = (first + done) % kGroupWords;
    const int64_t taken = smaller(kGroupWords - skipped, count - done);
    uint32_t group[kGroupWords];
    fill_group(key, (first + done) / kGroupWords, taken == kGroupWords ? words + done : group);
    if (taken < kGroupWords) __builtin_memcpy(words + done, group + skipped, taken * sizeof(uint32_t));
    done += taken;
  }
}

}  // namespace

template <class T>
void dropout(const DropRule& rule, int64_t first_word, const T* x, T* y, int64_t count) {
  constexpr int64_t kRun = 1024;
  const auto scale = static_cast<T>(rule.scale);
  const auto last_dropped = static_cast<uint32_t>(rule.threshold - 1);
  const bool keeps_all = rule.threshold == 0;
  for (int64_t start = 0; start < count; start += kRun) {
    const int64_t run = smaller(kRun, count - start);
    uint32_t words[kRun];
    random_words(rule.key, first_word + start, run, words);
    for_vectors<T>(run, [&](auto at) TG_LAMBDA_INLINE {
      Vec<uint32_t, kLanes<T>> bits;
      __builtin_memcpy(&bits, words + at.index, sizeof bits);
      const auto is_kept = __builtin_convertvector(bits > last_dropped, Bits<Vec<T>>);
      const Vec<T> kept = x ? at.load(x + start) * scale : splat<Vec<T>>(scale);
      at.store(y + start, keeps_all ? kept : (is_kept ? kept : Vec<T>{}));
    });
  }
}

template void dropout(const DropRule&, int64_t, const float*, float*, int64_t);
template void dropout(const DropRule&, int64_t, const double*, double*, int64_t);

void install_random(Table& table) {
  table.random_words = random_words;
  table.f32.dropout = dropout<float>;
  table.f64.dropout = dropout<double>;
}

}  // namespace tg::simd::TG_ISA
