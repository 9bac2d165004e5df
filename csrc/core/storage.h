// The reference-counted memory behind a tensor and its views.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "core/device.h"
#include "core/ref.h"

namespace tg {

class WriteLog;

class Storage {
 public:
  enum Flag : uint8_t {
    kReadOnly = 1,
    kGrown = 2,
    // See writes/loans.h for these.
    kForeign = 4,  // another library made it, and may write to it
    kSaved = 8,    // a node has saved it without a fingerprint
    kSealed = 16,
    kAddressed = 32,  // a program has its address
  };

  static Ref<Storage> create(int64_t bytes, Device device = Device::Cpu);
  // Memory that belongs to someone else, such as a NumPy array, which `owner` keeps alive.
  static Ref<Storage> borrow(void* data, int64_t bytes, std::shared_ptr<void> owner, bool is_writable,
                             Device device = Device::Cpu);
  // Owns nothing, and stands for whatever memory `redirect` last named.
  static Ref<Storage> stand_in(Device device);
  void redirect(std::byte* data) { data_ = data; }
  // Copies the host's bytes to memory that `owner` keeps alive, where every tensor on them then finds them.
  void move_to(void* data, std::shared_ptr<void> owner);
  // Takes over the memory of a larger storage, into which the caller has copied the bytes.
  void grow_into(const Ref<Storage>& larger);

  // An address on the device, which the host must not read unless that is the CPU.
  std::byte* data() const { return data_; }
  int64_t bytes() const { return bytes_; }
  Device device() const { return device_; }
  bool is_writable() const { return !has(kReadOnly); }
  bool is_borrowed() const { return owner_ != nullptr; }
  bool has_one_owner() const { return references_.load(std::memory_order_acquire) == 1; }

  bool has(int flags) const { return (flags_.load(std::memory_order_relaxed) & flags) != 0; }
  void set(Flag flag) {
    if (!has(flag)) flags_.fetch_or(flag, std::memory_order_relaxed);
  }
  void clear(Flag flag) { flags_.fetch_and(~flag, std::memory_order_relaxed); }

  // The count of loans sticks at its highest value.
  void begin_loan() { count_loan(1); }
  void end_loan() { count_loan(-1); }
  bool is_lent() const { return loans_.load(std::memory_order_relaxed) != 0; }
  bool may_be_exposed() const { return has(kForeign | kSealed) || is_lent(); }

  // Every write raises the version, which is how a saved value is found to have changed.
  uint64_t version() const { return version_.load(std::memory_order_relaxed); }
  const char* last_writer() const { return last_writer_.load(std::memory_order_relaxed); }
  void note_write(const char* op) {
    last_writer_.store(op, std::memory_order_relaxed);
    version_.fetch_add(1, std::memory_order_relaxed);
  }
  void take_version_of(const Storage& other) {
    last_writer_.store(other.last_writer(), std::memory_order_relaxed);
    version_.store(other.version(), std::memory_order_relaxed);
  }
  // Null until `start_write_log` is called.
  WriteLog* write_log() const { return write_log_.load(std::memory_order_acquire); }
  void start_write_log();

  void retain() { references_.fetch_add(1, std::memory_order_relaxed); }
  void release() {
    if (has_one_owner() || references_.fetch_sub(1, std::memory_order_acq_rel) == 1) destroy();
  }

 private:
  Storage(std::byte* data, int64_t bytes, Device device);
  void destroy() noexcept;
  void count_loan(int change);
  bool has_block_of_elements() const;
  void take(void* data, std::shared_ptr<void> owner);

  std::atomic<int32_t> references_{1};
  Device device_;
  std::atomic<uint8_t> flags_{0}, loans_{0};
  uint8_t inline_room_ = 0;  // how much its own block has for the elements, in units of 16 bytes
  std::byte* data_;
  int64_t bytes_;
  std::atomic<uint64_t> version_{0};
  std::atomic<const char*> last_writer_{""};
  std::atomic<WriteLog*> write_log_{nullptr};
  std::shared_ptr<void> owner_;
};

}  // namespace tg
