"""A replayed function inside `func.grad`.

It is called outside of the transform, on stand-ins for its arguments, and its results come back as those of one op.
That is right only if the transform's tensors reach it as arguments alone, which one ordinary call finds out.
"""

from collections.abc import Callable, Sequence
from typing import Any

from .. import _C
from .._C import Var
from ..func import _trees
from ._calls import Calls
from ._walk import Walk

Arguments = tuple[tuple[Any, ...], dict[str, Any]]


def probe(
    function: Callable[..., Any], arguments: Arguments, tensors: list[Var], objects: list[Any]
) -> tuple[Any, _C._Watches | None]:
    """The result of an ordinary call, and what must stay as it is for later ones to go outside, if they may."""
    versions = [x._version for x in tensors]
    walk = Walk(function, objects, is_strict=True)
    result = Calls(walk, lambda: None).run(function, *arguments)
    walk.watches.note_arguments(tensors)
    replaceable = {id(leaf) for leaf in _trees.leaves(arguments) if type(leaf) is Var}
    may_go = (
        not walk.obstacle
        and not any(map(_C._is_transformed, walk.tensors()))
        and all(id(x) in replaceable for x in tensors if _C._is_transformed(x))
        and versions == [x._version for x in tensors]
    )
    return result, walk.watches if may_go else None


def call_outside(function: Callable[..., Any], arguments: Arguments, tensors: list[Var]) -> Any:
    wrappers = list({id(x): x for x in tensors if _C._is_transformed(x)}.values())
    result: list[Any] = []

    def call(stand_ins: Sequence[Var]) -> list[Var]:
        by_id = dict(zip(map(id, wrappers), stand_ins, strict=True))
        args, kwargs = _trees.mapped(lambda leaf: by_id.get(id(leaf), leaf), arguments)
        result.append(function(*args, **kwargs))
        return [leaf for leaf in _trees.leaves(result) if isinstance(leaf, Var)]

    lifted = iter(_C._call_outside_grad(call, wrappers))
    return _trees.mapped(lambda leaf: next(lifted) if isinstance(leaf, Var) else leaf, result[0])
