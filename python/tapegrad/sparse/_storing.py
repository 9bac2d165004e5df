"""A sparse tensor as dense parts, for files and pickles, and as text."""

import pickle
import textwrap
from collections.abc import Sequence
from typing import Any

from .. import _types
from .._C import Var
from ._building import sparse_compressed_tensor, sparse_coo_tensor
from ._places import are_increasing, sort_keys
from ._tensor import COO, CSR, SparseTensor, handles

_PICKLE_VERSION = 1


def _named_parts(tensor: Var) -> dict[str, Var]:
    if tensor.layout is COO:
        names: Sequence[str] = ("_indices", "_values")
    else:
        names = (
            ("crow_indices", "col_indices", "_values")
            if tensor.layout is CSR
            else ("ccol_indices", "row_indices", "_values")
        )
    return {name.lstrip("_"): getattr(tensor, name)() for name in names}


def parts_of(tensor: Var) -> tuple[Any, ...]:
    """As PyTorch stores them: the indices, the values and the size, and for COO whether it is coalesced."""
    flag = (tensor.is_coalesced(),) if tensor.layout is COO else ()
    return *_named_parts(tensor).values(), tensor.shape, *flag


def from_parts(layout: _types.layout, parts: Sequence[Any]) -> Var:
    """The reverse. The parts may come from a file, so all is checked."""
    count = 2 if layout is COO else 3
    if len(parts) not in (4, count + 1) or not all(isinstance(part, Var) for part in parts[:count]):
        raise ValueError(f"a tensor of {layout} needs {count} dense ones and a size")
    if layout is COO:
        # PyTorch lets a program call anything coalesced, and what is not is then just not believed.
        tensor: Any = sparse_coo_tensor(*parts[:3], is_coalesced=False)
        is_claimed = len(parts) == 4 and parts[3] is True
        tensor._is_coalesced = is_claimed and (tensor._places.is_meta or are_increasing(sort_keys(tensor)))
        return tensor  # type: ignore[no-any-return]
    return sparse_compressed_tensor(*parts, layout=layout, check_invariants=False)


def rebuild(version: int, layout: str, parts: Sequence[Any], requires_grad: bool) -> Var:
    """Stored pickles call this by name."""
    if version != _PICKLE_VERSION:
        raise pickle.UnpicklingError(
            f"this sparse tensor was pickled in format {version}; upgrade tapegrad to read it"
        )
    return from_parts(_types.layout[layout], parts).requires_grad_(requires_grad)


@handles("__reduce__")
def _reduce(tensor: SparseTensor) -> tuple[Any, ...]:
    fields = (_PICKLE_VERSION, tensor._layout.name, parts_of(tensor), tensor.requires_grad)
    return rebuild, fields, vars(tensor) or None


@handles("__repr__")
def _describe(tensor: SparseTensor) -> str:
    lines = [
        f"{name}={part!r}".replace("\n", "\n" + " " * (len(name) + 1))
        for name, part in _named_parts(tensor).items()
    ]
    notes = [f"size={tuple(tensor._shape)}", f"nnz={tensor._nnz()}", f"layout={tensor._layout}"]
    if tensor.requires_grad:
        notes.append("requires_grad=True" if tensor.is_leaf else f"grad_fn={tensor.grad_fn!r}")
    body = ",\n".join([*lines, ", ".join(notes)])
    return f"tensor({textwrap.indent(body, ' ' * len('tensor(')).lstrip()})"


@handles("__format__")
def _format(tensor: SparseTensor, spec: str) -> str:
    return format(tensor.item(), spec) if spec else repr(tensor)
