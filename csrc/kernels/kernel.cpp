#include "kernels/kernel.h"

#include "kernels/copy.h"

namespace tg::kernels {

void fail_without_elements(const char* op) {
  fail<ErrorKind::NotImplemented>(op, ": needs values, and a meta tensor has none");
}

const Tensor& HostCopies::of(const Tensor& tensor) {
  return pairs_.emplace_back(tensor, on_host(tensor)).second;
}

Operands HostCopies::of(const Operands& tensors) {
  Operands copies;
  for (int i = 0; i < tensors.size(); ++i) copies.add(of(tensors[i]));
  return copies;
}

void HostCopies::return_last(int count) const {
  for (auto pair = pairs_.end() - count; pair != pairs_.end(); ++pair) {
    if (pair->first) copy(pair->second, pair->first);
  }
}

}  // namespace tg::kernels
