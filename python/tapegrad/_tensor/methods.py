"""The methods of the extension's classes that are better written in Python. Importing this adds them."""

from __future__ import annotations

import inspect
import os
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from .. import _C, _drawing, _overriding, _recording, _types, autograd
from .._C import Generator, Tape, Var
from .._constructors import TYPE_NAMES, TypedConstructor
from .._drawing import calls
from . import copying, dlpack, printing, sharing, sparse, storage

_Class = TypeVar("_Class", bound=type)
_TYPE_PACKAGES = {
    package + suffix: device
    for package in ("tapegrad", "torch")
    for suffix, device in (("", "cpu"), (".cuda", "cuda"), (".meta", "meta"))
}


# `__torch_function__` does not see these. Iterating is indexing, which it does see.
_NOT_OVERRIDABLE = ("__copy__", "__iter__", "_make_subclass", "as_subclass")


def _overridable(name: str, member: Any) -> Any:
    if isinstance(member, property):
        return _overriding.overridable_property(member)
    entrance = _overriding.overridable(member)
    entrance.__name__, entrance.__qualname__, entrance.__module__ = name, f"Var.{name}", _C.__name__
    return entrance


def _extending(target: type) -> Callable[[_Class], _Class]:
    """Gives the target a class's members, and its docstring after the summary that the target has."""

    def extend(source: _Class) -> _Class:
        if source.__doc__:
            target.__doc__ = f"{target.__doc__}\n\n{inspect.cleandoc(source.__doc__)}"
        for name, member in vars(source).items():
            if callable(member) or isinstance(member, property):
                is_seen = target is Var and name not in _NOT_OVERRIDABLE
                setattr(target, name, _overridable(name, member) if is_seen else member)
        return source

    return extend


def _part(view: Callable[[Var], Var], doc: str) -> property:
    return property(view, lambda self, value: view(self).__setitem__(..., value), doc=doc)


def _matrix_transpose(var: Var) -> Var:
    if var.ndim < 2:
        raise RuntimeError(f"mT: needs a matrix or a batch of them, not shape {tuple(var.shape)}")
    return var.transpose(-2, -1)


def _map_elements(op: str, function: Callable[..., Any], target: Var, *others: Var) -> Var:
    if any(x.requires_grad for x in (target, *others)):
        raise RuntimeError(f"{op}: a tensor requires a gradient, which would be lost; call detach() first")
    columns = (x.expand(target.shape).flatten().tolist() for x in (target, *others))
    return target.copy_(target.new_tensor(list(map(function, *columns))).view(target.shape))


def _without_dispatch(kind: Any) -> Any:
    """Under `tapegrad run`, `_make_wrapper_subclass` arranges for the handler to be called, and marks the class."""
    if hasattr(kind, "__torch_dispatch__") and not hasattr(kind, "_is_wrapper"):
        raise NotImplementedError(
            f"{kind.__name__}: tapegrad would never call __torch_dispatch__; use __torch_function__"
        )
    return kind


_extending(Var)(sparse.Members)


@_extending(Var)
class _VarMethods:
    """Make one with `tapegrad.tensor`, `zeros`, `randn` and the like. Its main attributes are `shape`, `dtype`,
    `device`, `requires_grad` and `grad`.

    Arithmetic works element by element, and broadcasts: shapes are lined up from their last dimensions, and a
    dimension that is missing or has size 1 is stretched to fit the other. `@` is the matrix product.

    Indexing is NumPy's. Numbers and slices give views, which share the elements; bool masks and tensors of
    positions give copies. A method whose name ends in `_` changes the tensor in place.

    >>> x = tapegrad.tensor([[1, 2, 3], [4, 5, 6]])
    >>> x + tapegrad.tensor([10, 20, 30])
    tensor([[11, 22, 33],
            [14, 25, 36]])
    >>> x[0], x[:, -1], x[x > 4]
    (tensor([1, 2, 3]), tensor([3, 6]), tensor([5, 6]))
    """

    grad_fn = property(_C._node_of, doc="The recorded op that made it, or None.")
    real = _part(_C.real, "A view of the real part.")
    imag = _part(_C.imag, "A view of the imaginary part.")
    T = property(
        lambda self: self.permute(range(self.ndim - 1, -1, -1)), doc="A view with the dimensions reversed."
    )
    H = property(lambda self: self.conj().t(), doc="A matrix's conjugate transpose.")
    mT = property(_matrix_transpose, doc="A view with the last two dimensions swapped.")
    mH = property(
        lambda self: _matrix_transpose(self.conj() if self.is_complex() else self),
        doc="The conjugate transpose of the last two dimensions.",
    )
    itemsize = property(lambda self: self.dtype.itemsize, doc="The bytes in one element.")
    nbytes = property(lambda self: self.numel() * self.dtype.itemsize, doc="The bytes in all the elements.")

    is_shared = sharing.is_shared
    share_memory_ = sharing.share_memory_
    untyped_storage = storage.untyped_storage
    is_set_to = storage.is_set_to
    set_ = storage.set_
    _typed_storage = storage.storage
    storage = storage.storage
    __dlpack__ = dlpack.export
    __dlpack_device__ = dlpack.device_of
    __repr__ = printing.describe
    __reduce__ = copying.reduce
    __deepcopy__ = copying.deep_copy

    @staticmethod
    def _make_subclass(kind: Any, data: Var, require_grad: bool = False) -> Any:
        """How PyTorch's subclasses of tensors and parameters make their instances."""
        return _C._make_subclass(_without_dispatch(kind), data, require_grad)

    def apply_(self: Any, callable: Callable[[Any], Any]) -> Any:
        """Replaces each element by a Python function of it, which has no derivative."""
        return _map_elements("apply_", callable, self)

    def map_(self: Any, tensor: Var, callable: Callable[[Any, Any], Any]) -> Any:
        """`apply_`, with the elements of another tensor, broadcast, as the second argument."""
        return _map_elements("map_", callable, self, tensor)

    def map2_(self: Any, x: Var, y: Var, callable: Callable[[Any, Any, Any], Any]) -> Any:
        """`map_`, with two other tensors."""
        return _map_elements("map2_", callable, self, x, y)

    def is_inference(self: Any) -> bool:
        """False: the tensors from `inference_mode` are ordinary ones."""
        return False

    def __div__(self: Any, other: Any) -> Any:
        return self / other

    def __rdiv__(self: Any, other: Any) -> Any:
        return other / self

    def _is_view(self: Any) -> bool:
        return self._base is not None

    def as_subclass(self: Any, cls: Any) -> Any:
        """A view of this tensor, in the same graph, whose class is `cls`."""
        return _C._as_subclass(self, _without_dispatch(cls))

    def __copy__(self: Any) -> Var:
        twin: Var = _C._twin(self)
        vars(twin).update(vars(self))
        return twin

    def __format__(self: Any, spec: str) -> str:
        if self.ndim == 0 or (spec and self.numel() == 1):
            return format(self.item(), spec)
        if spec:
            raise TypeError(
                f"format: {spec!r} needs a tensor of one element, but the shape is {tuple(self.shape)}"
            )
        return repr(self)

    def __complex__(self: Any) -> complex:
        if _C._has_transformed_derivative(self):
            raise TypeError(
                "complex: a Python number cannot carry this tensor's derivative; use item() to drop it"
            )
        return complex(self.item())

    def __round__(self: Any, digits: int | None = None) -> Any:
        return round(self.item(), digits)

    def __iter__(self: Any) -> Iterator[Var]:
        if self.ndim == 0:
            raise TypeError("iter: a 0-d tensor has no rows to go through")
        return map(self.__getitem__, range(len(self)))

    def __reversed__(self: Any) -> Any:
        return self.flip(0)

    def __contains__(self: Any, element: object) -> bool:
        return bool(self.eq(element).any())

    def __array__(self: Any, dtype: Any = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
        array: np.ndarray[Any, Any] = self.numpy()
        if copy is False and dtype is not None and np.dtype(dtype) != array.dtype:
            raise ValueError(f"asarray: cannot give {self.dtype} as {np.dtype(dtype)} without a copy")
        return array.astype(array.dtype if dtype is None else dtype, copy=bool(copy))

    def new(self: Any, *args: Any, device: Any = None) -> Var:
        """Like `Var(...)`, in this tensor's dtype and on its device; or a vector on a storage."""
        if len(args) == 1 and storage.is_storage(args[0]):
            return storage.set_(self.new_empty(0), args[0])
        return _C._construct(args, self.dtype, self.device if device is None else device)

    def resize_(self: Any, *size: Any) -> Any:
        """Takes this shape on the memory from its first element on, which grows by zeros if it must. Views follow it."""
        shape = _C.zeros((), device="meta").expand(*size).shape
        if shape == self.shape:
            return self
        if self.requires_grad:
            raise RuntimeError("resize_: cannot resize a tensor that requires a gradient; use reshape")
        start, is_alone = self.storage_offset(), _C._is_alone_in_storage(self)
        memory = self.untyped_storage()
        room, needed = memory.nbytes(), (start + shape.numel()) * self.element_size()
        if needed > room and is_alone:
            memory = type(memory)(needed, device=self.device)
            memory._bytes[:room] = _C._whole_storage(self)
        elif needed > room:  # the old memory lives on, so doubling bounds what repeated growth holds
            _C._grow_storage(self, max(needed, 2 * room))
            memory = self.untyped_storage()
        self.set_(memory, start, shape)
        return self

    def resize_as_(self: Any, other: Var) -> Any:
        """`resize_`, to the other tensor's shape."""
        return self.resize_(other.shape)

    def register_post_accumulate_grad_hook(
        self: Any, hook: Callable[[Var], object]
    ) -> _types.RemovableHandle:
        """Calls `hook(self)` at the end of each backward pass that has added to this leaf's `.grad`."""
        if not (self.is_leaf and self.requires_grad):
            raise RuntimeError("register_post_accumulate_grad_hook: needs a leaf that requires a gradient")
        leaf = weakref.ref(self)

        def call() -> None:
            if (alive := leaf()) is not None and hook(alive) is not None:
                raise RuntimeError("register_post_accumulate_grad_hook: the hook must return None")

        # Queued twice, it comes after DistributedDataParallel has averaged the gradients.
        handle: _types.RemovableHandle = self.register_hook(
            lambda _: _C._after_backward(lambda: _C._after_backward(call))
        )
        return handle

    def type(self: Any, dtype: Any = None, non_blocking: bool = False) -> Any:
        """The name of the typed constructor, such as 'tapegrad.FloatTensor'; or converts to a dtype or such a type."""
        if dtype is None:
            return f"tapegrad.{'' if self.is_cpu else self.device.type + '.'}{TYPE_NAMES[self.dtype]}"
        if dtype is Var:
            return self.to("cpu", _C.get_default_dtype(), non_blocking)
        if isinstance(dtype, TypedConstructor):
            return self.to(dtype.device_type, dtype.dtype, non_blocking)
        if not isinstance(dtype, str):
            return self.to(dtype, non_blocking)
        package, _, name = dtype.rpartition(".")
        for candidate, known in TYPE_NAMES.items():
            if name == known and package in _TYPE_PACKAGES:
                return self.to(_TYPE_PACKAGES[package], candidate, non_blocking)
        raise ValueError(f"type: {dtype!r} is not a tensor type, such as 'torch.cuda.FloatTensor'")


# NumPy's arrays and scalars then leave their operators to Var's.
Var.__array_priority__ = 1000
Var.__torch_function__ = classmethod(_overriding.keep_class)  # type: ignore[method-assign, assignment]


@_extending(Tape)
class _TapeMethods:
    """`backward` works without one. Open one with `with` to see what was recorded: `operations` lists the ops in
    order, and `to_svg()` draws them, as a notebook does when it shows the tape. An op is recorded only if one
    of its inputs requires a gradient. `gradient` returns gradients and leaves `.grad` alone.

    >>> x = tapegrad.tensor(3.0, requires_grad=True)
    >>> with tapegrad.Tape() as tape:
    ...     y = x * x + x
    >>> [operation.name for operation in tape.operations]
    ['mul', 'add']
    >>> tape.gradient(y, x)
    tensor(7.)
    """

    def __enter__(self: Any) -> Any:
        self._open()
        calls.OPEN.append((self, threading.get_ident()))
        return self

    def __exit__(self: Any, *exception: object) -> None:
        self._close()
        calls.OPEN.remove((self, threading.get_ident()))

    def clear(self: Any) -> None:
        """Forgets the ops. Outputs that are still alive keep their graphs."""
        self._clear()
        calls.calls_on(self).clear()

    to_dot = _drawing.to_dot
    to_svg = _repr_svg_ = _drawing.to_svg

    def gradient(
        self,
        outputs: Var | Sequence[Var],
        inputs: Var | Sequence[Var],
        grad_outputs: Var | Sequence[Var | None] | None = None,
        *,
        create_graph: bool = False,
        allow_unused: bool = False,
    ) -> Any:
        """The gradient by each of `inputs`, or by a single one. Leaves every `.grad`, and the tape, as they are."""
        gradients = autograd.grad(
            outputs, inputs, grad_outputs, True, create_graph, allow_unused=allow_unused
        )
        return gradients[0] if isinstance(inputs, Var) else gradients

    def backward(self: Any, output: Var, gradient: Var | None = None) -> None:
        """Adds the gradients of `output` into `.grad`, and then clears the tape."""
        output.backward(gradient)
        self.clear()


@_extending(_C.NoGrad)
class _NoGradHelp:
    """Its usual name is `no_grad`. What is computed inside does not require a gradient, and nothing is saved for a
    backward pass. Use it to evaluate a model, and to change parameters by hand. It does not turn dropout off;
    `model.eval()` does that.

    >>> w = tapegrad.tensor(3.0, requires_grad=True)
    >>> (w**2).backward()
    >>> with tapegrad.no_grad():
    ...     w -= 0.25 * w.grad  # one step of gradient descent
    ...     print((2 * w).requires_grad)
    False
    >>> w
    tensor(1.5000, requires_grad=True)
    """


class _Thread(threading.local):
    def __init__(self) -> None:
        self.outer_devices: list[_C.device] = []


_thread = _Thread()


@_extending(_C.device)
class _DeviceMethods:
    def __enter__(self: Any) -> Any:
        outer = _C.get_default_device()
        _C.set_default_device(self)
        _thread.outer_devices.append(outer)
        return self

    def __exit__(self, *exception: object) -> None:
        _C.set_default_device(_thread.outer_devices.pop())

    def __reduce__(self: Any) -> tuple[Any, ...]:
        return _C.device, (self.type,) if self.index is None else (self.type, self.index)

    def __setstate__(self: Any, state: dict[str, Any]) -> None:
        """Older pickles hold a blank device and its attributes."""
        self.__init__(state["type"], state["index"])


def _generator_in(state: Var, device: str = "cpu") -> Generator:
    return Generator(device).set_state(state)


@_extending(Generator)
class _GeneratorMethods:
    def manual_seed(self: Any, seed: int) -> Any:
        """Starts the stream that belongs to this seed, and returns the generator."""
        if not -(1 << 63) <= int(seed) < 1 << 64:
            raise RuntimeError(f"manual_seed: {seed} does not fit 64 bits")
        self._seed(int(seed) % (1 << 64))
        return self

    def seed(self: Any) -> int:
        """Seeds it from the system's entropy, and returns the seed."""
        _recording.refuse("seeds a generator from the system's entropy; do that outside the function")
        seed = int.from_bytes(os.urandom(8), "little")
        self._seed(seed)
        return seed

    def set_state(self: Any, new_state: Var) -> Any:
        """Goes back to a state from `get_state`, and returns the generator."""
        self._set_state(new_state)
        return self

    def __reduce__(self: Any) -> tuple[Any, ...]:
        kind = self.device.type
        return _generator_in, (self.get_state(),) if kind == "cpu" else (self.get_state(), kind)
