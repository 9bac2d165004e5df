"""Tables of vectors that are looked up by id."""

from typing import TypeVar

from ..._C import NoGrad, Var
from .. import functional, init
from ..parameter import Parameter
from ._factory import Device, DType, blank_parameter, changed_settings
from .module import Module

__all__ = ["Embedding", "EmbeddingBag"]

_Single = TypeVar("_Single", bound="Embedding")
_Pooled = TypeVar("_Pooled", bound="EmbeddingBag")


def _table_shape(embeddings: Var) -> tuple[int, int]:
    if embeddings.ndim != 2:
        raise ValueError(f"from_pretrained: needs a matrix, not shape {tuple(embeddings.shape)}")
    return embeddings.shape[0], embeddings.shape[1]


class _Table(Module):
    """What the modules that look up rows share. A weight that is given keeps its values and its memory."""

    def __init__(
        self,
        shape: tuple[int, int],
        padding_idx: int | None,
        weight: Var | None,
        device: Device,
        dtype: DType,
    ) -> None:
        super().__init__()
        name, rows = type(self).__name__, shape[0]
        if padding_idx is not None and not -rows <= padding_idx < rows:
            raise ValueError(f"{name}: padding_idx {padding_idx} is outside a table of {rows} rows")
        if weight is not None and weight.shape != shape:
            raise ValueError(f"{name}: expected a weight of shape {shape}, not {tuple(weight.shape)}")
        self.num_embeddings, self.embedding_dim = shape
        self.padding_idx = None if padding_idx is None else padding_idx % rows
        self.weight = blank_parameter(shape, device, dtype) if weight is None else Parameter(weight)
        if weight is None:
            self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draws the starting values."""
        init.normal_(self.weight)
        if self.padding_idx is not None:
            with NoGrad():
                self.weight[self.padding_idx] = 0

    def _describe(self, **usual: object) -> str:
        return ", ".join(
            [f"{self.num_embeddings}, {self.embedding_dim}", *changed_settings(self, repr, **usual)]
        )


class Embedding(_Table):
    """A table of vectors, looked up by integer ids. It starts standard normal.

    The row at `padding_idx` starts as zeros and gets no gradient. `max_norm` shortens the rows that are read, in
    place. With `sparse`, the weight gets a sparse gradient.

        out[..., :] = weight[input[...], :]

    Shapes: ids of any shape (...), from 0 to num_embeddings - 1, give (..., embedding_dim). `weight` is
    (num_embeddings, embedding_dim).

    >>> table = nn.Embedding(100, 4, padding_idx=0)
    >>> vectors = table(tapegrad.tensor([[17, 42, 0]]))
    >>> vectors.shape
    tapegrad.Size([1, 3, 4])
    >>> vectors[0, 2].tolist()
    [0.0, 0.0, 0.0, 0.0]
    """

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        _weight: Var | None = None,
        _freeze: bool = False,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__((num_embeddings, embedding_dim), padding_idx, _weight, device, dtype)
        self.max_norm, self.norm_type = max_norm, norm_type
        self.scale_grad_by_freq, self.sparse = scale_grad_by_freq, sparse
        self.weight.requires_grad_(not _freeze)

    @classmethod
    def from_pretrained(
        cls: type[_Single],
        embeddings: Var,
        freeze: bool = True,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
    ) -> _Single:
        """A table on the memory of this matrix, which learns only without `freeze`."""
        return cls(
            *_table_shape(embeddings),
            padding_idx,
            max_norm,
            norm_type,
            scale_grad_by_freq,
            sparse,
            embeddings,
            freeze,
        )

    def forward(self, input: Var) -> Var:
        return functional.embedding(
            input,
            self.weight,
            self.padding_idx,
            self.max_norm,
            self.norm_type,
            self.scale_grad_by_freq,
            self.sparse,
        )

    def extra_repr(self) -> str:
        return self._describe(
            padding_idx=None, max_norm=None, norm_type=2, scale_grad_by_freq=False, sparse=False
        )


class EmbeddingBag(_Table):
    """The 'sum', 'mean' or 'max' of the embeddings in each row of ids, or from one offset to the next.

    The other arguments are those of `Embedding`. Padding belongs to no bag.
    """

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        mode: str = "mean",
        sparse: bool = False,
        _weight: Var | None = None,
        include_last_offset: bool = False,
        padding_idx: int | None = None,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__((num_embeddings, embedding_dim), padding_idx, _weight, device, dtype)
        self.max_norm, self.norm_type = max_norm, norm_type
        self.scale_grad_by_freq, self.sparse = scale_grad_by_freq, sparse
        self.mode = mode
        self.include_last_offset = include_last_offset

    @classmethod
    def from_pretrained(
        cls: type[_Pooled],
        embeddings: Var,
        freeze: bool = True,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        mode: str = "mean",
        sparse: bool = False,
        include_last_offset: bool = False,
        padding_idx: int | None = None,
    ) -> _Pooled:
        """A table on the memory of this matrix, which learns only without `freeze`."""
        bag = cls(
            *_table_shape(embeddings),
            max_norm,
            norm_type,
            scale_grad_by_freq,
            mode,
            sparse,
            embeddings,
            include_last_offset,
            padding_idx,
        )
        bag.weight.requires_grad_(not freeze)
        return bag

    def forward(self, input: Var, offsets: Var | None = None, per_sample_weights: Var | None = None) -> Var:
        """(bags, embedding_dim), from ids (bags, length), or from a vector of ids and the offset of each bag in it."""
        return functional.embedding_bag(
            input,
            self.weight,
            offsets,
            self.max_norm,
            self.norm_type,
            self.scale_grad_by_freq,
            self.mode,
            self.sparse,
            per_sample_weights,
            self.include_last_offset,
            self.padding_idx,
        )

    def extra_repr(self) -> str:
        return self._describe(
            max_norm=None, norm_type=2, scale_grad_by_freq=False, mode=None, padding_idx=None
        )
