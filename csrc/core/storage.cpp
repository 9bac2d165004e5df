#include "core/storage.h"

#include <array>
#include <cstring>

#include "core/allocator.h"
#include "core/witness.h"
#include "core/writes/loans.h"
#include "core/writes/write_log.h"

namespace tg {
namespace {

// A small tensor's elements follow its Storage in one block.
constexpr int64_t kHeaderBytes = 64, kRoomUnit = 16;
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

void deallocate_elements(std::byte* data, int64_t bytes, Device device) {
  if (device == Device::Cpu) deallocate(data, bytes);
  if (device == Device::Cuda) deallocate_on_gpu(data, bytes);
}

}  // namespace

Storage::Storage(std::byte* data, int64_t bytes, Device device)
    : device_(device), data_(data), bytes_(bytes) {
  if (MemoryWitness* witness = memory_witness()) [[unlikely]]
    witness->created(*this);
}

Ref<Storage> Storage::create(int64_t bytes, Device device) {
  if (device == Device::Cpu && fits_inline(bytes)) {
    const int64_t room = bytes / kRoomUnit + (bytes == 0 || bytes % kRoomUnit != 0 ? 1 : 0);
    auto* block = static_cast<std::byte*>(allocate(kHeaderBytes + room * kRoomUnit));
    auto storage = Ref<Storage>::adopt(new (block) Storage(block + kHeaderBytes, bytes, device));
    storage->inline_room_ = static_cast<uint8_t>(room);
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
  if (!is_writable) storage->set(kReadOnly);
  return Ref<Storage>::adopt(storage);
}

Ref<Storage> Storage::stand_in(Device device) {
  static char nobody;
  return borrow(nullptr, 0, std::shared_ptr<void>(std::shared_ptr<void>(), &nobody), true, device);
}

bool Storage::has_block_of_elements() const { return inline_room_ == 0 && !is_borrowed() && data_; }

// Whoever else holds the storage may hold its old address too, as an array or a running kernel does.
void Storage::take(void* data, std::shared_ptr<void> owner) {
  auto homes = std::make_shared<std::array<std::shared_ptr<void>, 2>>();
  std::shared_ptr<void> old = owner_;
  if (has_block_of_elements())
    old = {data_, [bytes = bytes_, device = device_](std::byte* block) {
             deallocate_elements(block, bytes, device);
           }};
  *homes = {std::move(owner), has_one_owner() ? nullptr : old};
  owner_ = std::move(homes);
  data_ = static_cast<std::byte*>(data);
}

void Storage::move_to(void* data, std::shared_ptr<void> owner) {
  std::memcpy(data, data_, bytes_);
  take(data, std::move(owner));
  for (const Flag flag : {kReadOnly, kGrown, kForeign}) clear(flag);
}

void Storage::grow_into(const Ref<Storage>& larger) {
  take(larger->data(), std::make_shared<Ref<Storage>>(larger));
  bytes_ = larger->bytes();
  set(kGrown);
}

void Storage::count_loan(int change) {
  uint8_t count = loans_.load(std::memory_order_relaxed);
  while (count != UINT8_MAX &&
         !loans_.compare_exchange_weak(count, count + change, std::memory_order_relaxed)) {
  }
}

void Storage::start_write_log() {
  if (write_log()) return;
  auto* log = new WriteLog;
  if (WriteLog* none = nullptr; !write_log_.compare_exchange_strong(none, log)) delete log;
}

void Storage::destroy() noexcept {
  if (MemoryWitness* witness = memory_witness()) [[unlikely]]
    witness->destroyed(*this);
  const int64_t block_bytes = kHeaderBytes + inline_room_ * kRoomUnit;
  if (has_block_of_elements()) deallocate_elements(data_, bytes_, device_);
  if (has(kSealed)) drop_seal(*this);
  delete write_log();
  this->~Storage();
  deallocate(this, block_bytes);
}

}  // namespace tg
