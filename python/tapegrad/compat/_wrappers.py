"""Wrapper subclasses: tensors without elements, whose class computes each op in its `__torch_dispatch__`.

tapegrad has no dispatcher, so such a class is given a `__torch_function__` that restates each call as PyTorch's
built-in ops (`_lowering.py`). A call that is not listed there is refused, since the class may give its parts a
meaning of their own. The handler runs above autograd, so derivatives are those of what it computes.
"""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import tapegrad as tg
from tapegrad import overrides

from . import _lowering

# The tensor underneath is on the meta device, and answers these.
_OF_THE_OUTLINE = (
    "__len__ dim element_size is_complex is_conj is_contiguous is_floating_point is_neg is_signed ndimension nelement "
    "numel result_type size storage_offset stride dtype grad grad_fn is_leaf is_sparse is_sparse_csr layout ndim "
    "itemsize nbytes requires_grad retains_grad shape _base _version"
)
_OF_THE_DEVICE = ("device", "get_device", "is_cpu", "is_cuda", "is_meta", "is_pinned")
_DEVICE = "_wrapper_device"


def _name_of(func: Any) -> str:
    if func.__name__ in ("__get__", "__set__"):
        name = next((name for name, member in vars(tg.Var).items() if member is func.__self__), "a property")
        return name if func.__name__ == "__get__" else f"setting {name}"
    name = str(getattr(func, "__qualname__", func.__name__)).rpartition(".")[2].removeprefix("_nn_")
    return f"sparse.{name}" if str(getattr(func, "__module__", "")).startswith("tapegrad.sparse") else name


def _arguments(wrapper: tg.Var) -> tuple[Any, ...]:
    """From which `make` gives another like it, without its attributes."""
    with overrides.DisableTorchFunctionSubclass():
        place = tuple(wrapper.shape), wrapper.stride(), wrapper.storage_offset()
        return type(wrapper), *place, None, tg.Var.dtype.__get__(wrapper), tg.strided, vars(wrapper)[_DEVICE]


def _deep_copy(wrapper: tg.Var, memo: dict[int, Any]) -> tg.Var:
    twin = memo[id(wrapper)] = make(*_arguments(wrapper))
    vars(twin).update(copy.deepcopy(vars(wrapper), memo))
    return twin


_OWN: dict[str, Callable[..., Any]] = {
    "__deepcopy__": _deep_copy,
    "__reduce__": lambda wrapper: (make, _arguments(wrapper), vars(wrapper)),
    "__repr__": lambda wrapper: (
        f"{type(wrapper).__name__}(shape={tuple(wrapper.shape)}, dtype={wrapper.dtype})"
    ),
    "data_ptr": lambda wrapper: 0,
}


def _take_call(
    cls: type,
    func: Any,
    types: Sequence[type],
    args: Sequence[Any] = (),
    kwargs: dict[str, Any] | None = None,
) -> Any:
    name, kwargs = _name_of(func), kwargs or {}
    if name in _OF_THE_OUTLINE.split():
        return overrides.disabled_torch_function(func, types, args, kwargs)
    if name in _OF_THE_DEVICE:
        return func(tg.empty(0, device=vars(args[0])[_DEVICE]))
    if (restated := _OWN.get(name) or _lowering.CALLS.get(name)) is not None:
        return restated(*args, **kwargs)
    if hasattr(
        func, "__wrapped__"
    ):  # what is written in Python is made of other calls, which come here in turn
        return func.__wrapped__(*args, **kwargs)
    raise NotImplementedError(
        f"{name}: tapegrad cannot hand this call to {cls.__name__}.__torch_dispatch__; give it a plain tensor"
    )


def make(
    cls: Any,
    size: Sequence[int],
    strides: Sequence[int] | None = None,
    storage_offset: int | None = None,
    memory_format: tg.memory_format | None = None,
    dtype: tg.dtype | None = None,
    layout: tg.layout = tg.strided,
    device: str | tg.device | None = None,
    pin_memory: bool = False,
    requires_grad: bool = False,
) -> tg.Var:
    """An instance of `cls` that has a shape, a dtype and a device, and no elements."""
    if not hasattr(cls, "__torch_dispatch__"):
        raise TypeError(f"_make_wrapper_subclass: {cls.__name__} must define __torch_dispatch__")
    handler = getattr(cls.__torch_function__, "__func__", cls.__torch_function__)
    usual = (_take_call, overrides.disabled_torch_function, vars(tg.Var)["__torch_function__"].__func__)
    if handler not in usual or requires_grad or layout is not tg.strided:
        raise NotImplementedError(
            f"_make_wrapper_subclass: in tapegrad, {cls.__name__} must be strided, cannot require a gradient, and "
            "cannot have a __torch_function__ beside its __torch_dispatch__"
        )
    if handler is not _take_call:
        cls.__torch_function__, cls._is_wrapper, cls._is_dense = classmethod(_take_call), True, False
    outline = tg.empty(size, dtype=dtype, device="meta", memory_format=memory_format or tg.contiguous_format)
    if strides is not None or storage_offset:
        strides, start = strides or outline.stride(), storage_offset or 0
        reach = start + 1 + sum(max(length - 1, 0) * step for length, step in zip(size, strides, strict=True))
        outline = outline.new_empty(reach).as_strided(size, strides, start).detach()
    wrapper: tg.Var = outline.as_subclass(cls)
    vars(wrapper)[_DEVICE] = tg.empty(0, device=device).device
    return wrapper
