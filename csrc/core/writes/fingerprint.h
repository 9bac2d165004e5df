// Hashes of memory, to tell whether it has changed.
#pragma once

#include "core/tensor.h"

namespace tg {

// `position` tells apart runs of the host's bytes whose hashes are to be added.
uint64_t fingerprint_of(const std::byte* data, int64_t bytes, int64_t position = 0);
// Of just the tensor's elements.
uint64_t fingerprint_of(const Tensor& tensor);
// It waits for the GPU. cuda/ defines it.
uint64_t fingerprint_on_gpu(const Tensor& tensor);

}  // namespace tg
