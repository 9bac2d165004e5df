"""The two ways to start a backward pass."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from .. import _C
from .._C import Var
from .._overriding import overridable
from ..func import vmap

_Item = TypeVar("_Item", bound=Var | None)


def _as_tuple(
    op: str, role: str, tensors: Var | Iterable[_Item] | Mapping[Any, _Item] | None
) -> tuple[Var | _Item, ...]:
    if tensors is None:
        return ()
    if isinstance(tensors, Var):
        return (tensors,)
    if not isinstance(tensors, Iterable):
        raise TypeError(f"{op}: {role} must be a tensor or several, not {type(tensors).__name__}")
    listed: tuple[Any, ...] = tuple(tensors.values() if isinstance(tensors, Mapping) else tensors)
    for item in listed:
        if not isinstance(item, Var) and not (item is None and role.startswith("grad_")):
            raise TypeError(f"{op}: {role} must hold tensors, not {type(item).__name__}")
    return listed


@overridable
def backward(
    tensors: Var | Iterable[Var],
    grad_tensors: Var | Iterable[Var | None] | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    *,
    inputs: Var | Iterable[Var] | Mapping[Any, Var] | None = None,
) -> None:
    """Adds the gradients of `tensors` into the `.grad` of every leaf, or of `inputs` alone.

    `grad_tensors` weighs each output's elements; a scalar needs none. The pass frees the values that the
    graph saved, unless `retain_graph` is set. With `create_graph` it is recorded itself.
    """
    targets = _as_tuple("backward", "inputs", inputs)
    if inputs is not None and not targets:
        raise RuntimeError("backward: inputs must not be empty")
    retains = create_graph if retain_graph is None else retain_graph
    _C._backward(
        _as_tuple("backward", "tensors", tensors),
        _as_tuple("backward", "grad_tensors", grad_tensors),
        retains,
        create_graph,
        targets,
    )


@overridable
def grad(
    outputs: Var | Iterable[Var],
    inputs: Var | Iterable[Var] | Mapping[Any, Var],
    grad_outputs: Var | Iterable[Var | None] | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool | None = None,
    is_grads_batched: bool = False,
    materialize_grads: bool = False,
) -> Any:
    """The gradient of `outputs` by each of `inputs`. No `.grad` changes, and only the ops in between run.

    An input that the outputs do not depend on is an error; it gives None with `allow_unused`, and zeros
    with `materialize_grads`. With `is_grads_batched`, the first dimension of each of `grad_outputs` holds
    separate seeds, which go through one batched pass. A dict of inputs gives a dict of gradients.

    - `grad_outputs`: needed for an output of several elements. The result is then the gradient of
      `(output * grad_output).sum()`.
    - `retain_graph`: keep the values that the ops saved, so that you can go backward through them again.
    - `create_graph`: record this pass too, so that its results can be differentiated.

    Shapes: the result is a tuple, even for one input, and each gradient has its input's shape.

    >>> x = tapegrad.tensor(5.0, requires_grad=True)
    >>> (slope,) = tapegrad.autograd.grad(x**3, x, create_graph=True)
    >>> (curvature,) = tapegrad.autograd.grad(slope, x)
    >>> slope.item(), curvature.item()  # 3 x^2 and 6 x
    (75.0, 30.0)
    """
    if not only_inputs:
        raise ValueError("grad: only_inputs=False is not supported; use backward")
    if materialize_grads and allow_unused is False:
        raise ValueError("grad: materialize_grads needs allow_unused")
    roots, targets = _as_tuple("grad", "outputs", outputs), _as_tuple("grad", "inputs", inputs)
    retains = create_graph if retain_graph is None else retain_graph

    def one_pass(seeds: tuple[Var | None, ...]) -> tuple[Var | None, ...]:
        gradients = _C._grad(roots, targets, seeds, retains, create_graph)
        if materialize_grads:
            return tuple(
                _C.zeros_like(x, requires_grad=create_graph) if g is None else g
                for x, g in zip(targets, gradients, strict=True)
            )
        for position, gradient in enumerate(() if allow_unused else gradients):
            if gradient is None:
                raise RuntimeError(
                    f"grad: the outputs do not depend on input {position}; pass allow_unused=True"
                )
        return gradients

    result: tuple[Any, ...] = (vmap(one_pass) if is_grads_batched else one_pass)(
        _as_tuple("grad", "grad_outputs", grad_outputs)
    )
    return dict(zip(inputs, result, strict=True)) if isinstance(inputs, Mapping) else result
