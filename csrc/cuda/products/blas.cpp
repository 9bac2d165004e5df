#include "cuda/products/blas.h"

#include <map>
#include <mutex>

#include "core/fork_safe_mutex.h"
#include "cuda/graph.h"
#include "cuda/launch.h"
#include "kernels/matmul.h"

namespace tg::kernels::cuda {
namespace {

constexpr uint64_t kBlasWorkspace = 32 << 20;
constexpr size_t kMostBlasPlans = 4096;

void check_blas(Status status) {
  constexpr Status kAllocationFailed = 3;
  if (status != 0)
    throw_error(status == kAllocationFailed ? ErrorKind::OutOfMemory : ErrorKind::Runtime,
                {"matmul: cuBLAS gave error ", status});
}

int blas_type(DType dtype) {
  switch (dtype) {
    case DType::Float16: return kBlasFloat16;
    case DType::BFloat16: return kBlasBFloat16;
    case DType::Float32: return kBlasFloat32;
    case DType::Float64: return kBlasFloat64;
    case DType::Complex64: return kBlasComplex64;
    default: return kBlasComplex128;
  }
}

// cuBLAS counts by columns, so it sees a matrix that lies in rows as its transpose. It is asked for out^T =
// b^T a^T.
struct BlasMatrix {
  int64_t rows, columns, leading, batch_stride;
  int type;
  uint32_t alignment;
  int is_transposed;

  explicit BlasMatrix(const Tensor& tensor)
      : type(blas_type(tensor.dtype())), is_transposed(lies_in_rows(tensor) ? 0 : 1) {
    const int inner = is_transposed != 0 ? 1 : 2;
    rows = tensor.size(inner);
    columns = tensor.size(3 - inner);
    leading = columns == 1 ? rows : tensor.stride(3 - inner);
    batch_stride = tensor.size(0) == 1 ? 0 : tensor.stride(0);
    // Promising more than 16 bytes gains nothing, and the choice of kernel would then vary from run to run.
    const int64_t bits = reinterpret_cast<intptr_t>(address_of(tensor)) |
                         (leading | batch_stride) * item_size(tensor.dtype()) | 16;
    alignment = static_cast<uint32_t>(bits & -bits);
  }
  auto operator<=>(const BlasMatrix&) const = default;
};

struct BlasProblem {
  std::array<BlasMatrix, 3> matrices;  // b, a and out
  int batch, compute, scale_type;
  bool has_bias;

  auto operator<=>(const BlasProblem&) const = default;
};

// Choosing a kernel takes cuBLAS far longer than launching it, so each choice is kept.
struct BlasPlan {
  using Owned = std::unique_ptr<void, Status (*)(Handle)>;

  BlasPlan(Handle library, const BlasProblem& problem) {
    const Blas& api = blas();
    const auto set = [](auto setter, Handle object, int attribute, auto value) {
      check_blas(setter(object, attribute, &value, sizeof value));
    };
    check_blas(api.cublasLtMatmulDescCreate(&product, problem.compute, problem.scale_type));
    owned.emplace_back(product, api.cublasLtMatmulDescDestroy);
    set(api.cublasLtMatmulDescSetAttribute, product, kTransposesA, problem.matrices[0].is_transposed);
    set(api.cublasLtMatmulDescSetAttribute, product, kTransposesB, problem.matrices[1].is_transposed);
    if (problem.has_bias) {
      set(api.cublasLtMatmulDescSetAttribute, product, kEpilogue, kBiasEpilogue);
      // The choice looks only at this address's alignment, and any later bias has as much.
      set(api.cublasLtMatmulDescSetAttribute, product, kBiasPointer, uintptr_t{16});
    }

    Handle wishes = nullptr;
    check_blas(api.cublasLtMatmulPreferenceCreate(&wishes));
    const Owned owned_wishes(wishes, api.cublasLtMatmulPreferenceDestroy);
    set(api.cublasLtMatmulPreferenceSetAttribute, wishes, kMostWorkspace, kBlasWorkspace);
    // The other ways to split a sum round its parts to 16 bits, or add them in any order.
    set(api.cublasLtMatmulPreferenceSetAttribute, wishes, kReductionSchemes, kReducesInComputeType);
    set(api.cublasLtMatmulPreferenceSetAttribute, wishes, kAlignmentOfD, problem.matrices[2].alignment);
    for (int i = 0; i < 3; ++i) {
      const BlasMatrix& matrix = problem.matrices[i];
      check_blas(api.cublasLtMatrixLayoutCreate(&layouts[i], matrix.type, matrix.rows, matrix.columns,
                                                matrix.leading));
      owned.emplace_back(layouts[i], api.cublasLtMatrixLayoutDestroy);
      set(api.cublasLtMatrixLayoutSetAttribute, layouts[i], kBatchCount, problem.batch);
      set(api.cublasLtMatrixLayoutSetAttribute, layouts[i], kBatchStride, matrix.batch_stride);
      set(api.cublasLtMatmulPreferenceSetAttribute, wishes, kAlignmentOfA + i, matrix.alignment);
    }
    int found = 0;
    exists = api.cublasLtMatmulAlgoGetHeuristic(library, product, layouts[0], layouts[1], layouts[2],
                                                layouts[2], wishes, 1, &algorithm, &found) == 0 &&
             found > 0;
  }

  Handle product = nullptr;
  Handle layouts[3] = {};
  BlasAlgorithm algorithm{};
  bool exists = false;
  std::vector<Owned> owned;
};
static_assert(kAlignmentOfB == kAlignmentOfA + 1 && kAlignmentOfC == kAlignmentOfA + 2);

}  // namespace

bool lies_in_rows(const Tensor& matrices) {
  return (matrices.size(-1) == 1 || matrices.stride(-1) == 1) &&
         (matrices.size(-2) == 1 || matrices.stride(-2) >= matrices.size(-1));
}

bool try_blas_product(const Tensor& a, const Tensor& b, const Tensor& bias, const Tensor& out) {
  const bool is_double = real_dtype(a.dtype()) == DType::Float64;
  const bool is_tf32 = allows_tf32_products && a.dtype() == DType::Float32;
  const int compute = is_double ? kComputeFloat64 : (is_tf32 ? kComputeTf32 : kComputeFloat32);
  const BlasProblem problem{{BlasMatrix(b), BlasMatrix(a), BlasMatrix(out)},
                            static_cast<int>(out.size(0)),
                            compute,
                            blas_type(at_least_float32(a.dtype())),
                            static_cast<bool>(bias)};
  const auto is_too_large = [](const BlasMatrix& matrix) {
    return std::max({matrix.rows, matrix.columns, matrix.leading}) > INT32_MAX;
  };
  if (out.size(0) > INT32_MAX || std::ranges::any_of(problem.matrices, is_too_large)) return false;

  start();
  const Blas& api = blas();
  static ForkSafeMutex mutex;
  static Handle library = nullptr;
  static auto* const plans = new std::map<BlasProblem, BlasPlan>;
  const std::scoped_lock lock(mutex);
  if (!library) check_blas(api.cublasLtCreate(&library));
  if (plans->size() >= kMostBlasPlans) plans->clear();
  BlasPlan& plan = plans->try_emplace(problem, library, problem).first->second;
  if (!plan.exists) return false;

  if (const void* pointer = address_of(bias))
    check_blas(api.cublasLtMatmulDescSetAttribute(plan.product, kBiasPointer, &pointer, sizeof pointer));
  const auto workspace_bytes = static_cast<int64_t>(plan.algorithm.workspace_bytes);
  const Tensor workspace = workspace_bytes > 0 ? empty_on_gpu({workspace_bytes}, DType::UInt8) : Tensor();
  // As a real number or a complex one.
  const float one_float[] = {1, 0};
  const double one_double[] = {1, 0};
  const double zero[] = {0, 0};
  const Status status = api.cublasLtMatmul(
      library, plan.product, is_double ? static_cast<const void*>(one_double) : one_float, b.bytes(),
      plan.layouts[0], a.bytes(), plan.layouts[1], zero, out.bytes(), plan.layouts[2], out.bytes(),
      plan.layouts[2], plan.algorithm.algorithm, address_of(workspace), workspace_bytes, Graph::stream());
  // cuBLAS may refuse the very kernel that it chose, and has then queued nothing.
  plan.exists = status != kBlasNotSupported;
  if (plan.exists) check_blas(status);
  return plan.exists;
}

}  // namespace tg::kernels::cuda
