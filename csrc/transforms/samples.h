// A few elements of a tensor, by which a checkpoint compares its two runs. Equal runs give equal bits, so a
// second run that computes something else nearly always shows here, at a cost that does not grow with the
// tensor.
#pragma once

#include <string>
#include <vector>

#include "core/tensor.h"

namespace tg {

// A hash of elements that are spread over a tensor on the CPU; 0 for any other.
uint64_t sample_of(const Tensor& value);

// The samples of many tensors on the GPU, which stay there. Taking them and comparing them needs a few
// launches, and no wait. In both lists, a tensor that is undefined or elsewhere is left out.
class GpuSamples {
 public:
  void take(const std::vector<Tensor>& values);
  // Each has the shape and dtype that its position had. A difference raises the message at the next wait.
  void compare(const std::vector<Tensor>& values, const std::string& message) const;

 private:
  Tensor words_;  // int64: kWordsEach for each position
};

}  // namespace tg
