// Rows for the methods that concern a Var itself: its layout, dtype, gradient and exchange with others.
#include "autograd/witness.h"
#include "autograd/write.h"
#include "bindings/exchange/data.h"
#include "bindings/exchange/dlpack.h"
#include "bindings/exchange/numpy.h"
#include "bindings/memory_format.h"
#include "bindings/module.h"
#include "bindings/var_class.h"
#include "kernels/copy.h"
#include "ops/shape/creation.h"

namespace tg::python {
namespace {

int existing_dim(const char* op, In x, int64_t dim) {
  if (x.rank() == 0) fail<ErrorKind::Index>(op, ": a 0-d tensor has no dimension ", dim);
  return wrap_dim(op, dim, x.rank());
}

// For what concerns a tensor's memory and not its values, which a meta tensor can answer too.
const Tensor& placed(const char* op, In x) { return x.device() == Device::Meta ? x.value() : x.readable(op); }

template <DType Target>
void bind_conversion(Table& table, const char* name) {
  table.add(
      kMethod, concat(name, "(self, memory_format=None)").c_str(),
      [](In x, py::handle format) { return in_format(cast(x, Target), format); },
      concat("Converts to ", Target, ".").c_str());
}

void fill_with(const char* op, In x, In value) {
  check_single(op, value);
  write(op, x, fill_value(op, value, x.dtype()));
}

void bind_layout(Table& table) {
  table.add(
      kMethod, "size(self)", [](In x) { return x.shape(); }, "The shape, or the size of one dimension.");
  table.add(kMethod, "size(self, dim)",
            [](In x, int64_t dim) { return x.size(existing_dim("size", x, dim)); });
  table.add(
      kMethod, "stride(self) -> tuple[int, ...]",
      [](In x) { return py::tuple(to_python(x.value().strides()).attr("__iter__")()); },
      "The distances in elements between neighbours, along every dimension or one.");
  table.add(kMethod, "stride(self, dim)",
            [](In x, int64_t dim) { return x.value().stride(existing_dim("stride", x, dim)); });
  table.add(kMethod, "dim(self)", [](In x) { return x.rank(); }, "The number of dimensions.");
  table.alias("ndimension", "dim");
  table.add(kMethod, "nelement(self)", [](In x) { return x.numel(); }, "The number of elements.");
  table.add(kBoth, "numel(input)", [](In x) { return x.numel(); }, "The number of elements.");
  table.add(
      kBoth, "is_same_size(input, other)", [](In x, In other) { return x.shape() == other.shape(); },
      "Whether both have one shape.");
  table.add(
      kMethod, "dim_order(self) -> tuple[int, ...]",
      [](In x) {
        return py::tuple(to_python(memory_order(x.shape(), x.value().strides())).attr("__iter__")());
      },
      "The dimensions from the outermost in memory to the innermost.");
  table.add(
      kMethod, "element_size(self)", [](In x) { return item_size(x.dtype()); }, "The bytes in one element.");
  table.add(
      kMethod, "storage_offset(self)", [](In x) { return x.value().byte_offset() / item_size(x.dtype()); },
      "Where the first element lies in its memory, in elements.");
  table.add(
      kMethod, "data_ptr(self)",
      [](In x) {
        x.value().storage().set(Storage::kAddressed);
        return x.device() == Device::Meta ? 0 : reinterpret_cast<uintptr_t>(x.readable("data_ptr").bytes());
      },
      "The address of the first element, on its device.");
  table.add(
      kMethod, "is_contiguous(self)", [](In x) { return x.value().is_contiguous(); },
      "Whether the elements lie in row-major order without gaps.");
  table.add(kMethod, "contiguous(self)", contiguous,
            "The tensor itself if it is contiguous, or else a copy that is.");
  table.add(kBoth, "clone(input)", clone, "A copy in the same memory order, through which gradients flow.");
  table.add(kMethod, "is_contiguous(self, *, memory_format)", has_format);
  table.add(kMethod, "contiguous(self, *, memory_format)", in_format);
  table.add(kBoth, "clone(input, *, memory_format)", [](In x, py::handle format) {
    const Var arranged = in_format(x, format);
    return arranged.is(x) ? clone(x) : arranged;
  });
}

void bind_dtypes(Table& table) {
  using enum DType;
  table.add(
      kBoth, "is_floating_point(input)", [](In x) { return is_floating(x.dtype()); },
      "Whether the dtype is a real floating one.");
  table.add(
      kBoth, "is_complex(input)", [](In x) { return is_complex(x.dtype()); },
      "Whether the dtype is complex.");
  table.add(
      kBoth, "is_signed(input)", [](In x) { return traits_of(x.dtype()).is_signed; },
      "Whether the dtype has negative values.");
  bind_conversion<Bool>(table, "bool");
  bind_conversion<UInt8>(table, "byte");
  bind_conversion<Int8>(table, "char");
  bind_conversion<Int16>(table, "short");
  bind_conversion<Int32>(table, "int");
  bind_conversion<Int64>(table, "long");
  bind_conversion<Float16>(table, "half");
  bind_conversion<BFloat16>(table, "bfloat16");
  bind_conversion<Float32>(table, "float");
  bind_conversion<Float64>(table, "double");
  bind_conversion<Complex32>(table, "chalf");
  bind_conversion<Complex64>(table, "cfloat");
  bind_conversion<Complex128>(table, "cdouble");
  table.add(kFunction, "promote_types(type1, type2)", promote,
            "The smallest dtype of the higher category that holds both.");
  table.add(kFunction, "can_cast(from_, to)", can_cast,
            "Whether a result of one dtype may be stored in place in the other.");
  table.add(
      kFunction, "result_type(tensor: Operand, other: Operand)",
      [](In a, In b) { return result_dtype(a.value(), b.value()); },
      "The dtype of an arithmetic op on these operands.");
}

void bind_gradients(Table& table) {
  table.add(kBoth, "detach(input)", detach, "The same elements, cut from every graph and tangent.");
  table.add(
      kMethod, "detach_(self)", [](In x) { x.detach_in_place(); },
      "Cuts this tensor from its graph, making it a leaf.");
  table.add(
      kMethod, "requires_grad_(self, requires_grad=True)",
      [](In x, bool wanted) { x.set_requires_grad(wanted); }, "Sets whether ops on this leaf are recorded.");
  table.add(
      kMethod, "retain_grad(self)", [](In x) { x.retain_grad(); },
      "Makes `backward` fill the `.grad` of a tensor that is not a leaf.");
  table.add(
      kMethod, "zero_grad(self)", [](In x) { x.zero_grad(); }, "Zeroes the gradient, and keeps its buffer.");
  table.add(
      kMethod, "reshaped(self, *shape)", [](In x, const Shape& shape) { return x.reshaped(shape); },
      "A view under another shape that shares this tensor's gradient too, and records no op.");
}

void bind_exchange(Table& table) {
  table.add(
      kMethod, "item(self)", [](In x) { return item_of("item", x); },
      "The only element, as a Python number.");
  table.add(
      kBoth, "is_nonzero(input)", [](In x) { return static_cast<bool>(py::bool_(item_of("is_nonzero", x))); },
      "Whether the only element is not zero.");
  table.add(kMethod, "tolist(self)", list_of, "The elements as nested lists.");
  table.add(
      kMethod, "numpy(self, *, force=False) -> NDArray[Any]",
      [](In x, bool force) {
        return array_of(force ? to_device(detach(x), Device::Cpu).readable("numpy") : exportable("numpy", x));
      },
      "A NumPy array on the same memory. `force` detaches first, and copies from the GPU.");
  table.add(kFunction, "_from_numpy(ndarray, is_ours=False)",
            [](py::handle array, bool is_ours) { return Var(tensor_of_array(array, is_ours)); });
  table.add(kFunction, "_to_dlpack(input, is_versioned, is_copy, stream)",
            [](In x, bool is_versioned, bool is_copy, int64_t stream) {
              return to_dlpack(exportable("__dlpack__", x), is_versioned, is_copy, stream);
            });
  table.add(
      kFunction, "_from_dlpack(capsule, copies_unaligned)",
      [](py::handle capsule, bool copies_unaligned) { return Var(from_dlpack(capsule, copies_unaligned)); });
  table.add(kFunction, "_construct(args, dtype, device)", [](py::handle args, DType dtype, Device device) {
    return construct_var(owned(args), dtype, device);
  });
  table.add(kFunction, "_twin(input)",
            [](py::handle x) { return new_object(Py_TYPE(x.ptr()), x.cast<Var>()); });
  table.add(kFunction, "_storage_id(input)",
            [](In x) { return reinterpret_cast<uintptr_t>(&x.value().storage()); });
  table.add(kFunction, "_whole_storage(input)", [](In x) {
    Storage& storage = placed("copy", x).storage();
    return Var(Tensor(Ref<Storage>::share(storage), 0, {storage.bytes()}, {1}, DType::UInt8));
  });
  table.add(kFunction, "_move_storage(input, bytes)", [](In x, In bytes) {
    const Tensor& home = bytes.value();
    Storage& storage = placed("share_memory_", x).storage();
    if (x.device() != Device::Cpu || home.device() != Device::Cpu || home.dtype() != DType::UInt8 ||
        !home.is_contiguous() || home.numel() < storage.bytes() || !home.storage().is_writable() ||
        &home.storage() == &storage)
      fail("share_memory_: expected room on the host for the tensor's whole storage");
    note_export("share_memory_", x.value(), true);
    storage.move_to(home.bytes(), std::make_shared<Tensor>(home));
  });
  table.add(kFunction, "_grow_storage(input, bytes)", [](In x, int64_t bytes) {
    Storage& storage = placed("resize_", x).storage();
    if (storage.is_borrowed() && !storage.has(Storage::kGrown))
      fail(
          "resize_: memory that an array, a file or another process shares cannot grow; clone() the tensor "
          "first");
    if (bytes <= storage.bytes()) return;
    note_export("resize_", x.value(), true);
    const Tensor larger = Tensor::empty({bytes}, DType::UInt8, storage.device());
    if (storage.device() != Device::Meta) {
      kernels::fill_zero(larger);
      kernels::copy({Ref<Storage>::share(storage), 0, {storage.bytes()}, {1}, DType::UInt8},
                    larger.narrowed(0, 0, storage.bytes()));
    }
    storage.grow_into(Ref<Storage>::share(larger.storage()));
  });
  table.add(kFunction, "_is_alone_in_storage(input)",
            [](In x) { return x.value().storage().has_one_owner(); });
  table.add(kFunction, "_has_transformed_derivative(input)", has_transformed_derivative);
  table.add(kFunction, "_same_place_in(storage, like)", [](In bytes, In like) {
    const Tensor& place = placed("copy", like);
    Storage& storage = placed("copy", bytes).storage();
    if (storage.bytes() != place.storage().bytes() || storage.is_borrowed())
      fail("expected a copy of the tensor's whole storage");
    return Var(Tensor(Ref<Storage>::share(storage), place.byte_offset(), place.shape(), place.strides(),
                      place.dtype()));
  });
  table.add(kFunction, "_unwrapped(input, recurse=True)", [](In x, bool recurses) {
    if (open_tracer()) note_reading("repr", x.value());
    return recurses || !x.current().level ? Var(innermost_value(x)) : detach(x.current().inner);
  });
}

void bind_writes(Table& table) {
  table.add(
      kBoth, "fill_(input, value: Operand)", [](In x, In value) { fill_with("fill_", x, value); },
      "Sets every element to `value`.");
  table.add(
      kFunction, "fill(input, value: Operand)",
      [](In x, In value) {
        // Only a derivative of zero ties the result to x.
        const Strides strides = dense_strides_like(x.shape(), x.value().strides());
        Var result = is_tracked(x) ? clone(x) : empty_strided(x.shape(), strides, x.dtype(), x.device());
        fill_with("fill", result, value);
        return result;
      },
      "A copy with every element set to `value`.");
  table.add(kBoth, "zero_(input)", [](In x) { write("zero_", x, false); }, "Sets every element to zero.");
}

}  // namespace

void bind_var_methods(Table& table) {
  bind_layout(table);
  bind_dtypes(table);
  bind_gradients(table);
  bind_exchange(table);
  bind_writes(table);
}

}  // namespace tg::python
