#include "bindings/exchange/dlpack.h"

#include "autograd/witness.h"
#include "bindings/exchange/numpy.h"
#include "core/writes/loans.h"
#include "cuda/runtime.h"
#include "kernels/copy.h"

namespace tg::python {
namespace {

// The layouts that the DLPack specification fixes.
struct Described {
  void* data;
  int32_t device_type, device_id;
  int32_t rank;
  uint8_t code, bits;
  uint16_t lanes;
  int64_t* shape;
  int64_t* strides;
  uint64_t byte_offset;
};

struct ManagedUnversioned {
  static constexpr const char* kName = "dltensor";
  static constexpr const char* kUsedName = "used_dltensor";
  Described tensor;
  void* context;
  void (*deleter)(ManagedUnversioned*);
};

struct ManagedVersioned {
  static constexpr const char* kName = "dltensor_versioned";
  static constexpr const char* kUsedName = "used_dltensor_versioned";
  uint32_t major = 1, minor = 1;  // 1.1 added the 8-bit floats
  void* context;
  void (*deleter)(ManagedVersioned*);
  uint64_t flags;
  Described tensor;
};

constexpr int32_t kCpu = 1, kCuda = 2, kPinned = 3, kManaged = 13;
constexpr uint64_t kReadOnly = 1;
constexpr uint64_t kCopied = 2;

uint8_t type_code(DType dtype) {
  switch (dtype) {
    case DType::BFloat16: return 4;
    case DType::Float8E4M3Fn: return 10;
    case DType::Float8E4M3Fnuz: return 11;
    case DType::Float8E5M2: return 12;
    case DType::Float8E5M2Fnuz: return 13;
    case DType::Float8E8M0Fnu: return 14;
    default: break;
  }
  if (is_integer(dtype) && !traits_of(dtype).is_signed) return 1;
  constexpr uint8_t kByCategory[] = {6, 0, 2, 5};
  return kByCategory[static_cast<int>(category(dtype))];
}

template <class Managed>
py::object export_as(const Tensor& source, uint64_t flags) {
  Strides strides = source.strides();
  for (int d = 0; d < source.rank(); ++d) {
    if (strides[d] < 0 && source.size(d) > 1 && source.numel() > 0) {
      throw py::buffer_error(
          "__dlpack__: a negative stride ends the process in some consumers; call contiguous() first, or use "
          "numpy()");
    }
    strides[d] = std::abs(strides[d]);
  }
  auto* loan = new Loan(source.restrided(source.shape(), std::move(strides)));
  const Tensor* tensor = &loan->tensor;
  auto* managed = new Managed{};
  const bool on_gpu = source.device() == Device::Cuda;
  managed->tensor = {tensor->bytes(),
                     on_gpu ? kCuda : kCpu,
                     on_gpu ? cuda::current_index() : 0,
                     tensor->rank(),
                     type_code(tensor->dtype()),
                     static_cast<uint8_t>(8 * item_size(tensor->dtype())),
                     1,
                     const_cast<int64_t*>(tensor->shape().data()),
                     const_cast<int64_t*>(tensor->strides().data()),
                     0};
  managed->context = loan;
  managed->deleter = [](Managed* self) {
    delete static_cast<Loan*>(self->context);
    delete self;
  };
  if constexpr (std::is_same_v<Managed, ManagedVersioned>) managed->flags = flags;
  // A consumer renames the capsule when it takes over.
  return checked(PyCapsule_New(managed, Managed::kName, [](PyObject* capsule) {
    if (PyCapsule_IsValid(capsule, Managed::kName) == 0) return;
    auto* unused = static_cast<Managed*>(PyCapsule_GetPointer(capsule, Managed::kName));
    unused->deleter(unused);
  }));
}

DType dtype_described(const Described& described) {
  for (int i = 0; i < kDTypeCount && described.lanes == 1; ++i) {
    const auto dtype = static_cast<DType>(i);
    if (type_code(dtype) == described.code && 8 * item_size(dtype) == described.bits) return dtype;
  }
  fail<ErrorKind::Type>("from_dlpack: there is no dtype for type code ", described.code, " with ",
                        described.bits, " bits");
}

Device device_described(const Described& described) {
  if (described.device_type == kCpu || described.device_type == kPinned) return Device::Cpu;
  if (described.device_type != kCuda && described.device_type != kManaged)
    fail("from_dlpack: only CPU and CUDA memory can be shared, not device type ", described.device_type);
  cuda::choose_index(described.device_id);
  cuda::start();
  return Device::Cuda;
}

template <class Managed>
Tensor import_from(py::handle capsule, bool copies_unaligned) {
  auto* managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule.ptr(), Managed::kName));
  bool is_writable = true;
  if constexpr (std::is_same_v<Managed, ManagedVersioned>) {
    if (managed->major != 1) fail("from_dlpack: cannot read DLPack version ", managed->major);
    is_writable = (managed->flags & kReadOnly) == 0;
  }
  const Described& described = managed->tensor;
  const Device device = device_described(described);
  const DType dtype = dtype_described(described);
  std::byte* first = static_cast<std::byte*>(described.data) + described.byte_offset;
  const bool is_aligned =
      reinterpret_cast<uintptr_t>(first) % item_size(device == Device::Cpu ? real_dtype(dtype) : dtype) == 0;
  if (!is_aligned && !copies_unaligned)
    fail("from_dlpack: the data is not aligned for ", dtype, "; pass copy=True");
  Shape shape(described.shape, described.shape + described.rank);
  Strides strides = described.strides ? Strides(described.strides, described.strides + described.rank)
                                      : contiguous_strides(shape);
  PyCapsule_SetName(capsule.ptr(), Managed::kUsedName);
  std::shared_ptr<void> owner(managed, [](Managed* held) {
    if (held->deleter)
      release_with_gil([](void* p) { static_cast<Managed*>(p)->deleter(static_cast<Managed*>(p)); }, held);
  });
  if (is_aligned) {
    Tensor shared = borrowed_tensor(first, std::move(shape), std::move(strides), dtype, std::move(owner),
                                    is_writable, device);
    shared.storage().set(Storage::kForeign);
    return shared;
  }
  for (int64_t& stride : strides) stride *= item_size(dtype);
  const Tensor bytes =
      kernels::copied(borrowed_tensor(first, shape + Shape{item_size(dtype)}, strides + Strides{1},
                                      DType::UInt8, std::move(owner), false, device),
                      DType::UInt8);
  return {Ref<Storage>::share(bytes.storage()), 0, shape, contiguous_strides(shape), dtype};
}

}  // namespace

py::object to_dlpack(const Tensor& tensor, bool is_versioned, bool is_copy, int64_t stream) {
  note_export("__dlpack__", tensor, true);
  if (stream != 0) {
    const cuda::Event queued(false);
    queued.record();
    queued.hold_back(reinterpret_cast<cuda::Handle>(stream));  // NOLINT(performance-no-int-to-ptr)
  }
  const bool is_writable = tensor.storage().is_writable();
  if (is_versioned)
    return export_as<ManagedVersioned>(tensor, (is_writable ? 0 : kReadOnly) | (is_copy ? kCopied : 0));
  if (!is_writable)
    throw py::buffer_error("__dlpack__: a read-only tensor needs a consumer of DLPack 1.0, or a clone()");
  return export_as<ManagedUnversioned>(tensor, 0);
}

Tensor from_dlpack(py::handle capsule, bool copies_unaligned) {
  if (PyCapsule_IsValid(capsule.ptr(), ManagedVersioned::kName) != 0)
    return import_from<ManagedVersioned>(capsule, copies_unaligned);
  if (PyCapsule_IsValid(capsule.ptr(), ManagedUnversioned::kName) != 0)
    return import_from<ManagedUnversioned>(capsule, copies_unaligned);
  fail("from_dlpack: expected an object with __dlpack__, or a capsule that has not been used yet");
}

}  // namespace tg::python
