// Writes that raise no version: those through an array of NumPy's, or of another library's, on a tensor's
// memory.
//
// A value that is saved while such an array may exist carries a fingerprint of its own. For the values that
// were saved before, the storage is sealed when the first array is made: its blocks get fingerprints instead.
#pragma once

#include "core/tensor.h"

namespace tg {

// Held for as long as another library can write to the tensor's elements.
class Loan {
 public:
  explicit Loan(Tensor lent);
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan() { tensor.storage().end_loan(); }

  const Tensor tensor;
};

uint64_t fingerprint_if_exposed(const Tensor& saved);
bool differs_from(const Tensor& saved, uint64_t fingerprint);

// What to keep beside a saved value. It is 0 for memory that only ops can write to.
inline uint64_t note_saving(const Tensor& saved) {
  if (saved.storage().may_be_exposed()) [[unlikely]]
    return fingerprint_if_exposed(saved);
  saved.storage().set(Storage::kSaved);
  return 0;
}

inline bool was_written_outside(const Tensor& saved, uint64_t fingerprint) {
  return (fingerprint != 0 || saved.storage().has(Storage::kSealed)) && differs_from(saved, fingerprint);
}

void drop_seal(const Storage& storage) noexcept;

}  // namespace tg
