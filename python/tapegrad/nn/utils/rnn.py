"""Batches of sequences of different lengths: padded, or packed step by step."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from ... import _C, _signatures, _types
from ..._C import Var

__all__ = [
    "PackedSequence",
    "pack_padded_sequence",
    "pack_sequence",
    "pad_packed_sequence",
    "pad_sequence",
    "unpack_sequence",
    "unpad_sequence",
]

_INT64 = _types.DTYPES["int64"]


class _PackedFields(NamedTuple):
    data: Var
    batch_sizes: Var
    sorted_indices: Var | None
    unsorted_indices: Var | None


class PackedSequence(_PackedFields):
    """The rows of all sequences, one step after another. Step t has `batch_sizes[t]` rows, longest first.

    `batch_sizes` is always on the CPU, and the indices are on the device of `data`.
    """

    __slots__ = ()

    def __new__(
        cls,
        data: Var,
        batch_sizes: Var,
        sorted_indices: Var | None = None,
        unsorted_indices: Var | None = None,
    ) -> "PackedSequence":
        if unsorted_indices is None and sorted_indices is not None:
            unsorted_indices = sorted_indices.argsort()
        return super().__new__(cls, data, batch_sizes, sorted_indices, unsorted_indices)

    @_signatures.like(lambda self, device=None, dtype=None, non_blocking=False, copy=False: None)
    def to(self, *args: Any, **kwargs: Any) -> "PackedSequence":
        """The same sequences with `data.to(...)`."""
        data = self.data.to(*args, **kwargs)
        return PackedSequence(
            data, self.batch_sizes, *(x if x is None else x.to(data.device) for x in self[2:])
        )

    @_signatures.like(Var.cuda)
    def cuda(self, *args: Any, **kwargs: Any) -> "PackedSequence":
        """The same sequences on the GPU."""
        return PackedSequence(self.data.cuda(*args, **kwargs), *self[1:]).to()

    def pin_memory(self) -> "PackedSequence":
        """The same sequences with `data` in pinned memory."""
        return PackedSequence(self.data.pin_memory(), *self[1:])

    def is_pinned(self) -> bool:
        """Whether `data` is in pinned memory."""
        return self.data.is_pinned()

    @property
    def is_cuda(self) -> bool:
        """Whether `data` is on the GPU."""
        return self.data.is_cuda

    def cpu(self) -> "PackedSequence":
        """The same sequences on the CPU."""
        return self.to("cpu")

    def half(self) -> "PackedSequence":
        """The same sequences in float16."""
        return self.to(_types.DTYPES["float16"])

    def float(self) -> "PackedSequence":
        """The same sequences in float32."""
        return self.to(_types.DTYPES["float32"])

    def double(self) -> "PackedSequence":
        """The same sequences in float64."""
        return self.to(_types.DTYPES["float64"])

    def long(self) -> "PackedSequence":
        """The same sequences in int64."""
        return self.to(_types.DTYPES["int64"])


def pad_sequence(
    sequences: Iterable[Var] | Var,
    batch_first: bool = False,
    padding_value: float = 0.0,
    padding_side: str = "right",
) -> Var:
    """Stacks tensors (length, ...) into (longest, batch, ...), or with the batch first.

    The shorter ones are filled with `padding_value`, on the "right" or the "left".

    >>> nn.utils.rnn.pad_sequence([tapegrad.tensor([1, 2, 3]), tapegrad.tensor([4])], batch_first=True)
    tensor([[1, 2, 3],
            [4, 0, 0]])
    """
    listed = list(sequences)
    if padding_side not in ("left", "right"):
        raise ValueError(f"pad_sequence: padding_side is 'left' or 'right', not {padding_side!r}")
    if not listed:
        raise RuntimeError("pad_sequence: received an empty list of sequences")
    shapes = {tuple(sequence.shape[1:]) if sequence.ndim > 0 else None for sequence in listed}
    if len(shapes) > 1 or None in shapes:
        raise RuntimeError(
            f"pad_sequence: the sequences must differ in their first size alone, but have shapes "
            f"{sorted({tuple(sequence.shape) for sequence in listed})}"
        )
    longest, first = max(map(len, listed)), listed[0]
    filler = first.new_full((longest, *first.shape[1:]), padding_value)
    pieces = []
    for sequence in listed:
        pair = [sequence.to(first.dtype), filler[len(sequence) :]]
        pieces += pair if padding_side == "right" else pair[::-1]
    padded = _C.cat(pieces).view(len(listed), *filler.shape)
    return padded if batch_first else padded.transpose(0, 1).contiguous()


def unpad_sequence(
    padded_sequences: Var, lengths: Var | Sequence[int], batch_first: bool = False
) -> list[Var]:
    """Undoes `pad_sequence`."""
    sequences = padded_sequences.unbind(0 if batch_first else 1)
    return [
        sequence[:length]
        for sequence, length in zip(sequences, _C.as_tensor(lengths, device="cpu").tolist(), strict=True)
    ]


def pack_padded_sequence(
    input: Var, lengths: Var | Sequence[int], batch_first: bool = False, enforce_sorted: bool = True
) -> PackedSequence:
    """Packs (longest, batch, ...), so that a recurrent layer skips the padding.

    `lengths` has each sequence's own. They must not rise, unless `enforce_sorted` is false. `pad_packed_sequence` undoes it.

    >>> padded = tapegrad.tensor([[1, 2, 3], [4, 0, 0]])
    >>> packed = nn.utils.rnn.pack_padded_sequence(padded, [3, 1], batch_first=True)
    >>> packed.data, packed.batch_sizes  # step by step, and how many sequences each step has
    (tensor([1, 4, 2, 3]), tensor([2, 1, 1]))
    """
    steps = input.transpose(0, 1) if batch_first else input
    sizes = _C.as_tensor(lengths, dtype=_INT64, device="cpu")
    listed = sizes.tolist()
    if sizes.shape != steps.shape[1:2] or not listed or not all(0 < size <= len(steps) for size in listed):
        raise RuntimeError(
            f"pack_padded_sequence: an input of shape {tuple(input.shape)} needs a length in [1, {len(steps)}] "
            f"for each sequence, not {listed}"
        )
    order = inverse = None
    if not enforce_sorted:
        sizes, order = sizes.sort(descending=True, stable=True)
        order, inverse = order.to(input.device), order.argsort().to(input.device)
        steps = steps.index_select(1, order)
    elif listed != sorted(listed, reverse=True):
        raise RuntimeError(
            f"pack_padded_sequence: lengths {listed} must be sorted, longest first; or pass enforce_sorted=False"
        )
    is_present = _C.arange(max(listed), device="cpu").unsqueeze(1) < sizes
    return PackedSequence(steps[is_present.nonzero().unbind(1)], is_present.sum(1), order, inverse)


def pad_packed_sequence(
    sequence: PackedSequence,
    batch_first: bool = False,
    padding_value: float = 0.0,
    total_length: int | None = None,
) -> tuple[Var, Var]:
    """Undoes `pack_padded_sequence`. Returns the padded batch and the lengths."""
    rows, batch_sizes, _, inverse = sequence
    longest = len(batch_sizes)
    if total_length is not None and total_length < longest:
        raise ValueError(
            f"pad_packed_sequence: total_length={total_length} is below the longest length, {longest}"
        )
    is_present = _C.arange(batch_sizes[0].item(), device="cpu") < batch_sizes.unsqueeze(1)
    shape = (total_length or longest, is_present.shape[1], *rows.shape[1:])
    padded = rows.new_full(shape, padding_value).index_put(is_present.nonzero().unbind(1), rows)
    lengths = is_present.sum(0)
    if inverse is not None:
        padded, lengths = padded.index_select(1, inverse), lengths[inverse.cpu()]
    return padded.transpose(0, 1).contiguous() if batch_first else padded, lengths


def pack_sequence(sequences: Sequence[Var], enforce_sorted: bool = True) -> PackedSequence:
    """Packs tensors (length, ...)."""
    return pack_padded_sequence(
        pad_sequence(sequences), list(map(len, sequences)), enforce_sorted=enforce_sorted
    )


def unpack_sequence(packed_sequences: PackedSequence) -> list[Var]:
    """Undoes `pack_sequence`."""
    return unpad_sequence(*pad_packed_sequence(packed_sequences))
