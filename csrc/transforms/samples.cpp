#include "transforms/samples.h"

#include "kernels/checks.h"
#include "kernels/copy.h"
#include "kernels/map.h"

namespace tg {
namespace {

constexpr int64_t kSamples = 32;
constexpr int64_t kWordsEach = kSamples * 2;  // enough for complex128

bool is_sampled(const Tensor& value) { return value.device() == Device::Cuda && value.numel() > 0; }

// A view of at most kSamples elements, evenly spaced along each dimension. The dimensions take turns to
// double their share.
Tensor lattice_of(const Tensor& value) {
  Shape counts(value.rank(), 1);
  for (int64_t total = 1, before = 0; std::exchange(before, total) != total;) {
    for (int d = value.rank() - 1; d >= 0; --d) {
      const int64_t doubled = std::min(2 * counts[d], value.size(d));
      if (const int64_t more = total / counts[d] * doubled; more <= kSamples) {
        total = more;
        counts[d] = doubled;
      }
    }
  }
  Strides strides = value.strides();
  int64_t first = 0;
  for (int d = 0; d < value.rank(); ++d) {
    const int64_t step = value.size(d) / counts[d];
    first += step / 2 * strides[d];
    strides[d] *= step;
  }
  return value.restrided(counts, strides, first);
}

void copy_samples(const std::vector<Tensor>& values, const Tensor& words) {
  std::vector<std::pair<Tensor, Tensor>> copies;
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    if (!is_sampled(values[i])) continue;
    const Tensor lattice = lattice_of(values[i]);
    copies.emplace_back(lattice,
                        Tensor(Ref<Storage>::share(words.storage()), i * kWordsEach * item_size(DType::Int64),
                               lattice.shape(), contiguous_strides(lattice.shape()), lattice.dtype()));
  }
  Operands sources;
  Operands targets;
  for (const auto& [source, target] : copies) {
    sources.add(source);
    targets.add(target);
  }
  if (!copies.empty()) kernels::copy_each(sources, targets);
}

}  // namespace

uint64_t sample_of(const Tensor& value) {
  constexpr uint64_t kGolden = 0x9E3779B97F4A7C15;
  const int64_t count = value.device() == Device::Cpu ? value.numel() : 0;
  const int64_t size = item_size(value.dtype());
  uint64_t hash = 0;
  for (int64_t i = 0; i < std::min(count, kSamples); ++i) {
    int64_t position = count <= kSamples ? i : static_cast<int64_t>((i + 1) * kGolden % count);
    const std::byte* element = value.bytes();
    for (int d = value.rank() - 1; d >= 0; position /= value.size(d--))
      element += position % value.size(d) * value.stride(d) * size;
    for (int64_t k = 0; k < size; ++k) hash = (hash + std::to_integer<uint64_t>(element[k]) + 1) * kGolden;
  }
  return hash;
}

void GpuSamples::take(const std::vector<Tensor>& values) {
  if (std::ranges::none_of(values, is_sampled)) return;
  words_ = Tensor::empty({std::ssize(values) * kWordsEach}, DType::Int64, Device::Cuda);
  kernels::fill_zero(words_);
  copy_samples(values, words_);
}

void GpuSamples::compare(const std::vector<Tensor>& values, const std::string& message) const {
  if (!words_) return;
  const Tensor again = kernels::copied(words_, DType::Int64);
  copy_samples(values, again);
  const Tensor are_equal = Tensor::empty(words_.shape(), DType::Bool, Device::Cuda);
  kernels::map(Fn::Eq, DType::Int64, {&words_, &again}, are_equal);
  kernels::require(are_equal, message, ErrorKind::Runtime);
}

}  // namespace tg
