"""Causal masks that are given by their sizes, to pass as the `attn_mask` of `scaled_dot_product_attention`."""

import enum
from collections.abc import Callable, Sequence
from typing import Any

from ... import _C, _types
from ..._C import Var

__all__ = ["CausalBias", "CausalVariant", "causal_lower_right", "causal_upper_left"]


class CausalVariant(enum.IntEnum):
    """The corner of the scores (queries, keys) that the mask's diagonal runs through."""

    UPPER_LEFT = 1
    LOWER_RIGHT = 2


class CausalBias:
    """A causal mask of `seq_len_q` queries by `seq_len_kv` keys. It is no tensor, and only attention takes it."""

    def __init__(self, variant: CausalVariant, seq_len_q: int, seq_len_kv: int) -> None:
        self.variant = CausalVariant(variant)
        self.seq_len_q = seq_len_q
        self.seq_len_kv = seq_len_kv

    @property
    def _diagonal(self) -> int:
        return self.seq_len_kv - self.seq_len_q if self.variant is CausalVariant.LOWER_RIGHT else 0

    def _materialize(self, device: _types.device | None = None) -> Var:
        ones = _C.ones(self.seq_len_q, self.seq_len_kv, dtype=_types.DTYPES["bool"], device=device)
        return ones.tril(self._diagonal)

    def __repr__(self) -> str:
        return repr(self._materialize())

    @classmethod
    def __torch_function__(
        cls,
        func: Callable[..., Any],
        types: Sequence[type],
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        return (
            _attend(*args, **kwargs or {}) if func is _C._nn_scaled_dot_product_attention else NotImplemented
        )


def _attend(
    query: Var,
    key: Var,
    value: Var,
    attn_mask: CausalBias,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Var:
    if is_causal:
        raise ValueError("scaled_dot_product_attention: give a CausalBias or is_causal=True, not both")
    if (sizes := (attn_mask.seq_len_q, attn_mask.seq_len_kv)) != (query.size(-2), key.size(-2)):
        raise ValueError(
            f"scaled_dot_product_attention: a CausalBias of size {sizes} does not fit {query.size(-2)} queries "
            f"and {key.size(-2)} keys"
        )
    mask = attn_mask._materialize(query.device) if attn_mask._diagonal else None
    return _C._nn_scaled_dot_product_attention(
        query, key, value, mask, dropout_p, mask is None, scale, enable_gqa
    )


def causal_upper_left(seq_len_q: int, seq_len_kv: int) -> CausalBias:
    """Query i sees the keys up to i, as with `is_causal=True`."""
    return CausalBias(CausalVariant.UPPER_LEFT, seq_len_q, seq_len_kv)


def causal_lower_right(seq_len_q: int, seq_len_kv: int) -> CausalBias:
    """The last query sees every key, and each before it one fewer, as when the first keys come from a cache."""
    return CausalBias(CausalVariant.LOWER_RIGHT, seq_len_q, seq_len_kv)
