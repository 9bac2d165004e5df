#include "kernels/fingerprint.h"

#include "core/thread_pool.h"

namespace tg::kernels::cpu {
namespace {

constexpr uint64_t kGolden = 0x9E3779B97F4A7C15;

// The two halves of a full product, so that every bit of the word reaches every bit of the result.
uint64_t scrambled(uint64_t word, uint64_t salt) {
  const __uint128_t product = static_cast<__uint128_t>(word ^ salt) * 0xD6E8FEB86659FD93;
  return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
}

}  // namespace

// A sum over the words, each salted by its position, so any division of the work gives the same result.
void fingerprint(const Tensor& x, const Tensor& out) {
  constexpr int64_t kWord = sizeof(uint64_t);
  const std::byte* data = x.bytes();
  const int64_t bytes = x.numel() * item_size(x.dtype());
  uint64_t rest = 0;
  if (bytes % kWord != 0) std::memcpy(&rest, data + bytes / kWord * kWord, bytes % kWord);
  std::atomic<uint64_t> total = scrambled(rest, -kGolden);
  parallel_ranges(bytes / kWord, grain_for(1), [&](int64_t begin, int64_t end) {
    uint64_t sum = 0;
    uint64_t salt = begin * kGolden;
#pragma GCC unroll 4
    for (int64_t i = begin; i < end; ++i) {
      uint64_t word = 0;
      std::memcpy(&word, data + i * kWord, kWord);
      sum += scrambled(word, salt += kGolden);
    }
    total += sum;
  });
  *out.data<uint64_t>() = total;
}

}  // namespace tg::kernels::cpu
