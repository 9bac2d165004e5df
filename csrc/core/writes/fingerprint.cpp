#include "core/writes/fingerprint.h"

#include "core/thread_pool.h"

namespace tg {
namespace {

constexpr uint64_t kGolden = 0x9E3779B97F4A7C15;

// The two halves of a full product, so that every bit of the word reaches every bit of the result.
uint64_t scrambled(uint64_t word, uint64_t salt) {
  const __uint128_t product = static_cast<__uint128_t>(word ^ salt) * 0xD6E8FEB86659FD93;
  return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
}

// `outer` are the dimensions that lead from one run of bytes to the next.
uint64_t fingerprint_of_runs(const Tensor& tensor, std::span<const int64_t> outer, int64_t offset,
                             int64_t run) {
  if (outer.empty()) return fingerprint_of(tensor.bytes() + offset, run, offset);
  uint64_t total = 0;
  const int64_t step = tensor.stride(outer[0]) * item_size(tensor.dtype());
  for (int64_t i = 0; i < tensor.size(outer[0]); ++i)
    total += fingerprint_of_runs(tensor, outer.subspan(1), offset + i * step, run);
  return total;
}

}  // namespace

// A sum over the words, each salted by its position, so any division of the work gives the same result.
uint64_t fingerprint_of(const std::byte* data, int64_t bytes, int64_t position) {
  constexpr int64_t kWord = sizeof(uint64_t);
  const auto sum_of = [&](int64_t begin, int64_t end) {
    uint64_t sum = 0;
    uint64_t salt = (position + begin) * kGolden;
#pragma GCC unroll 4
    for (int64_t i = begin; i < end; ++i) {
      uint64_t word = 0;
      std::memcpy(&word, data + i * kWord, kWord);
      sum += scrambled(word, salt += kGolden);
    }
    return sum;
  };
  const int64_t words = bytes / kWord;
  uint64_t rest = 0;
  if (bytes % kWord != 0) std::memcpy(&rest, data + words * kWord, bytes % kWord);
  if (words <= grain_for(1)) return scrambled(rest, (position - 1) * kGolden) + sum_of(0, words);
  std::atomic<uint64_t> total = scrambled(rest, (position - 1) * kGolden);
  parallel_ranges(words, grain_for(1), [&](int64_t begin, int64_t end) { total += sum_of(begin, end); });
  return total;
}

uint64_t fingerprint_of(const Tensor& tensor) {
  if (tensor.numel() == 0 || tensor.device() == Device::Meta) return 0;
  if (tensor.device() == Device::Cuda) return fingerprint_on_gpu(tensor);
  Shape outer;
  for (int d = 0; d < tensor.rank(); ++d) {
    if (tensor.size(d) > 1 && tensor.stride(d) != 0) outer.push_back(d);
  }
  std::ranges::sort(outer, std::greater(), [&](int64_t d) { return tensor.stride(d); });
  int64_t run = 1;
  for (; !outer.empty() && tensor.stride(outer.back()) == run; outer.pop_back())
    run *= tensor.size(outer.back());
  return fingerprint_of_runs(tensor, outer, 0, run * item_size(tensor.dtype()));
}

}  // namespace tg
