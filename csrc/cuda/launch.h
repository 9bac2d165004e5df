// Queues kernels, and turns tensors into their arguments.
//
// A kernel is a function in a .cuh file, usually a template, that takes one struct of arguments. The file's
// top defines that struct for both sides, and the rest is for NVRTC alone. Each instance is compiled when
// first used.
#pragma once

#include <array>
#include <bit>

#include "core/function_ref.h"
#include "cuda/runtime.h"

namespace tg::kernels::cuda {

// A template argument of a kernel. A dtype stands for its C++ type, and anything else for its number.
struct Parameter {
  Parameter(DType dtype) : value(static_cast<int>(dtype)), is_dtype(true) {}
  template <class T>
    requires std::is_integral_v<T> || std::is_enum_v<T>
  Parameter(T number) : value(static_cast<int64_t>(number)) {}

  int64_t value;
  bool is_dtype = false;
};

// The number of blocks, and the bytes of gpu::dynamic_shared that each has. x is below 2^31, y and z below
// 2^16.
struct Grid {
  int64_t x, y = 1, z = 1;
  int64_t shared_bytes = 0;
};
inline constexpr int64_t kMostBlocksInY = 65535;

class Function {
 public:
  // `entry` is a function that `source` defines or includes, with its template arguments.
  Function(const std::string& source, const std::string& entry, int threads);

  // An empty grid launches nothing.
  template <class Arguments>
  void operator()(const Grid& grid, const Arguments& arguments) const {
    static_assert(std::is_trivially_copyable_v<Arguments>);
    launch(grid, &arguments);
  }
  void launch(const Grid& grid, const void* arguments) const;

 private:
  void allow_shared_bytes(int64_t bytes) const;

  Handle handle_;
  int threads_;
  mutable std::atomic<int64_t> allowed_shared_bytes_{0};
};

// kernel("cuda/nn/softmax.cuh", "softmax_rows", 256, {dtype, is_log})({blocks}, gpu::SoftmaxRows{...}) runs
// gpu::softmax_rows<T, IsLog> on blocks of 256 threads. `file` and `name` are string literals.
const Function& kernel(const char* file, const char* name, int threads,
                       std::initializer_list<Parameter> parameters = {});

// For generated text: `make` is called only for a key that is new.
using FunctionKey = SmallVector<int64_t, 24>;
const Function& cached_function(const FunctionKey& key, FunctionRef<std::unique_ptr<Function>()> make);

// The C++ type that kernels use for a dtype.
std::string type_name(DType dtype);

// Enough blocks for `count` items, at `each` to a block, but no more than a loop over the grid needs.
int64_t blocks_for(int64_t count, int64_t each);

// The least power of two that is at least `count`, and its exponent.
inline int64_t power_of_two_for(int64_t count) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(count)));
}
inline int shift_for(int64_t count) { return std::countr_zero(std::bit_ceil(static_cast<uint64_t>(count))); }

// The first element, or null for an undefined tensor. A tensor of the host is an error.
void* address_of(const Tensor& tensor);
inline gpu::AnyArray any_array(const Tensor& tensor) { return {address_of(tensor), tensor.dtype()}; }
// Whether loads of `bytes` at a time can start at its first element.
bool is_aligned(const Tensor& tensor, int64_t bytes = 16);

// The tensor itself if it is on the GPU or undefined, and otherwise a contiguous copy there. A graph makes
// that copy once, so this is for tables and constants.
Tensor on_gpu(const Tensor& tensor);
inline Tensor empty_on_gpu(const Shape& shape, DType dtype) {
  return Tensor::empty(shape, dtype, Device::Cuda);
}

// Random keys (batch..., 2) from either device. It must outlive the launch.
class RandomKeys {
 public:
  explicit RandomKeys(const Tensor& keys);
  const gpu::Keys& argument() const { return argument_; }

 private:
  Tensor table_;
  gpu::Keys argument_{};
};

gpu::Divider divider(int64_t divisor);

// Drops the dimensions of size 1, and joins the neighbours that every list of strides steps through evenly.
void merge_dimensions(Shape& shape, std::span<Strides> strides);
// A copy on the GPU that lasts for good, and that equal tables share.
const void* lasting_table(const void* bytes, int64_t size);

// What gpu::Strided needs to find element number i, in row-major order, of N layouts of one shape.
template <int N>
gpu::Strided<N> strided(Shape shape, std::array<Strides, N> strides) {
  using Result = gpu::Strided<N>;
  merge_dimensions(shape, strides);
  Result result{.rank = shape.size()};
  std::vector<typename Result::Dimension> far(std::max(shape.size() - Result::kNear, 0));
  for (int d = 0; d < shape.size(); ++d) {
    auto& dimension = d < Result::kNear ? result.near[d] : far[d - Result::kNear];
    dimension.size = divider(shape.at(-1 - d));
    for (int i = 0; i < N; ++i) dimension.strides[i] = strides[i].at(-1 - d);
  }
  if (!far.empty())
    result.far = static_cast<decltype(result.far)>(lasting_table(far.data(), far.size() * sizeof far[0]));
  return result;
}

}  // namespace tg::kernels::cuda
