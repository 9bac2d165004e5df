"""The tensors that a module trains."""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn, cast

from .. import _C, _signatures, _types
from .._C import Var
from .._tensor import copying

__all__ = [
    "Buffer",
    "Parameter",
    "UninitializedBuffer",
    "UninitializedParameter",
    "UninitializedTensorMixin",
    "is_lazy",
]


class _Role(type(Var)):  # type: ignore[misc]
    """The metaclass of `Parameter` and `Buffer`. Made from a subclass's tensor, one keeps that class, and has a mark."""

    def __instancecheck__(cls, instance: object) -> bool:
        if type.__instancecheck__(cls, instance):
            return True
        return isinstance(instance, Var) and getattr(instance, vars(cls).get("_mark", ""), False) is True


def _in_role(role: type, data: Var, requires_grad: bool) -> Any:
    """A leaf on the memory of `data`."""
    if type(data) is Var or "_mark" not in vars(role) or not _C._overriders((data,)):
        return _C._make_subclass(role, data, requires_grad)
    marked = data.detach().requires_grad_(requires_grad)
    setattr(marked, vars(role)["_mark"], True)
    return marked


class Parameter(Var, metaclass=_Role):
    """A leaf that requires a gradient by default. Assigned to a module, it becomes one of its parameters.

    It shares the memory of `data`, and ops on it give plain tensors. If `data` is of a subclass, it keeps that class.

    >>> module = nn.Module()
    >>> module.scale = nn.Parameter(tapegrad.ones(3))
    >>> module.shift = tapegrad.zeros(3, requires_grad=True)  # an optimizer would never be given this one
    >>> [name for name, _ in module.named_parameters()]
    ['scale']
    """

    __torch_function__ = _C._disabled_torch_function_impl  # type: ignore[assignment]
    _mark = "_is_param"

    def __new__(cls, data: Var | None = None, requires_grad: bool = True) -> "Parameter":
        if not isinstance(data, Var | None):
            raise TypeError(f"Parameter: expected a tensor, not {type(data).__name__}")
        return cast(Parameter, _in_role(cls, _C.empty(0) if data is None else data, requires_grad))

    def __init__(self, data: Var | None = None, requires_grad: bool = True) -> None:
        pass

    def __deepcopy__(self, memo: dict[Any, Any]) -> "Parameter":
        """The copy has no gradient, so that a copied model does not step by the original's."""
        twin = cast(Parameter, copying.deep_copy(self, memo))
        twin.grad = None
        return twin

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"


class Buffer(Var, metaclass=_Role):
    """Assigned to a module, it becomes one of its buffers. It shares the memory of `data`."""

    __torch_function__ = _C._disabled_torch_function_impl  # type: ignore[assignment]
    _mark = "_is_buffer"
    persistent: bool

    def __new__(cls, data: Var | None = None, *, persistent: bool = True) -> "Buffer":
        if not isinstance(data, Var | None):
            raise TypeError(f"Buffer: expected a tensor, not {type(data).__name__}")
        source = _C.empty(0) if data is None else data
        buffer: Buffer = _in_role(cls, source, source.requires_grad)
        buffer.persistent = persistent  # Python skips `__init__` if it is of another class
        return buffer

    def __init__(self, data: Var | None = None, *, persistent: bool = True) -> None:
        self.persistent = persistent


class UninitializedTensorMixin:
    """A tensor that has no size yet. It refuses to be counted or filled."""

    __slots__ = ()
    cls_to_become: type

    def materialize(
        self: Any,
        shape: Sequence[int],
        device: _types.device | str | None = None,
        dtype: _types.dtype | None = None,
    ) -> None:
        """Makes this very object a `Parameter` or a `Buffer` of zeros."""
        self.__class__ = self.cls_to_become
        self.data = self.new_zeros(shape, dtype=dtype, device=device)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"


class UninitializedParameter(UninitializedTensorMixin, Parameter):
    """A parameter of a lazy module that has not been called. It refuses to be counted or filled."""

    cls_to_become = Parameter

    def __new__(
        cls,
        requires_grad: bool = True,
        device: _types.device | str | None = None,
        dtype: _types.dtype | None = None,
    ) -> "UninitializedParameter":
        return cast(
            UninitializedParameter, _in_role(cls, _C.empty(0, device=device, dtype=dtype), requires_grad)
        )

    def __init__(
        self,
        requires_grad: bool = True,
        device: _types.device | str | None = None,
        dtype: _types.dtype | None = None,
    ) -> None:
        pass


class UninitializedBuffer(UninitializedTensorMixin, Buffer):
    """A buffer that has no size yet. It refuses to be counted or filled."""

    cls_to_become = Buffer

    def __new__(
        cls,
        requires_grad: bool = False,
        device: _types.device | str | None = None,
        dtype: _types.dtype | None = None,
        persistent: bool = True,
    ) -> "UninitializedBuffer":
        return cast(
            UninitializedBuffer, _in_role(cls, _C.empty(0, device=device, dtype=dtype), requires_grad)
        )

    def __init__(
        self,
        requires_grad: bool = False,
        device: _types.device | str | None = None,
        dtype: _types.dtype | None = None,
        persistent: bool = True,
    ) -> None:
        self.persistent = persistent


def is_lazy(param: object) -> bool:
    """Whether this is a parameter or buffer that has no size yet."""
    return isinstance(param, UninitializedTensorMixin)


def _refusing(name: str) -> Callable[..., NoReturn]:
    @_signatures.like(getattr(Var, name))
    def refuse(*args: object, **kwargs: object) -> NoReturn:
        """Raises ValueError, since it has no size yet."""
        raise ValueError("this tensor has no size yet; call its lazy module once, or load a state into it")

    return refuse


for _name in ("numel", "nelement", "size", "fill_", "zero_", "normal_", "uniform_"):
    setattr(UninitializedTensorMixin, _name, _refusing(_name))
