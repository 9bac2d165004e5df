"""Many tensors exchanged in few messages."""

from collections.abc import Iterator, Sequence

from ... import _C
from ..._C import Var
from ..._types import DTYPES, dtype
from ...distributed import ProcessGroup, ReduceOp
from ...distributed._buffers import memory
from ...distributed._collectives import reduce_in_place


def _buckets(tensors: Sequence[Var], limit: int) -> Iterator[list[Var]]:
    """Tensors of one dtype and device that have `limit` bytes at most. A large one goes alone, to spare two copies."""
    filling: dict[tuple[dtype, _C.device], tuple[list[Var], int]] = {}
    for tensor in tensors:
        size, kind = tensor.nbytes, (tensor.dtype, tensor.device)
        if 4 * size > limit:
            yield [tensor]
            continue
        bucket, used = filling.get(kind, ([], 0))
        if used + size > limit:
            yield bucket
            bucket, used = [], 0
        bucket.append(tensor)
        filling[kind] = bucket, used + size
    yield from (bucket for bucket, _ in filling.values())


def _joined(bucket: list[Var]) -> Var:
    """On the host, where MPI can reach it."""
    return _C.cat([tensor.reshape(-1) for tensor in bucket]).cpu()


def _parts(flat: Var, bucket: list[Var]) -> Iterator[tuple[Var, Var]]:
    for tensor, part in zip(
        bucket, flat.to(bucket[0].device).split([tensor.numel() for tensor in bucket]), strict=True
    ):
        yield tensor, part.view(tensor.shape)


def outline(tensors: Sequence[Var]) -> str:
    return " ".join(f"{tensor.dtype._name}{list(tensor.shape)}" for tensor in tensors)


def copy_from_first(team: ProcessGroup, role: str, tensors: Sequence[Var], limit: int) -> None:
    """One that is equal already is not written to, since a graph may have saved it."""
    team._meet("DistributedDataParallel", f"to copy {role} in buckets of {limit} bytes: {outline(tensors)}")
    for bucket in _buckets([tensor.detach() for tensor in tensors], limit):
        flat = _joined(bucket)
        team._communicator.Bcast(memory(flat), 0)
        for tensor, part in _parts(flat, bucket) if team.rank() else ():
            if not tensor.equal(part):
                tensor.copy_(part)


def average_gradients(team: ProcessGroup, parameters: Sequence[Var], limit: int) -> None:
    """A gradient that some ranks lack is zero there. One that all lack stays None."""
    has_gradient = team._meet(
        "DistributedDataParallel",
        f"to average gradients: {outline(parameters)}",
        [parameter.has_grad for parameter in parameters],
    )
    gradients = []
    for parameter, is_used in zip(parameters, has_gradient, strict=True):
        if is_used:
            if parameter.grad is None:
                wide = _C.promote_types(parameter.dtype, DTYPES["float32"])
                parameter.grad = parameter.new_zeros(parameter.shape, dtype=wide)
            if parameter.grad.is_sparse:  # as an assigned one may be
                parameter.grad = parameter.grad.to_dense()
            gradients.append(parameter.grad)
    for bucket in _buckets(gradients, limit):
        is_in_place = len(bucket) == 1 and bucket[0].is_cpu and bucket[0].is_contiguous()
        flat = bucket[0] if is_in_place else _joined(bucket)
        reduce_in_place(team, flat, ReduceOp.AVG)
        for gradient, part in () if is_in_place else _parts(flat, bucket):
            gradient.copy_(part)
