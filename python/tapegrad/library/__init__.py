"""Named ops of your own, with their kernels and rules. `tapegrad.ops.namespace.name` calls one."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from .. import _C
from ._gradients import BackwardRule
from ._operator import EXPLICIT, IMPLICIT, Kernel, Operator, Overloads, device_key, operator_named
from ._schema import Schema, infer_schema

__all__ = [
    "CustomOpDef",
    "Library",
    "custom_op",
    "define",
    "get_ctx",
    "impl",
    "impl_abstract",
    "infer_schema",
    "opcheck",
    "register_autocast",
    "register_autograd",
    "register_fake",
    "register_kernel",
    "register_vmap",
]

_Devices = str | Sequence[str] | None


def _operator(op: Any) -> Operator:
    if isinstance(op, CustomOpDef):
        return op._opoverload
    if isinstance(op, Overloads):
        op = op._qualified_op_name
    if isinstance(op, str):
        op = operator_named(op)
    if not isinstance(op, Operator):
        raise TypeError(f"library: expected an op of your own or its name, not {op!r}")
    if op.namespace == "aten":
        raise NotImplementedError(f"library: {op.name()} is built in, and its kernels cannot be replaced")
    return op


class Library:
    """Defines ops in the namespace `ns`, and registers their kernels. `kind` is 'DEF', 'FRAGMENT' or 'IMPL'.

    What it registers stays until `_destroy`, which the end of a `with` calls.
    """

    def __init__(self, ns: str, kind: str, dispatch_key: str = "") -> None:
        if kind not in ("DEF", "FRAGMENT", "IMPL"):
            raise ValueError(f"Library: kind is 'DEF', 'FRAGMENT' or 'IMPL', not {kind!r}")
        self.ns, self.kind, self.dispatch_key = ns, kind, dispatch_key
        self._undo: list[Callable[[], object]] = []

    def _named(self, name: Any) -> Operator:
        return _operator(f"{self.ns}::{name}" if isinstance(name, str) and "::" not in name else name)

    def define(self, schema: str, alias_analysis: str = "", *, tags: object = ()) -> str:
        """Adds the op of a schema such as 'twice(Tensor x) -> Tensor', and returns its name. The rest is for compilers."""
        parsed = Schema(schema)
        op = self._named(parsed.name)
        if op._schema is not None:
            raise RuntimeError(f"define: {op._schema} is already defined")
        op._schema, parsed.name = parsed, op.name()
        self._undo.append(functools.partial(setattr, op, "_schema", None))
        return op.name().partition("::")[2]

    def impl(self, op_name: Any, fn: Kernel, dispatch_key: str = "", *, allow_override: bool = False) -> None:
        """Registers a kernel under a key of PyTorch's: 'CPU', 'CUDA', 'Meta', 'Autograd', 'AutocastCPU' and so on.

        Without a key it is a formula in other ops, which needs no rules.
        """
        op, key = self._named(op_name), dispatch_key or self.dispatch_key or IMPLICIT
        if key in op._rules and not allow_override:
            raise RuntimeError(f"impl: {op.name()} already has a kernel for {key}; pass allow_override=True")
        _register(op, [key], fn, self)

    def _register_fake(self, op_name: Any, fn: Kernel, **options: Any) -> None:
        register_fake(self._named(op_name), fn, lib=self)

    def _destroy(self) -> None:
        while self._undo:
            self._undo.pop()()

    def __enter__(self) -> "Library":
        return self

    def __exit__(self, *exception: object) -> None:
        self._destroy()


def _store(op: Any, key: str, rule: Any, lib: Library | None) -> None:
    rules = _operator(op)._rules
    if lib is not None:
        lib._undo.append(
            functools.partial(rules.update, {key: rules[key]})
            if key in rules
            else functools.partial(rules.pop, key, None)
        )
    rules[key] = rule


def _register(op: Any, keys: list[str], func: Kernel | None, lib: Library | None) -> Any:
    """Returns the function, or without one, a decorator."""
    if func is None:
        return lambda given: _register(op, keys, given, lib)
    if not callable(func):
        raise TypeError(f"library: a kernel or a rule is a function, not {type(func).__name__}")
    for key in keys:
        _store(op, key, func, lib)
    return func


def _keys(devices: _Devices) -> list[str]:
    names = ["default"] if devices is None else [devices] if isinstance(devices, str) else devices
    return [EXPLICIT if name == "default" else device_key(name) if name.islower() else name for name in names]


def define(qualname: str, schema: str, *, lib: Library | None = None, tags: object = ()) -> None:
    """Adds the op 'namespace::name', with a schema such as '(Tensor x) -> Tensor'. `tags` are for compilers."""
    (lib or Library(qualname.partition("::")[0], "FRAGMENT")).define(qualname + schema)


def impl(qualname: Any, types: Any, func: Any = None, *, lib: Library | None = None) -> Any:
    """`register_kernel`, for device types, 'default' or dispatch keys. `impl(library, name, key)` is a decorator too."""
    if isinstance(qualname, Library):
        return _register(qualname._named(types), [func or qualname.dispatch_key or IMPLICIT], None, qualname)
    return _register(qualname, _keys(types), func, lib)


def register_kernel(
    op: Any, device_types: _Devices, func: Kernel | None = None, /, *, lib: Library | None = None
) -> Any:
    """Registers what computes the op on these devices, or with None on all others. Without `func` it is a decorator."""
    return _register(op, _keys(device_types), func, lib)


def register_fake(
    op: Any, func: Kernel | None = None, /, *, lib: Library | None = None, allow_override: bool = True
) -> Any:
    """Registers what gives results of the right shapes and dtypes for `meta` tensors. Without `func` it is a decorator."""
    if not allow_override and "Meta" in _operator(op)._rules:
        raise RuntimeError(f"register_fake: {_operator(op).name()} already has a fake kernel")
    return _register(op, ["Meta"], func, lib)


impl_abstract = register_fake


def get_ctx() -> Any:
    """A fake kernel calls this for a size that depends on values. A `meta` tensor cannot have one, so it raises."""
    raise RuntimeError("get_ctx: this op's shape depends on values, which a meta tensor does not have")


def register_autograd(
    op: Any, backward: Kernel, /, *, setup_context: Kernel | None = None, lib: Library | None = None
) -> None:
    """`backward(ctx, *grads)` gives a gradient for each argument, from what `setup_context(ctx, inputs, output)` saved."""
    schema = _operator(op)._schema
    if schema is not None and any(parameter.is_written for parameter in schema.parameters):
        raise RuntimeError(f"register_autograd: {schema} writes to an argument; return a new tensor instead")
    _store(op, "backward", BackwardRule(backward, setup_context), lib)


def register_vmap(op: Any, func: Kernel | None = None, /, *, lib: Library | None = None) -> Any:
    """Registers `func(info, in_dims, *args)`, which gives the results for a whole batch, and their batch dimensions.

    `info` has `batch_size` and `randomness`. An op without this rule runs once for each sample.
    """
    return _register(op, ["vmap"], func, lib)


def register_autocast(
    op: Any, device_type: str, cast_inputs: _C.dtype, /, *, lib: Library | None = None
) -> None:
    """Under autocast on this device, the op's floating tensors become `cast_inputs`, and it runs with autocast off."""
    _store(op, f"cast {device_key(device_type)}", cast_inputs, lib)


class CustomOpDef:
    """What `custom_op` makes of a function. Its methods are this module's functions, for this op."""

    def __init__(self, op: Operator, function: Kernel) -> None:
        functools.update_wrapper(self, function)
        self._opoverload, self._qualname, self._init_fn = op, op.name(), function

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Runs the op."""
        return self._opoverload(*args, **kwargs)

    def register_kernel(self, device_types: _Devices, fn: Kernel | None = None, /) -> Any:
        """Registers what computes it on these devices."""
        return register_kernel(self, device_types, fn)

    def register_fake(self, fn: Kernel, /) -> Any:
        """Registers what computes it for `meta` tensors."""
        return register_fake(self, fn)

    def register_autograd(self, backward: Kernel, /, *, setup_context: Kernel | None = None) -> None:
        """Registers its derivative."""
        register_autograd(self, backward, setup_context=setup_context)

    def register_vmap(self, func: Kernel | None = None) -> Any:
        """Registers what computes it for a whole batch."""
        return register_vmap(self, func)

    def register_autocast(self, device_type: str, cast_inputs: _C.dtype) -> None:
        """Registers the dtype that it takes under autocast."""
        register_autocast(self, device_type, cast_inputs)


def custom_op(
    name: str,
    fn: Kernel | None = None,
    /,
    *,
    mutates_args: str | Iterable[str],
    device_types: _Devices = None,
    schema: str | None = None,
    tags: object = None,
) -> Any:
    """Makes an annotated function the op 'namespace::name', in place of any of that name. Without `fn` it is a decorator.

    Nothing is recorded inside the function, so it may use NumPy or a compiled library. `mutates_args` names the
    arguments that it writes to. `tags` are for compilers.
    """
    if fn is None:
        return functools.partial(
            custom_op, name, mutates_args=mutates_args, device_types=device_types, schema=schema
        )
    op, parsed = _operator(name), Schema(schema or infer_schema(fn, mutates_args=mutates_args))
    op._schema, parsed.name, op._is_opaque = parsed, op.name(), True
    op._rules.clear()
    if parsed.results == "()":
        register_fake(op, lambda *args, **kwargs: None)
    register_kernel(op, device_types, fn)
    return CustomOpDef(op, fn)


def opcheck(
    op: Any,
    args: tuple[Any, ...],
    kwargs: dict[str, Any] | None = None,
    *,
    test_utils: str | Sequence[str] = (
        "test_schema",
        "test_autograd_registration",
        "test_faketensor",
        "test_aot_dispatch_dynamic",
    ),
    raise_exception: bool = True,
    atol: float | None = None,
    rtol: float | None = None,
) -> dict[str, Any]:
    """Tries an op of your own on copies of these arguments, and gives 'SUCCESS' or the error for each test.

    - `test_schema`: it writes to, and shares memory with, only the arguments that its schema names.
    - `test_autograd_registration`: it has a rule for the gradient, if one is needed. `gradcheck` tests its values.
    - `test_faketensor`: it gives the same shapes and dtypes for `meta` tensors.
    - `test_aot_dispatch_dynamic`: so does its backward pass, and two runs agree within `atol` and `rtol`. Nothing
      is compiled.
    """
    from ..testing import assert_close
    from ._checking import CHECKS

    operator, names = _operator(op), [test_utils] if isinstance(test_utils, str) else test_utils
    if unknown := set(names) - CHECKS.keys():
        raise ValueError(f"opcheck: the tests are {list(CHECKS)}, not {sorted(unknown)}")
    if operator._schema is None:
        raise RuntimeError(f"opcheck: no op {operator.name()} is defined")
    call = operator._schema.bind(tuple(args), kwargs or {})
    compare = functools.partial(assert_close, atol=atol, rtol=rtol, equal_nan=True)
    outcomes: dict[str, Any] = dict.fromkeys(names, "SUCCESS")
    for name in names:
        try:
            CHECKS[name](operator, call, compare)
        except Exception as error:
            if raise_exception:
                raise RuntimeError(f"opcheck: {name} failed for {operator.name()}: {error}") from error
            outcomes[name] = error
    return outcomes
