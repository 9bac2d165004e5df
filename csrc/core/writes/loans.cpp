#include "core/writes/loans.h"

#include <map>
#include <mutex>
#include <unordered_map>

#include "core/fork_safe_mutex.h"
#include "core/writes/fingerprint.h"

namespace tg {
namespace {

// Bounds a seal's memory. A write is blamed on every saved value that shares its block.
constexpr int64_t kMostBlocks = 1024;

// The blocks of a storage that have been lent since an op last wrote to it, as they were then.
struct Seal {
  uint64_t version = 0;
  int64_t bytes = 0, block_bytes = 0;
  std::map<int64_t, uint64_t> fingerprints;

  // The first block that the tensor reaches, and the last.
  std::pair<int64_t, int64_t> blocks_of(const Tensor& tensor) const {
    const Extent extent = extent_of(tensor.shape(), tensor.strides());
    const int64_t size = item_size(tensor.dtype());
    return {(tensor.byte_offset() + extent.lowest * size) / block_bytes,
            (std::min(tensor.byte_offset() + (extent.highest + 1) * size, bytes) - 1) / block_bytes};
  }
  uint64_t fingerprint(Storage& storage, int64_t block) const {
    const int64_t first = block * block_bytes;
    return fingerprint_of(
        {Ref<Storage>::share(storage), first, {std::min(block_bytes, bytes - first)}, {1}, DType::UInt8});
  }
};

struct Seals {
  ForkSafeMutex mutex;
  std::unordered_map<const Storage*, Seal> by_storage;
};

Seals& seals() {
  static auto* const all = new Seals;
  return *all;
}

// Null if an op has written since. The caller holds the lock.
Seal* seal_of(Storage& storage) {
  const auto entry = seals().by_storage.find(&storage);
  if (entry == seals().by_storage.end()) return nullptr;
  if (entry->second.version == storage.version()) return &entry->second;
  seals().by_storage.erase(entry);
  storage.clear(Storage::kSealed);
  return nullptr;
}

bool has_seal(Storage& storage) {
  const std::scoped_lock lock(seals().mutex);
  return seal_of(storage) != nullptr;
}

}  // namespace

Loan::Loan(Tensor lent) : tensor(std::move(lent)) {
  Storage& storage = tensor.storage();
  if (storage.has(Storage::kSaved) && storage.is_writable() && tensor.numel() > 0) {
    const std::scoped_lock lock(seals().mutex);
    Seal* seal = seal_of(storage);
    if (!seal) {
      const int64_t size = item_size(tensor.dtype());
      const int64_t blocks = tensor.device() == Device::Cpu ? kMostBlocks : 1;  // each one waits for a GPU
      seal = &(seals().by_storage[&storage] = {storage.version(), storage.bytes(),
                                               ceil_div(storage.bytes(), blocks * size) * size});
      storage.set(Storage::kSealed);
    }
    for (auto [block, last] = seal->blocks_of(tensor); block <= last; ++block) {
      if (!seal->fingerprints.contains(block)) seal->fingerprints[block] = seal->fingerprint(storage, block);
    }
  }
  storage.begin_loan();
}

uint64_t fingerprint_if_exposed(const Tensor& saved) {
  Storage& storage = saved.storage();
  if (storage.has(Storage::kForeign) || storage.is_lent() || has_seal(storage))
    return fingerprint_of(saved) | 1;
  storage.set(Storage::kSaved);
  return 0;
}

bool differs_from(const Tensor& saved, uint64_t fingerprint) {
  if (fingerprint != 0) return (fingerprint_of(saved) | 1) != fingerprint;
  const std::scoped_lock lock(seals().mutex);
  const Seal* seal = seal_of(saved.storage());
  if (!seal || saved.numel() == 0) return false;
  const auto [first, last] = seal->blocks_of(saved);
  return std::any_of(
      seal->fingerprints.lower_bound(first), seal->fingerprints.upper_bound(std::max(first, last)),
      [&](const auto& entry) { return seal->fingerprint(saved.storage(), entry.first) != entry.second; });
}

void drop_seal(const Storage& storage) noexcept {
  const std::scoped_lock lock(seals().mutex);
  seals().by_storage.erase(&storage);
}

}  // namespace tg
