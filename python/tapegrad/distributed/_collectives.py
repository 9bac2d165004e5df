"""Calls that every rank of a group makes together, on tensors."""

import enum
import math
from collections.abc import Sequence

from .. import _C
from .._C import Var
from .._types import DTYPES
from ._buffers import blank, describe, memory, store
from ._groups import ProcessGroup, joined
from ._job import job
from ._pairs import Work

__all__ = [
    "ReduceOp",
    "all_gather",
    "all_gather_into_tensor",
    "all_reduce",
    "all_to_all",
    "all_to_all_single",
    "barrier",
    "broadcast",
    "gather",
    "reduce",
    "reduce_scatter",
    "reduce_scatter_tensor",
    "scatter",
]

# MPICH takes fresh pages for a temporary of the message's size, which makes larger pieces twice as slow.
PIECE_BYTES = 1 << 22


class ReduceOp(enum.Enum):
    """How the ranks' values are combined. Each value is MPI's name for the op."""

    SUM = "SUM"
    AVG = "AVG"
    PRODUCT = "PROD"
    MIN = "MIN"
    MAX = "MAX"
    BAND = "BAND"
    BOR = "BOR"
    BXOR = "BXOR"


# PyTorch has a second class for the members. Set inside the class, this would become a member itself.
setattr(ReduceOp, "RedOpType", ReduceOp)  # noqa: B010

_ON_BOOLS = {
    "SUM": "LOR",
    "MAX": "LOR",
    "BOR": "LOR",
    "PROD": "LAND",
    "MIN": "LAND",
    "BAND": "LAND",
    "BXOR": "LXOR",
}


def _done(async_op: bool) -> Work | None:
    return Work() if async_op else None


def _check_reduction(name: str, tensor: Var, op: ReduceOp) -> str:
    details = describe(name, tensor)
    if not isinstance(op, ReduceOp):
        raise TypeError(f"{name}: expected a ReduceOp, not {op!r}")
    if tensor.is_complex():
        fits = op in (ReduceOp.SUM, ReduceOp.AVG, ReduceOp.PRODUCT)
    elif tensor.is_floating_point():
        fits = not op.name.startswith("B")
    else:
        fits = op is not ReduceOp.AVG or tensor.dtype is not DTYPES["bool"]
    if not fits:
        raise ValueError(f"{name}: {op.name} is not defined for {tensor.dtype}")
    return f"{op.name} {details}"


def reduce_in_place(team: ProcessGroup, values: Var, op: ReduceOp) -> None:
    """Of a contiguous tensor on the host whose dtype MPI has, once the ranks have met."""
    mpi, name = job().mpi, "SUM" if op is ReduceOp.AVG else op.value
    mpi_op = getattr(mpi, _ON_BOOLS[name] if values.dtype is DTYPES["bool"] else name)
    if op is ReduceOp.AVG:
        values.div_(team.size())  # first, so that the sum cannot overflow
    flat, step = values.numpy().reshape(-1), PIECE_BYTES // values.element_size()
    for start in range(0, len(flat), step):
        team._communicator.Allreduce(mpi.IN_PLACE, flat[start : start + step], mpi_op)


def _reduced(team: ProcessGroup, tensor: Var, op: ReduceOp) -> Var:
    if op is ReduceOp.AVG and not (tensor.is_floating_point() or tensor.is_complex()):
        return _reduced(team, tensor.long(), ReduceOp.SUM).div(team.size(), rounding_mode="trunc")
    dtype = _C.promote_types(tensor.dtype, DTYPES["float32"]) if tensor.is_floating_point() else tensor.dtype
    values = blank(*tensor.shape, dtype=dtype).copy_(tensor.detach())
    if op in (ReduceOp.MIN, ReduceOp.MAX) and values.is_floating_point():
        # MPI only compares, so whether a NaN wins would depend on the rank.
        is_nan = values.isnan()
        reduce_in_place(team, is_nan, ReduceOp.BOR)
        values.masked_fill_(is_nan, math.nan)
    reduce_in_place(team, values, op)
    return values


def _check_parts(name: str, team: ProcessGroup, parts: Sequence[Var] | None, like: Var) -> Sequence[Var]:
    found = [describe(name, part) for part in parts or ()]
    if parts is None or found != [describe(name, like)] * team.size():
        raise ValueError(
            f"{name}: needs a list of {team.size()} tensors {describe(name, like)}, but got {len(found)} "
            + ", ".join(sorted(set(found)))
        )
    return parts


def _check_whole(name: str, team: ProcessGroup, whole: Var, part: Var) -> None:
    describe(name, whole)
    describe(name, part)
    if whole.dtype is not part.dtype or whole.numel() != team.size() * part.numel():
        raise ValueError(
            f"{name}: a tensor {describe(name, whole)} is not {team.size()} of those {describe(name, part)}"
        )


def _rows_like(team: ProcessGroup, tensor: Var) -> Var:
    return blank(team.size(), tensor.numel(), dtype=tensor.dtype)


def barrier(
    group: ProcessGroup | None = None, async_op: bool = False, device_ids: Sequence[int] | None = None
) -> Work | None:
    """Waits until every rank has called it. The ranks meet on the host, so `device_ids` changes nothing."""
    if team := joined("barrier", group):
        team._meet("barrier")
    return _done(async_op)


def all_reduce(
    tensor: Var, op: ReduceOp = ReduceOp.SUM, group: ProcessGroup | None = None, async_op: bool = False
) -> Work | None:
    """Replaces the tensor on each rank by the combination of all. 16-bit floats are combined in float32."""
    if team := joined("all_reduce", group):
        team._meet("all_reduce", _check_reduction("all_reduce", tensor, op))
        store("all_reduce", tensor, _reduced(team, tensor, op), tensor)
    return _done(async_op)


def reduce(
    tensor: Var,
    dst: int | None = None,
    op: ReduceOp = ReduceOp.SUM,
    group: ProcessGroup | None = None,
    async_op: bool = False,
    group_dst: int | None = None,
) -> Work | None:
    """`all_reduce` that changes only the tensor of rank `dst`."""
    if team := joined("reduce", group):
        root = team._place_of("reduce", dst, group_dst)
        team._meet("reduce", f"{_check_reduction('reduce', tensor, op)} to {root}")
        values = _reduced(team, tensor, op)
        if team.rank() == root:
            store("reduce", tensor, values, tensor)
    return _done(async_op)


def reduce_scatter_tensor(
    output: Var,
    input: Var,
    op: ReduceOp = ReduceOp.SUM,
    group: ProcessGroup | None = None,
    async_op: bool = False,
) -> Work | None:
    """Combines the ranks' inputs, and gives rank i the result's i-th part."""
    name = "reduce_scatter_tensor"
    if team := joined(name, group):
        _check_whole(name, team, input, output)
        team._meet(name, _check_reduction(name, input, op))
        store(name, output, _reduced(team, input, op).view(team.size(), output.numel())[team.rank()], input)
    return _done(async_op)


def reduce_scatter(
    output: Var,
    input_list: Sequence[Var],
    op: ReduceOp = ReduceOp.SUM,
    group: ProcessGroup | None = None,
    async_op: bool = False,
) -> Work | None:
    """Gives rank i the combination of every rank's `input_list[i]`."""
    if team := joined("reduce_scatter", group):
        reduce_scatter_tensor(
            output, _C.stack(_check_parts("reduce_scatter", team, input_list, output)), op, team
        )
    return _done(async_op)


def all_to_all(
    output_tensor_list: Sequence[Var],
    input_tensor_list: Sequence[Var],
    group: ProcessGroup | None = None,
    async_op: bool = False,
) -> Work | None:
    """Fills `output_tensor_list[i]` with what rank i's `input_tensor_list` has for this rank. Sizes may differ."""
    name = "all_to_all"
    if team := joined(name, group):
        tensors = [*input_tensor_list, *output_tensor_list]
        for tensor in tensors:
            describe(name, tensor)
        if {len(input_tensor_list), len(output_tensor_list)} != {team.size()} or len(
            {x.dtype for x in tensors}
        ) > 1:
            raise ValueError(
                f"{name}: needs two lists of {team.size()} tensors of one dtype, "
                f"not {len(output_tensor_list)} and {len(input_tensor_list)} of {sorted({x.dtype._name for x in tensors})}"
            )
        team._meet(name, tensors[0].dtype._name)
        # The parts carry their lengths, so one that does not fit cannot overrun its place.
        parts = team._communicator.alltoall([memory(tensor) for tensor in input_tensor_list])
        for rank, (target, part) in enumerate(zip(output_tensor_list, parts, strict=True)):
            if part.size != target.nbytes:
                raise ValueError(
                    f"{name}: rank {rank} sent {part.size} bytes for a tensor {describe(name, target)}"
                )
            values = blank(*target.shape, dtype=target.dtype)
            memory(values)[:] = part
            store(name, target, values, *input_tensor_list)
    return _done(async_op)


def all_to_all_single(
    output: Var,
    input: Var,
    output_split_sizes: Sequence[int] | None = None,
    input_split_sizes: Sequence[int] | None = None,
    group: ProcessGroup | None = None,
    async_op: bool = False,
) -> Work | None:
    """`all_to_all` of two tensors' rows, which are split into parts of these sizes, or of equal ones."""
    if team := joined("all_to_all_single", group):
        targets, parts = (
            tensor.split(list(sizes or [len(tensor) // team.size()] * team.size()))
            for tensor, sizes in ((output, output_split_sizes), (input, input_split_sizes))
        )
        all_to_all(targets, parts, team)
    return _done(async_op)


def broadcast(
    tensor: Var,
    src: int | None = None,
    group: ProcessGroup | None = None,
    async_op: bool = False,
    group_src: int | None = None,
) -> Work | None:
    """Replaces the tensor on each rank by that of rank `src`."""
    if team := joined("broadcast", group):
        root = team._place_of("broadcast", src, group_src)
        team._meet("broadcast", f"{describe('broadcast', tensor)} from {root}")
        values = tensor if team.rank() == root else blank(*tensor.shape, dtype=tensor.dtype)
        team._communicator.Bcast(memory(values), root)
        if values is not tensor:
            store("broadcast", tensor, values, tensor)
    return _done(async_op)


def _all_rows(name: str, team: ProcessGroup, tensor: Var) -> Var:
    team._meet(name, describe(name, tensor))
    rows = _rows_like(team, tensor)
    team._communicator.Allgather(memory(tensor), memory(rows))
    return rows


def all_gather(
    tensor_list: Sequence[Var], tensor: Var, group: ProcessGroup | None = None, async_op: bool = False
) -> Work | None:
    """Fills `tensor_list[i]` with rank i's tensor, on every rank. All have one shape."""
    if team := joined("all_gather", group):
        _check_parts("all_gather", team, tensor_list, tensor)
        for target, row in zip(tensor_list, _all_rows("all_gather", team, tensor), strict=True):
            store("all_gather", target, row, tensor)
    return _done(async_op)


def all_gather_into_tensor(
    output_tensor: Var, input_tensor: Var, group: ProcessGroup | None = None, async_op: bool = False
) -> Work | None:
    """Fills one tensor with all the ranks', concatenated or stacked."""
    name = "all_gather_into_tensor"
    if team := joined(name, group):
        _check_whole(name, team, output_tensor, input_tensor)
        store(name, output_tensor, _all_rows(name, team, input_tensor), input_tensor)
    return _done(async_op)


def gather(
    tensor: Var,
    gather_list: Sequence[Var] | None = None,
    dst: int | None = None,
    group: ProcessGroup | None = None,
    async_op: bool = False,
    group_dst: int | None = None,
) -> Work | None:
    """`all_gather` to rank `dst` (0) alone, which is the one that needs a list."""
    if team := joined("gather", group):
        root = team._place_of("gather", 0 if dst is None and group_dst is None else dst, group_dst)
        targets = _check_parts("gather", team, gather_list, tensor) if team.rank() == root else ()
        team._meet("gather", f"{describe('gather', tensor)} to {root}")
        rows = _rows_like(team, tensor) if targets else tensor.new_empty(0)
        team._communicator.Gather(memory(tensor), memory(rows) if targets else None, root)
        for target, row in zip(targets, rows, strict=True):
            store("gather", target, row, tensor)
    return _done(async_op)


def scatter(
    tensor: Var,
    scatter_list: Sequence[Var] | None = None,
    src: int | None = None,
    group: ProcessGroup | None = None,
    async_op: bool = False,
    group_src: int | None = None,
) -> Work | None:
    """Fills rank i's tensor with `scatter_list[i]` of rank `src` (0), which is the one that needs a list."""
    if team := joined("scatter", group):
        root = team._place_of("scatter", 0 if src is None and group_src is None else src, group_src)
        parts = _check_parts("scatter", team, scatter_list, tensor) if team.rank() == root else ()
        team._meet("scatter", f"{describe('scatter', tensor)} from {root}")
        values = blank(*tensor.shape, dtype=tensor.dtype)
        team._communicator.Scatter(memory(_C.stack(parts)) if parts else None, memory(values), root)
        store("scatter", tensor, values, *parts)
    return _done(async_op)
