"""Reshaping and permuting by a pattern of names."""

import math
import re
from collections.abc import Sequence

from .. import _C
from .._C import Var

_Groups = list[list[str]]  # for each dimension, the names of the axes that it is made of


def _parsed(side: str, rest: list[str]) -> _Groups:
    """`rest` stands in for the ellipsis."""
    groups: _Groups = []
    for inner, single in re.findall(r"\(([^()]*)\)|([^\s()]+)", side):
        if single == "...":
            groups += ([name] for name in rest)
        else:
            words = (single or inner).split()
            groups.append(
                [name for word in words if word != "1" for name in (rest if word == "..." else [word])]
            )
    return groups


def _sizes(groups: _Groups, shape: Sequence[int], known: dict[str, int]) -> dict[str, int] | None:
    sizes = dict(known)
    for group, size in zip(groups, shape, strict=True):
        unknown = [name for name in group if name not in known]
        product = math.prod(known[name] for name in group if name in known)
        if len(unknown) > 1 or (product < 1 or size % product if unknown else size != product):
            return None
        sizes |= {unknown[0]: size // product} if unknown else {}
    return sizes


def rearrange(tensor: Var | Sequence[Var], pattern: str, **axes_lengths: int) -> Var:
    """Splits, permutes and merges dimensions in the notation of einops, as in `"b (h d) ... -> (b h) d ..."`.

    `axes_lengths` gives all but one of the axes that a dimension splits into. A list of tensors is stacked first.
    """
    x = tensor if isinstance(tensor, Var) else _C.stack(list(tensor))
    word = r"(?:[^\W\d]\w*\b|1\b|\.\.\.)"
    side = rf"\s*(?:(?:{word}|\(\s*(?:{word}\s*)*\))\s*)*"
    left, _, right = pattern.partition("->")
    if not re.fullmatch(f"{side}->{side}", pattern) or ("..." in left) != ("..." in right):
        raise ValueError(f"rearrange: {pattern!r} is no pattern such as 'b (h d) ... -> (b h) d ...'")
    rest = [f".{i}" for i in range(x.ndim - len(_parsed(left, [])))]
    before, after = _parsed(left, rest), _parsed(right, rest)
    names, order = ([name for group in groups for name in group] for groups in (before, after))
    if len({*names}) != len(names) or sorted(names) != sorted(order) or not axes_lengths.keys() <= {*names}:
        raise ValueError(
            f"rearrange: each axis, and each of {list(axes_lengths)}, must be once on both sides of {pattern!r}"
        )
    sizes = _sizes(before, x.shape, axes_lengths) if len(before) == x.ndim else None
    if sizes is None:
        raise ValueError(
            f"rearrange: shape {tuple(x.shape)} does not fit {left.strip()!r} with the lengths {axes_lengths}"
        )
    moved = x.reshape([sizes[name] for name in names]).permute([names.index(name) for name in order])
    return moved.reshape([math.prod(sizes[name] for name in group) for group in after])
