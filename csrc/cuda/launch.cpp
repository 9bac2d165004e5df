#include "cuda/launch.h"

#include <map>
#include <mutex>
#include <unordered_map>

#include "core/fork_safe_mutex.h"
#include "cuda/compiler.h"
#include "cuda/graph.h"
#include "kernels/copy.h"
#include "kernels/random.h"

namespace tg::kernels::cuda {
namespace {

struct FunctionKeyHash {
  size_t operator()(const FunctionKey& key) const {
    uint64_t hash = 0;
    for (const int64_t word : key)
      hash = (hash ^ static_cast<uint64_t>(word)) * 0x9E3779B97F4A7C15 + (hash >> 29);
    return hash;
  }
};

}  // namespace

Function::Function(const std::string& source, const std::string& entry, int threads) : threads_(threads) {
  const std::string name = entry.substr(0, entry.find('<'));
  handle_ = load_kernel(concat(source, "\nusing namespace tg;\nusing namespace tg::gpu;\nTG_ENTRY(tg_", name,
                               ", ", threads, ", tg::gpu::", entry, ")\n"),
                        concat("tg_", name).c_str());
}

// Under a lock, or one thread could lower the limit that another has just raised.
void Function::allow_shared_bytes(int64_t bytes) const {
  static ForkSafeMutex mutex;
  const std::scoped_lock lock(mutex);
  if (bytes <= allowed_shared_bytes_) return;
  check(driver().cuFuncSetAttribute(handle_, kMostDynamicSharedMemory, static_cast<int>(bytes)),
        "asking for shared memory");
  allowed_shared_bytes_ = bytes;
}

void Function::launch(const Grid& grid, const void* arguments) const {
  if (grid.x == 0 || grid.y == 0 || grid.z == 0) return;
  if (grid.x > INT32_MAX || grid.y > kMostBlocksInY || grid.z > kMostBlocksInY)
    fail("cuda: an op needs ", grid.x, " x ", grid.y, " x ", grid.z,
         " blocks, which is more than the GPU takes");
  start();
  if (grid.shared_bytes > allowed_shared_bytes_) allow_shared_bytes(grid.shared_bytes);
  const auto narrow = [](int64_t value) { return static_cast<unsigned>(value); };
  const LaunchConfig config{{narrow(grid.x), narrow(grid.y), narrow(grid.z)},
                            {narrow(threads_), 1, 1},
                            narrow(grid.shared_bytes),
                            Graph::stream()};
  void* pointers[] = {const_cast<void*>(arguments)};
  check(driver().cuLaunchKernelEx(&config, handle_, pointers, nullptr), "launching a kernel");
}

const Function& cached_function(const FunctionKey& key, FunctionRef<std::unique_ptr<Function>()> make) {
  static ForkSafeMutex mutex;
  static auto* const functions =
      new std::unordered_map<FunctionKey, std::unique_ptr<Function>, FunctionKeyHash>;
  std::unique_lock lock(mutex);
  if (const auto found = functions->find(key); found != functions->end()) [[likely]]
    return *found->second;
  lock.unlock();
  std::unique_ptr<Function> made = make();
  lock.lock();
  return *functions->try_emplace(key, std::move(made)).first->second;
}

const Function& kernel(const char* file, const char* name, int threads,
                       std::initializer_list<Parameter> parameters) {
  FunctionKey key{reinterpret_cast<intptr_t>(name), threads};
  for (const Parameter& parameter : parameters) key.push_back(parameter.value);
  return cached_function(key, [&] {
    std::string list;
    for (const Parameter& parameter : parameters) {
      list += list.empty() ? "<" : ", ";
      list += parameter.is_dtype ? type_name(static_cast<DType>(parameter.value))
                                 : concat("Number<", parameter.value, ">{}");
    }
    return std::make_unique<Function>(concat("#include \"", file, "\""),
                                      concat(name, list, list.empty() ? "" : ">"), threads);
  });
}

std::string type_name(DType dtype) {
  const DTypeTraits& traits = traits_of(dtype);
  if (is_complex(dtype)) return concat("ComplexOf<", type_name(traits.real), ">");
  if (is_integer(dtype)) return concat(traits.name, "_t");
  switch (dtype) {
    case DType::Bool: return "Bool";
    case DType::Float16: return "Half";
    case DType::BFloat16: return "BFloat16";
    case DType::Float32: return "float";
    case DType::Float64: return "double";
    default:
      return concat("Float8<", int{traits.format.exponent_bits}, ", ", int{traits.format.fraction_bits}, ", ",
                    int{traits.format.bias}, ", ", static_cast<int>(traits.format.specials), ">");
  }
}

int64_t blocks_for(int64_t count, int64_t each) { return std::min<int64_t>(ceil_div(count, each), 1 << 22); }

void* address_of(const Tensor& tensor) {
  if (!tensor) return nullptr;
  if (tensor.device() != Device::Cuda)
    fail("cuda: expected all tensors to be on the same device, but one of shape ", tensor.shape(), " is on ",
         tensor.device());
  return tensor.bytes();
}

bool is_aligned(const Tensor& tensor, int64_t bytes) {
  return reinterpret_cast<uintptr_t>(address_of(tensor)) % bytes == 0;
}

Tensor on_gpu(const Tensor& tensor) {
  if (!tensor || tensor.device() == Device::Cuda) return tensor;
  Graph* graph = Graph::capturing();
  const OutsideCapture outside;
  Tensor result = empty_on_gpu(tensor.shape(), tensor.dtype());
  copy(tensor, result);
  if (graph) graph->keep(result);
  return result;
}

RandomKeys::RandomKeys(const Tensor& keys) {
  if (!keys) return;
  const Tensor dense = contiguous(keys, DType::Int64);
  if (dense.device() == Device::Cpu && dense.numel() == 2) {
    argument_.only = key_at(dense, 0);
  } else {
    table_ = on_gpu(dense);
    argument_.table = table_.data<RandomKey>();
  }
}

// Granlund and Montgomery's division by an invariant, for numbers below 2^31.
gpu::Divider divider(int64_t divisor) {
  if (divisor < 1 || divisor > INT32_MAX) return {std::max<int64_t>(divisor, 1), 0, 0};
  const auto shift = static_cast<uint32_t>(shift_for(divisor));
  return {divisor, static_cast<uint32_t>((((uint64_t{1} << shift) - divisor) << 32) / divisor + 1), shift};
}

void merge_dimensions(Shape& shape, std::span<Strides> strides) {
  int kept = 0;
  for (int d = 0; d < shape.size(); ++d) {
    if (shape[d] == 1) continue;
    const bool joins = kept > 0 && std::ranges::all_of(strides, [&](const Strides& list) {
                         return list[kept - 1] == list[d] * shape[d];
                       });
    const int to = joins ? kept - 1 : kept++;
    shape[to] = joins ? shape[to] * shape[d] : shape[d];
    for (Strides& list : strides) list[to] = list[d];
  }
  shape.resize(kept);
  for (Strides& list : strides) list.resize(kept);
}

const void* lasting_table(const void* bytes, int64_t size) {
  static ForkSafeMutex mutex;
  static auto* const tables = new std::map<std::string, Tensor>;
  const OutsideCapture outside;
  const std::scoped_lock lock(mutex);
  Tensor& table = (*tables)[std::string(static_cast<const char*>(bytes), size)];
  if (!table) table = from_host(size, [&](std::byte* to) { std::memcpy(to, bytes, size); });
  return table.bytes();
}

}  // namespace tg::kernels::cuda
