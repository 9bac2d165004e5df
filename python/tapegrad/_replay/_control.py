"""`scan`, `while_loop` and `cond`. Each has the meaning of plain Python, and runs in C++ where that is known to agree."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import _C
from .._C import Var
from .._types import DTYPES
from ..func import _trees
from ._bodies import Body, recorded_unasked, recorded_unseen
from ._reach import may_reach_a_gradient

_OF_COND = "cond: with gradients on, the branch that is not taken is recorded too, to see what it uses. But {}; use an `if`"
_OF_WHILE = "while_loop: with gradients on, a body that takes no step is recorded to see what it uses. But {}; use `while`"


def _may_need_zeros(*skipped: object) -> bool:
    """Whether code that a plain call skips may use a tensor to which a recorded call gives a gradient of zeros."""
    return _C.is_recording() and not _C._is_listening() and may_reach_a_gradient(*skipped)


def _with_tensors(op: str, tree: Any) -> Any:
    """Numbers and arrays become tensors. A Python float takes the widest floating dtype beside it."""
    doubles = DTYPES["float64"], np.dtype(np.float64)
    is_double = any(
        getattr(leaf, "dtype", None) is dtype for leaf in _trees.leaves(tree) for dtype in doubles
    )

    def convert(leaf: Any) -> Var | None:
        if leaf is None or isinstance(leaf, Var):
            return leaf
        if not isinstance(leaf, int | float | complex | np.ndarray | np.generic):
            raise TypeError(f"{op}: expected tensors, numbers or None, not {type(leaf).__name__}")
        return _C.as_tensor(leaf, dtype=DTYPES["float64"] if is_double and type(leaf) is float else None)

    return _trees.mapped(convert, tree)


class _Nesting:
    """How a function's flat list of tensors is nested. The first tree that it sees sets that for the others."""

    def __init__(self, op: str, role: str) -> None:
        self._op, self._role = op, role
        self.like: list[Any] = []

    def flat(self, tree: Any) -> list[Var]:
        tree = _with_tensors(self._op, tree)
        self.like = self.like or [tree]
        if (fixed := _trees.fixed_parts(tree)) != (first := _trees.fixed_parts(self.like[0])):
            raise ValueError(
                f"{self._op}: a dataclass in {self._role} has {dict(fixed)} in one call and {dict(first)} in another; "
                "a field that changes must hold a tensor"
            )
        leaves = _trees.aligned(self._op, self._role, tree, self.like[0])
        if [leaf is None for leaf in leaves] != [leaf is None for leaf in _trees.leaves(self.like[0])]:
            raise ValueError(
                f"{self._op}: {self._role} has None in one call where it has a tensor in another"
            )
        return [leaf for leaf in leaves if leaf is not None]

    def nested(self, tensors: Sequence[Var]) -> Any:
        remaining = iter(tensors)
        return _trees.mapped(lambda leaf: None if leaf is None else next(remaining), self.like[0])


def _length_of(sequences: list[Var], length: int | None) -> int:
    if any(x.ndim == 0 for x in sequences):
        raise ValueError("scan: each tensor of xs needs a first dimension to scan over")
    lengths = {len(x) for x in sequences} | (set() if length is None else {operator.index(length)})
    if len(lengths) != 1 or min(lengths) < 0:
        raise ValueError(f"scan: needs one length, from xs or from `length`, but got {sorted(lengths)}")
    return lengths.pop()


def scan(
    f: Callable[[Any, Any], tuple[Any, Any]],
    init: Any,
    xs: Any = None,
    length: int | None = None,
    reverse: bool = False,
    *,
    checkpoint: bool = False,
) -> tuple[Any, Any]:
    """Runs `carry, y = f(carry, x)` for each `x` along the first dimension of `xs`. Gives the last carry and all `y`s.

    The carry, `xs` and `y` are any nesting of tensors. Without `xs`, `x` is None and `length` counts the steps. With
    `reverse` the last `x` comes first, and each `y` still lies at the position of its `x`.

    Backward keeps each step's carry, and runs `f`'s ops again. With `checkpoint` it keeps about 2 sqrt(length) of them.

    >>> total, running = tapegrad.scan(lambda total, x: (total + x, total + x), 0, tapegrad.arange(5))
    >>> running
    tensor([ 0,  1,  3,  6, 10])
    """
    init, xs = _with_tensors("scan", (init, xs))
    of_carry, of_x, of_y = _Nesting("scan", "the carry"), _Nesting("scan", "xs"), _Nesting("scan", "y")
    carries, sequences = of_carry.flat(init), of_x.flat(xs)
    length, count = _length_of(sequences, length), len(carries)

    def step(tensors: Sequence[Var]) -> list[Var]:
        result = f(of_carry.nested(tensors[:count]), of_x.nested(tensors[count:]))
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise TypeError(f"scan: f must return a pair (carry, y), not {type(result).__name__}")
        return of_carry.flat(result[0]) + of_y.flat(result[1])

    if length == 0:
        closure = _C._Closure([step], carries + [x.new_empty(x.shape[1:]) for x in sequences])
        return init, of_y.nested(closure.scan(carries, sequences, 0, False, False)[count:])

    body = Body("scan", step, (f, init, xs), count)
    steps: list[list[Var]] = []
    rest: Sequence[Var] = ()
    for left in reversed(range(length)):
        slices = [x[left if reverse else length - 1 - left] for x in sequences]
        results = body.run(carries + slices) if left else step(carries + slices)
        carries = results[:count]
        steps.append(results[count:])
        if left and (recorded := body.recorded(carries + slices)):
            remaining = [x[:left] if reverse else x[-left:] for x in sequences]
            finals = recorded.scan(carries, remaining, left, bool(reverse), bool(checkpoint))
            carries, rest = list(finals[:count]), finals[count:]
            break
    ys = [_C.stack(column) for column in zip(*(steps[::-1] if reverse else steps), strict=True)]
    if rest:
        ys = [_C.cat(pair[::-1] if reverse else pair) for pair in zip(ys, rest, strict=True)]
    return of_carry.nested(carries), of_y.nested(ys)


def _flag(op: str, predicate: Any) -> Var:
    if not isinstance(predicate, Var | bool | int | np.bool_):
        raise TypeError(f"{op}: the condition must be a bool or a tensor, not {type(predicate).__name__}")
    flag = _C.as_tensor(predicate)
    if flag.numel() != 1:
        raise ValueError(f"{op}: the condition must have one element, not the shape {tuple(flag.shape)}")
    return flag.reshape(()).bool()


def _arguments(op: str, name: str, given: Any) -> tuple[Any, ...]:
    if not isinstance(given, tuple | list):
        raise TypeError(f"{op}: {name} must be a tuple or a list, not {type(given).__name__}")
    return tuple(given)


def while_loop(
    cond_fn: Callable[..., Any], body_fn: Callable[..., Any], carried_inputs: Sequence[Any]
) -> tuple[Any, ...]:
    """Runs `carried = body_fn(*carried)` while `cond_fn(*carried)` is true, and gives the last `carried`.

    It has derivatives in every mode. Under `vmap`, each sample stops at its own step. If it takes no step, what the
    body uses gets a gradient of zeros.

    >>> tapegrad.while_loop(lambda x: x < 100, lambda x: (2 * x,), (tapegrad.tensor(1),))
    (tensor(128),)
    """
    nesting = _Nesting("while_loop", "what body_fn returns")
    carried = nesting.flat(_arguments("while_loop", "carried_inputs", carried_inputs))

    def with_flag(tensors: list[Var]) -> list[Var]:
        return [*tensors, _flag("while_loop", cond_fn(*nesting.nested(tensors)))]

    def step(tensors: Sequence[Var]) -> list[Var]:
        result = body_fn(*nesting.nested(tensors[:-1]))
        return with_flag(nesting.flat((result,) if isinstance(result, Var) else result))

    reached = cond_fn, body_fn, nesting.like
    carries = with_flag(carried)
    body = Body("while_loop", step, reached, len(carries))
    recorded, first = None, carries
    while not recorded:
        if not _C._can_read(carries[-1]):
            recorded = recorded_unseen("while_loop", [step], carries, reached)
        elif not carries[-1]:
            inexact = [x for x in carried if x.is_floating_point() or x.is_complex()]
            if carries is first and _may_need_zeros(body_fn, inexact if len(inexact) > 1 else ()):
                recorded = recorded_unasked([step], carries, reached, _OF_WHILE)
            break
        else:
            carries = body.run(carries)
            recorded = body.recorded(carries)
    result: tuple[Any, ...] = nesting.nested((recorded.repeat_while(carries) if recorded else carries)[:-1])
    return result


def _with_untaken(result: Any, untaken: Callable[..., Any], operands: tuple[Any, ...]) -> Any:
    """The result, with gradients of zero for what only the other branch uses, as a recorded `cond` gives them."""
    if not _may_need_zeros(untaken, operands):
        return result
    if not all(isinstance(leaf, Var | None) for leaf in _trees.leaves(result)):
        return result
    nesting = _Nesting("cond", "what the other branch returns")
    tensors = nesting.flat(result)

    def other(_: Sequence[Var]) -> list[Var]:
        others = nesting.flat(untaken(*operands))
        if [(x.shape, x.dtype) for x in others] != [(x.shape, x.dtype) for x in tensors]:
            raise RuntimeError("cond: the branches do not fit each other")
        return others

    if recorded := recorded_unasked([lambda _: tensors, other], [], (untaken, operands), _OF_COND):
        return nesting.nested(recorded.cond(_C.ones((), dtype=DTYPES["bool"], device="cpu")))
    return result


def cond(
    pred: Var | bool, true_fn: Callable[..., Any], false_fn: Callable[..., Any], operands: Sequence[Any] = ()
) -> Any:
    """`true_fn(*operands)` if `pred` is true, and otherwise `false_fn(*operands)`.

    Unlike an `if`, it works under `vmap` and `replay` and in a recorded loop, where the branches must give like
    tensors. Unlike `where`, it lets no NaN from the branch that a sample did not take into its gradient. What only the
    other branch uses gets a gradient of zeros, as in PyTorch, so neither may change Python state.

    >>> tapegrad.cond(tapegrad.tensor(True), tapegrad.neg, tapegrad.exp, (tapegrad.ones(2),))
    tensor([-1., -1.])
    """
    operands = _arguments("cond", "operands", operands)
    flag = _flag("cond", pred)
    if _C._can_read(flag):
        taken, untaken = (true_fn, false_fn) if flag else (false_fn, true_fn)
        result = taken(*operands)
        return _with_untaken(result, untaken, operands) if isinstance(pred, Var) else result
    nesting = _Nesting("cond", "what false_fn returns")

    def branch(function: Callable[..., Any]) -> Callable[[Sequence[Var]], list[Var]]:
        return lambda _: nesting.flat(function(*operands))

    recorded = recorded_unseen("cond", [branch(true_fn), branch(false_fn)], [], (true_fn, false_fn, operands))
    return nesting.nested(recorded.cond(flag))
