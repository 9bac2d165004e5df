"""What any tensor has: a shape, a dtype, a device, a place in the graph, copies, and writes in place."""

import copy
import functools
from collections.abc import Callable, Sequence
from typing import Any

from numpy.typing import NDArray

from .. import _C, _types
from .._C import Var
from ..autograd import backward
from ._building import to_dense, without_entries
from ._places import entries_at, have_same_places, in_layout, merged
from ._tensor import COO, CSR, SparseTensor, alias, handles, is_tracked, with_entries


def _outline(tensor: SparseTensor) -> Var:
    """A dense tensor of the same shape and dtype, without elements."""
    return tensor._entries.new_empty((), device="meta").expand(tensor._shape)


def _ask_entries(name: str, tensor: SparseTensor, *args: Any, **kwargs: Any) -> Any:
    return getattr(tensor._entries, name)(*args, **kwargs)


def _read_entries(name: str, tensor: SparseTensor) -> Any:
    return getattr(tensor._entries, name)


def _ask_outline(name: str, tensor: SparseTensor, *args: Any, **kwargs: Any) -> Any:
    return getattr(_outline(tensor), name)(*args, **kwargs)


_PROPERTIES_OF_ENTRIES = (
    "dtype device is_cpu is_cuda is_meta itemsize id requires_grad is_leaf grad_fn retains_grad has_grad "
    "_version"
)
for _name in _PROPERTIES_OF_ENTRIES.split():
    handles(f"get {_name}")(functools.partial(_read_entries, _name))
_METHODS_OF_ENTRIES = (
    "element_size is_floating_point is_complex is_signed get_device is_pinned is_shared is_inference "
    "is_conj is_neg retain_grad zero_grad new new_tensor new_ones new_full"
)
for _name in _METHODS_OF_ENTRIES.split():
    handles(_name)(functools.partial(_ask_entries, _name))
for _name in ("size", "dim", "numel", "nelement", "__len__"):
    handles(_name)(functools.partial(_ask_outline, _name))

handles("get shape")(lambda s: s._shape)
handles("get ndim")(lambda s: len(s._shape))
handles("get layout")(lambda s: s._layout)
handles("get is_sparse")(lambda s: s._layout is COO)
handles("get is_sparse_csr")(lambda s: s._layout is CSR)
handles("get _base")(lambda s: None)
handles("get is_nested", "get is_quantized", "get is_mkldnn", "is_contiguous")(lambda s, **_: False)
handles("_is_transformed")(lambda s: _C._is_transformed(s._entries))
handles("result_type")(
    lambda *both: _C.result_type(*(_outline(x) if isinstance(x, SparseTensor) else x for x in both))
)
handles("is_same_size")(lambda a, b: a.shape == b.shape)
handles("item")(lambda s: _single("item", s).item())
handles("__bool__", "is_nonzero")(lambda s: bool(_single("bool", s)))
handles("__float__")(lambda s: float(_single("float", s)))
handles("__int__")(lambda s: int(_single("int", s)))


def _single(op: str, tensor: SparseTensor) -> Var:
    if tensor._shape.numel() != 1:
        raise RuntimeError(f"{op}: needs a tensor of one element, but the shape is {tuple(tensor._shape)}")
    return to_dense(tensor)


@handles("numpy")
def _numpy(tensor: SparseTensor, *, force: bool = False) -> NDArray[Any]:
    """A dense copy. It is read-only, since a write to it would not reach the tensor."""
    array = to_dense(tensor).numpy(force=force)
    array.flags.writeable = False
    return array


# Copies and conversions.


def _is_inexact(tensor: Var) -> bool:
    return tensor.is_floating_point() or tensor.is_complex()


def linear_map(tensor: SparseTensor, function: Callable[[Var], Var]) -> SparseTensor:
    """For a function that goes through sums. Those of integers wrap and round, so they are taken first."""
    entries = function(tensor._entries)
    if entries is tensor._entries:
        return tensor
    if entries.dtype is tensor._entries.dtype or (_is_inexact(entries) and _is_inexact(tensor._entries)):
        return with_entries(tensor, entries)
    tensor = merged(tensor) if tensor._layout is COO else tensor
    return with_entries(tensor, function(tensor._entries))


def _convert(name: str, tensor: Var, *args: Any, **kwargs: Any) -> Var:
    """A sparse tensor among the arguments only lends its dtype and device."""
    lent = [x._entries if isinstance(x, SparseTensor) else x for x in args]
    if not isinstance(tensor, SparseTensor):
        converted: Var = getattr(tensor, name)(*lent, **kwargs)
        return converted
    return linear_map(tensor, lambda entries: getattr(entries, name)(*lent, **kwargs))


_CONVERSIONS = "to type_as cpu cuda pin_memory bool byte char short int long half bfloat16 float double chalf cfloat cdouble"
for _name in _CONVERSIONS.split():
    handles(_name)(functools.partial(_convert, _name))


@handles("type")
def _type(tensor: SparseTensor, dtype: Any = None, non_blocking: bool = False) -> Any:
    if dtype is None:
        package, _, name = tensor._entries.type().rpartition(".")
        return f"{package}.sparse.{name}"
    return _convert(
        "type", tensor, dtype.replace(".sparse.", ".") if isinstance(dtype, str) else dtype, non_blocking
    )


@handles("as_tensor")
def _as_tensor(data: SparseTensor, dtype: _types.dtype | None = None, device: Any = None) -> Var:
    return data.to(device, dtype)


@handles("clone")
def _clone(tensor: SparseTensor, *, memory_format: object = None) -> SparseTensor:
    twin = with_entries(tensor, tensor._entries.clone())
    twin._places = tensor._places.clone()
    return twin


@handles("zeros_like", "empty_like")
def _zeros_like(
    tensor: SparseTensor,
    *,
    dtype: _types.dtype | None = None,
    layout: _types.layout | None = None,
    device: Any = None,
    requires_grad: bool = False,
    memory_format: object = None,
) -> Var:
    dtype, device = dtype or tensor.dtype, tensor.device if device is None else device
    if layout is _types.layout.strided:
        return _C.zeros(tensor._shape, dtype=dtype, device=device, requires_grad=requires_grad)
    blank = without_entries(tensor._shape, dtype, device, layout or tensor._layout, len(tensor._places))
    return blank.requires_grad_(requires_grad)


@handles("new_zeros", "new_empty")
def _new_zeros(tensor: SparseTensor, *size: Any, **options: Any) -> Var:
    options.setdefault("layout", tensor._layout)
    return tensor._entries.new_zeros(*size, **options)


@handles("share_memory_")
def _share_memory(tensor: SparseTensor) -> SparseTensor:
    tensor._places.share_memory_()
    tensor._entries.share_memory_()
    return tensor


@handles("__deepcopy__")
def _deep_copy(tensor: SparseTensor, memo: dict[Any, Any]) -> SparseTensor:
    memo[id(tensor)] = twin = with_entries(tensor, copy.deepcopy(tensor._entries, memo))
    twin._places = tensor._places.clone()
    vars(twin).update(copy.deepcopy(vars(tensor), memo))
    if vars(twin).get("_is_param"):
        twin._entries.grad = None
    return twin


# Writes in place.


def overwrite(op: str, tensor: SparseTensor, new: SparseTensor) -> SparseTensor:
    """Gives `tensor` the entries of `new`, which has the same shape, dtype and layout, and which nobody else holds."""
    if have_same_places(tensor, new):
        tensor._entries.copy_(new._entries)
        return tensor
    if _C.is_recording() and tensor._entries.requires_grad and tensor._entries.is_leaf:
        raise RuntimeError(f"{op}: cannot write in place to a leaf that requires a gradient; use no_grad()")
    new = merged(new) if tensor._is_coalesced else new
    if is_tracked(new._entries) or not tensor._entries.is_leaf or _C._is_transformed(tensor._entries):
        tensor._places, tensor._entries = new._places, new._entries
    else:
        # The same two Vars take the new data, since a dense tensor's `.grad` or an optimizer may hold them.
        tensor._entries.grad = None
        tensor._places.data, tensor._entries.data = new._places, new._entries
    tensor._is_coalesced = new._is_coalesced
    return tensor


@handles("copy_")
def _copy(target: Var, src: Var, non_blocking: bool = False) -> Var:
    if not isinstance(target, SparseTensor):
        return target.copy_(src.to_dense())
    if not isinstance(src, SparseTensor) or src._shape != target._shape:
        raise RuntimeError(
            f"copy_: a sparse tensor of shape {tuple(target._shape)} needs a sparse source of that shape, "
            f"not {src.layout} of {tuple(src.shape)}"
        )
    converted: Any = src.to(target.device, target.dtype)
    return overwrite("copy_", target, _clone(in_layout("copy_", converted, target._layout)))


@handles("zero_")
def _zero(tensor: SparseTensor) -> SparseTensor:
    tensor._entries.zero_()  # for the tensors that share them, as `.data` does
    if tensor._entries.requires_grad:
        return tensor
    blank: Any = _zeros_like(tensor)
    return overwrite("zero_", tensor, blank)


@handles("set data")
def _set_data(tensor: SparseTensor, data: Var) -> None:
    if not isinstance(data, SparseTensor):
        raise RuntimeError("data: a sparse tensor cannot take a dense one; use to_sparse()")
    data = merged(data) if tensor._entries.requires_grad and not data._is_coalesced else data
    if not have_same_places(tensor, data):
        tensor._entries.grad = None
    tensor._entries.data, tensor._places.data = data._entries, data._places
    tensor._shape, tensor._layout = data._shape, data._layout
    tensor._is_coalesced, tensor._index_dtype = data._is_coalesced, data._index_dtype


# The graph.

handles("detach", "get data")(lambda s: with_entries(s, s._entries.detach()))
handles("_primal_of")(lambda s: with_entries(s, alias(_C._primal_of(s._entries))))


@handles("detach_")
def _detach_in_place(tensor: SparseTensor) -> SparseTensor:
    tensor._entries.detach_()
    return tensor


@handles("requires_grad_", "set requires_grad")
def _set_requires_grad(tensor: SparseTensor, requires_grad: bool = True) -> SparseTensor:
    if requires_grad and not tensor._is_coalesced and not tensor._entries.requires_grad:
        # A place that is listed twice would get its gradient twice, and so take each step twice.
        distinct = merged(tensor)
        tensor._places, tensor._entries, tensor._is_coalesced = distinct._places, distinct._entries, True
    tensor._entries.requires_grad = requires_grad
    return tensor


def _gradient_like(tensor: SparseTensor, of_entries: Var | None) -> SparseTensor | None:
    """Each entry at a place has that place's whole gradient, so they must not add up."""
    if of_entries is None:
        return None
    gradient = with_entries(tensor, alias(of_entries))
    return gradient if tensor._is_coalesced else merged(gradient, adds=False)


handles("get grad")(lambda s: _gradient_like(s, s._entries.grad))


@handles("set grad")
def _set_grad(tensor: SparseTensor, gradient: Var | None) -> None:
    if gradient is None:
        tensor._entries.grad = None
        return
    if not (
        isinstance(gradient, SparseTensor)
        and gradient._shape == tensor._shape
        and have_same_places(merged(tensor), merged(gradient))
    ):
        raise RuntimeError("grad: a sparse tensor's gradient has its layout and its indices; use sparse_mask")
    tensor._entries.grad = entries_at(gradient, tensor)


@handles("register_hook")
def _register_hook(tensor: SparseTensor, hook: Callable[[Any], Var | None]) -> _types.RemovableHandle:
    # Without the entries, or the graph would hold itself.
    pattern = with_entries(tensor, tensor._entries.detach())

    def on_entries(gradient: Var) -> Var | None:
        replacement = hook(_gradient_like(pattern, gradient))
        return None if replacement is None else entries_at(replacement, pattern)

    return tensor._entries.register_hook(on_entries)


def _stored(tensors: Sequence[Var]) -> list[Var]:
    return [x._entries if isinstance(x, SparseTensor) else x for x in tensors]


def _seeds(outputs: Sequence[Var], seeds: Sequence[Var | None]) -> list[Var | None]:
    """The seeds of the outputs' entries."""
    if seeds and len(seeds) != len(outputs):
        raise RuntimeError(f"backward: got {len(seeds)} gradients for {len(outputs)} outputs")
    found: list[Var | None] = []
    for output, seed in zip(outputs, seeds or [None] * len(outputs), strict=True):
        if not isinstance(output, SparseTensor):
            found.append(None if seed is None else seed.to_dense())
        elif seed is None and output._shape.numel() == 1:
            found.append(_C.ones_like(output._entries))
        elif seed is None or seed.shape != output._shape:
            raise RuntimeError(
                f"backward: a sparse output of shape {tuple(output._shape)} needs a gradient of that shape"
            )
        else:
            found.append(entries_at(seed, output))
    return found


@handles("_backward")
def _backward(
    outputs: Sequence[Var], seeds: Sequence[Var | None], retains: bool, records: bool, inputs: Sequence[Var]
) -> None:
    _C._backward(_stored(outputs), _seeds(outputs, seeds), retains, records, _stored(inputs))


@handles("_grad")
def _grad(
    outputs: Sequence[Var], inputs: Sequence[Var], seeds: Sequence[Var | None], retains: bool, records: bool
) -> tuple[Var | None, ...]:
    found = _C._grad(_stored(outputs), _stored(inputs), _seeds(outputs, seeds), retains, records)
    return tuple(
        _gradient_like(x, g) if isinstance(x, SparseTensor) else g for x, g in zip(inputs, found, strict=True)
    )


@handles("backward")
def _backward_method(
    tensor: Var,
    gradient: Var | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    inputs: Any = None,
) -> None:
    backward(tensor, [gradient], retain_graph, create_graph, inputs=inputs)


@handles("_make_dual")
def _make_dual(primal: Var, tangent: Var) -> Var:
    if not isinstance(primal, SparseTensor):
        return _C._make_dual(primal, tangent.to_dense())
    if tangent.shape != primal._shape:
        raise RuntimeError(
            f"make_dual: a tangent of shape {tuple(tangent.shape)} does not fit {tuple(primal._shape)}"
        )
    primal = merged(primal)
    return with_entries(primal, _C._make_dual(primal._entries, entries_at(tangent, primal)))


@handles("_tangent_of")
def _tangent_of(tensor: SparseTensor) -> Var | None:
    tangent = _C._tangent_of(tensor._entries)
    return None if tangent is None else with_entries(tensor, tangent)
