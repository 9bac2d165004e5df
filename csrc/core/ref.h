// An owning pointer to an object that counts its own references, with `retain` and `release`.
#pragma once

#include <utility>

namespace tg {

template <class T>
class Ref {
 public:
  Ref() = default;
  Ref(const Ref& other) : target_(other.target_) {
    if (target_) target_->retain();
  }
  Ref(Ref&& other) noexcept : target_(std::exchange(other.target_, nullptr)) {}
  Ref& operator=(Ref other) noexcept {
    std::swap(target_, other.target_);
    return *this;
  }
  ~Ref() {
    if (target_) target_->release();
  }

  // Takes over a reference that the caller already holds.
  static Ref adopt(T* target) {
    Ref ref;
    ref.target_ = target;
    return ref;
  }
  static Ref share(T& target) {
    target.retain();
    return adopt(&target);
  }

  T* get() const { return target_; }
  T* operator->() const { return target_; }
  T& operator*() const { return *target_; }
  explicit operator bool() const { return target_ != nullptr; }

 private:
  T* target_ = nullptr;
};

}  // namespace tg
