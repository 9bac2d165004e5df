#include "core/storage.h"

#include <array>
#include <cstring>

#include "core/allocator.h"
#include "core/witness.h"
#include "core/writes/write_log.h"

namespace tg {
namespace {

// A small tensor's elements follow its Storage in one block.
constexpr int64_t kHeaderBytes = 64;
static_assert(sizeof(Storage) <= kHeaderBytes);

bool fits_inline(int64_t bytes) { return kHeaderBytes + bytes <= static_cast<int64_t>(kSmallBlock); }

// Meta tensors get addresses at which there is nothing, so that they overlap only their own views.
std::byte* allocate_elements(int64_t bytes, Device device) {
  if (device == Device::Cpu) return static_cast<std::byte*>(allocate(bytes));
  if (device == Device::Cuda) return bytes > 0 ? allocate_on_gpu(bytes) : nullptr;
  constexpr uint64_t kNowhere = uint64_t{1} << 62;
  static std::atomic<uint64_t> taken{0};
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<std::byte*>(kNowhere +
                                      taken.fetch_add((bytes / 64 + 1) * uint64_t{64}) % (kNowhere / 2));
}

}  // namespace

Storage::Storage(std::byte* data, int64_t bytes, Device device)
    : device_(device), data_(data), bytes_(bytes) {
  if (MemoryWitness* witness = memory_witness()) [[unlikely]]
    witness->created(*this);
}

Ref<Storage> Storage::create(int64_t bytes, Device device) {
  if (device == Device::Cpu && fits_inline(bytes)) {
    auto* block = static_cast<std::byte*>(allocate(kHeaderBytes + bytes));
    auto storage = Ref<Storage>::adopt(new (block) Storage(block + kHeaderBytes, bytes, device));
    storage->is_inline_ = true;
    return storage;
  }
  auto storage = Ref<Storage>::adopt(new (allocate(kHeaderBytes)) Storage(nullptr, 0, device));
  storage->data_ = allocate_elements(bytes, device);
  storage->bytes_ = bytes;
  return storage;
}

Ref<Storage> Storage::borrow(void* data, int64_t bytes, std::shared_ptr<void> owner, bool is_writable,
                             Device device) {
  auto* storage = new (allocate(kHeaderBytes)) Storage(static_cast<std::byte*>(data), bytes, device);
  storage->owner_ = std::move(owner);
  storage->is_writable_ = is_writable;
  return Ref<Storage>::adopt(storage);
}

Ref<Storage> Storage::stand_in(Device device) {
  static char nobody;
  return borrow(nullptr, 0, std::shared_ptr<void>(std::shared_ptr<void>(), &nobody), true, device);
}

// Whoever else holds the storage may hold its old address too, as an array or a running kernel does.
void Storage::move_to(void* data, std::shared_ptr<void> owner) {
  auto homes = std::make_shared<std::array<std::shared_ptr<void>, 2>>();
  std::shared_ptr<void> old = owner_;
  std::memcpy(data, data_, bytes_);
  if (!is_borrowed() && !is_inline_)
    old = {data_, [bytes = bytes_](void* block) { deallocate(block, bytes); }};
  *homes = {std::move(owner), has_one_owner() ? nullptr : old};
  owner_ = std::move(homes);
  data_ = static_cast<std::byte*>(data);
  is_writable_ = true;
}

void Storage::start_write_log() {
  if (write_log()) return;
  auto* log = new WriteLog;
  if (WriteLog* none = nullptr; !write_log_.compare_exchange_strong(none, log)) delete log;
}

void Storage::destroy() noexcept {
  if (MemoryWitness* witness = memory_witness()) [[unlikely]]
    witness->destroyed(*this);
  const int64_t block_bytes = kHeaderBytes + (is_inline_ ? bytes_ : 0);
  if (!is_inline_ && !is_borrowed() && data_) {
    if (device_ == Device::Cpu) deallocate(data_, bytes_);
    if (device_ == Device::Cuda) deallocate_on_gpu(data_, bytes_);
  }
  delete write_log();
  this->~Storage();
  deallocate(this, block_bytes);
}

}  // namespace tg
