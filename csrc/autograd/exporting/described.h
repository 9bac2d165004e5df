// How an op tells an exporter what it computes.
#pragma once

#include <utility>
#include <variant>
#include <vector>

#include "core/tensor.h"

namespace tg {

// The kind of op, which unlike its name is the same for all that compute alike, and its fields by name.
struct Description {
  using Field = std::variant<int64_t, double, Shape, std::vector<int64_t>, std::vector<double>>;

  const char* kind = nullptr;
  std::vector<std::pair<const char*, Field>> fields;
};

// An op that derives from this too can have a translation in python/tapegrad/onnx/. Copies, Pointwise ops and
// views need no description, nor do Fused ops, whose composites are exported.
class Described {
 public:
  virtual Description describe(const Operands& in) const = 0;

 protected:
  ~Described() = default;
};

// For an op that touches only the elements of `whole` that `part` shows.
inline Description describe_part(const char* kind, const Tensor& whole, const Tensor& part) {
  return {kind,
          {{"shift", (part.byte_offset() - whole.byte_offset()) / item_size(whole.dtype())},
           {"shape", part.shape()},
           {"strides", part.strides()},
           {"is_reinterpreted", part.dtype() != whole.dtype()}}};
}

}  // namespace tg
