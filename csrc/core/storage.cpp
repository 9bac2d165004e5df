#include "core/storage.h"

#include "core/allocator.h"
#include "core/witness.h"

namespace tg {
namespace {

// A small tensor's elements follow its Storage in one block.
constexpr int64_t kHeaderBytes = 64;
static_assert(sizeof(Storage) <= kHeaderBytes);

bool fits_inline(int64_t bytes) { return kHeaderBytes + bytes <= static_cast<int64_t>(kSmallBlock); }

}  // namespace

Storage::Storage(std::byte* data, int64_t bytes) : data_(data), bytes_(bytes) {
  if (MemoryWitness* witness = memory_witness()) [[unlikely]]
    witness->created(*this);
}

Ref<Storage> Storage::create(int64_t bytes) {
  if (fits_inline(bytes)) {
    auto* block = static_cast<std::byte*>(allocate(kHeaderBytes + bytes));
    return Ref<Storage>::adopt(new (block) Storage(block + kHeaderBytes, bytes));
  }
  auto storage = Ref<Storage>::adopt(new (allocate(kHeaderBytes)) Storage(nullptr, 0));
  storage->data_ = static_cast<std::byte*>(allocate(bytes));
  storage->bytes_ = bytes;
  return storage;
}

Ref<Storage> Storage::borrow(void* data, int64_t bytes, std::shared_ptr<void> owner, bool is_writable) {
  auto* storage = new (allocate(kHeaderBytes)) Storage(static_cast<std::byte*>(data), bytes);
  storage->owner_ = std::move(owner);
  storage->is_writable_ = is_writable;
  return Ref<Storage>::adopt(storage);
}

Ref<Storage> Storage::stand_in() {
  static char nobody;
  return borrow(nullptr, 0, std::shared_ptr<void>(std::shared_ptr<void>(), &nobody), true);
}

void Storage::destroy() noexcept {
  if (MemoryWitness* witness = memory_witness()) [[unlikely]]
    witness->destroyed(*this);
  int64_t block_bytes = kHeaderBytes;
  if (!is_borrowed()) {
    if (fits_inline(bytes_)) {
      block_bytes += bytes_;
    } else {
      deallocate(data_, bytes_);
    }
  }
  this->~Storage();
  deallocate(this, block_bytes);
}

}  // namespace tg
