// Device memory, pinned memory, and the copies between them. Device memory is mapped without access, but
// while queued work runs, so the host crashes at once if it touches any, as it would with a GPU.
#include <sys/mman.h>

#include <map>

#include "double.h"

namespace {

constexpr size_t kAlignment = 256, kPage = 4096, kHugePage = 2 << 20;

struct Allocation {
  size_t bytes;
  bool is_pinned;
  bool is_hidden = false;
};

// Never destroyed, since tensors are freed until the process ends.
auto& allocations = *new std::map<char*, Allocation>;
auto& revealed = *new std::vector<char*>;
int64_t device_bytes = 0;

size_t round_up(size_t bytes, size_t step) { return (bytes + step - 1) / step * step; }

// Small allocations start kAlignment bytes into a page, and so are no better aligned than is promised.
std::pair<char*, size_t> pages_of(char* address, size_t bytes) {
  const size_t lead = reinterpret_cast<uintptr_t>(address) % kPage;
  return {address - lead, round_up(lead + bytes, kPage)};
}

void protect(char* address, bool hides) {
  Allocation& allocation = allocations.at(address);
  const auto [first, bytes] = pages_of(address, allocation.bytes);
  mprotect(first, bytes, hides ? PROT_NONE : PROT_READ | PROT_WRITE);
  allocation.is_hidden = hides;
}

char* allocate(size_t bytes, bool is_pinned) {
  require(bytes > 0, kInvalidValue, "an allocation of no bytes");
  // Huge pages are much quicker to hide.
  const bool is_huge = bytes % kHugePage == 0;
  const size_t mapped = is_huge ? bytes + kHugePage : round_up(kAlignment + bytes, kPage);
  auto* const base =
      static_cast<char*>(mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  require(base != MAP_FAILED, kOutOfMemory, "out of memory");
  char* const address = base + (is_huge ? -reinterpret_cast<uintptr_t>(base) % kHugePage : kAlignment);
  if (is_huge) {
    munmap(base, address - base);
    munmap(address + bytes, base + mapped - (address + bytes));
    madvise(address, bytes, MADV_HUGEPAGE);
  }
  poison(address, bytes);
  allocations[address] = {bytes, is_pinned};
  if (!is_pinned) protect(address, true);
  return address;
}

size_t release(char* address, bool is_pinned) {
  finish_all_work();
  const auto found = allocations.find(address);
  require(found != allocations.end() && found->second.is_pinned == is_pinned, kInvalidValue,
          "freeing what was not allocated");
  const size_t bytes = found->second.bytes;
  const auto [first, mapped] = pages_of(address, bytes);
  munmap(first, mapped);
  allocations.erase(found);
  return bytes;
}

const std::pair<char* const, Allocation>* allocation_of(const void* address, size_t bytes) {
  auto after = allocations.upper_bound(static_cast<char*>(const_cast<void*>(address)));
  if (after == allocations.begin()) return nullptr;
  --after;
  return Range{after->first, after->second.bytes}.holds(address, bytes) ? &*after : nullptr;
}

// Returns whether the host's side is pinned.
bool check_copy(const void* on_device, const void* on_host, size_t bytes, const Stream* stream) {
  const auto* device = allocation_of(on_device, bytes);
  require(device && !device->second.is_pinned, kInvalidValue, "a copy of ", bytes,
          " bytes does not lie within one allocation of the GPU");
  const auto* host = allocation_of(on_host, bytes);
  require(on_host && (!host || host->second.is_pinned), kInvalidValue,
          "a copy's host address is not the host's");
  require(host || !stream, kCaptureUnsupported, "a copy of pageable memory cannot be captured");
  return host != nullptr;
}

void copy_now(void* to, const void* from, size_t bytes, const void* on_device) {
  reveal(on_device, bytes);
  std::memcpy(to, from, bytes);
}

}  // namespace

Range reveal(const void* address, size_t bytes) {
  const auto* found = allocation_of(address, bytes);
  if (!found) return {};
  if (found->second.is_hidden) {
    protect(found->first, false);
    revealed.push_back(found->first);
  }
  return {found->first, found->second.bytes};
}

void hide_device_memory() {
  for (char* address : revealed) protect(address, true);
  revealed.clear();
}

void poison(void* address, size_t bytes) {
  auto* const first = static_cast<unsigned char*>(address);
  const bool is_odd = reinterpret_cast<uintptr_t>(address) % 2 != 0;
  for (size_t i = 0; i < bytes && i < 2; ++i) first[i] = (i == 1) != is_odd ? 0x7f : 0xff;
  for (size_t done = 2; done < bytes; done *= 2)
    std::memcpy(first + done, first, std::min(done, bytes - done));
}

EXPORT int cuMemAlloc_v2(void** address, size_t bytes) {
  return call([&] {
    const int64_t left = std::max<int64_t>(double_state.memory_limit - device_bytes, 0);
    require(bytes <= static_cast<size_t>(left), kOutOfMemory, "out of memory");
    *address = allocate(bytes, false);
    device_bytes += bytes;
  });
}

EXPORT int cuMemFree_v2(char* address) {
  return call([&] { device_bytes -= release(address, false); });
}

EXPORT int cuMemGetInfo_v2(size_t* left, size_t* total) {
  return call([&] {
    *total = double_state.memory_limit;
    *left = std::max<int64_t>(double_state.memory_limit - device_bytes, 0);
  });
}

EXPORT int cuMemHostAlloc(void** address, size_t bytes, unsigned) {
  return call([&] {
    require(bytes <= size_t{4} << 30, kOutOfMemory, "out of memory");
    *address = allocate(bytes, true);
  });
}

EXPORT int cuMemFreeHost(char* address) {
  return call([&] { release(address, true); });
}

// Asking about pageable memory is no misuse.
EXPORT int cuMemHostGetFlags(unsigned* flags, void* address) {
  bool is_pinned = false;
  const int status = call([&] {
    const auto* found = allocation_of(address, 1);
    is_pinned = found && found->second.is_pinned;
    *flags = 2;  // mapped for the GPU
  });
  return status == kSuccess && !is_pinned ? kInvalidValue : status;
}

// Pageable memory is read at once, and pinned memory as late as can be.
EXPORT int cuMemcpyHtoDAsync_v2(void* to, const char* from, size_t bytes, Stream* stream) {
  return call([&] {
    if (bytes == 0) return;
    ++double_state.uploads;
    if (check_copy(to, from, bytes, stream))
      submit(stream, [=] { copy_now(to, from, bytes, to); });
    else
      submit(stream, [=, staged = std::string(from, bytes)] { copy_now(to, staged.data(), bytes, to); });
  });
}

// A copy to pageable memory has ended when the call returns.
EXPORT int cuMemcpyDtoHAsync_v2(void* to, const void* from, size_t bytes, Stream* stream) {
  return call([&] {
    if (bytes == 0) return;
    ++double_state.downloads;
    const bool is_pinned = check_copy(from, to, bytes, stream);
    submit(stream, [=] { copy_now(to, from, bytes, from); });
    if (!is_pinned) finish_all_work();
  });
}
