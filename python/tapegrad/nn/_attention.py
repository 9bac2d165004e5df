"""Multi-head attention with its projections and masks. N is the batch, H the heads, L the queries and S the keys."""

import functools
import math
from collections.abc import Sequence

from .. import _C
from .._C import Var
from .._overriding import overridable
from .._types import DTYPES

_OP = "MultiheadAttention"


def _check_inputs(query: Var, key: Var, value: Var, widths: Sequence[int], batch_dim: int) -> None:
    fits = (
        query.ndim in (2, 3)
        and query.ndim == key.ndim == value.ndim
        and key.shape[:-1] == value.shape[:-1]
        and [x.shape[-1] for x in (query, key, value)] == list(widths)
        and (query.ndim == 2 or query.shape[batch_dim] == key.shape[batch_dim])
    )
    if not fits:
        layout = "(N, {}, {})" if batch_dim == 0 else "({}, N, {})"
        needed = ", ".join(layout.format(length, width) for length, width in zip("LSS", widths, strict=True))
        given = ", ".join(str(tuple(x.shape)) for x in (query, key, value))
        raise RuntimeError(
            f"{_OP}: query, key and value must be {needed}, with or without N, but are {given}"
        )


def _project(
    inputs: tuple[Var, Var, Var], weights: Var | Sequence[Var], bias: Var | None, heads: int, batch_dim: int
) -> list[Var]:
    """Query, key and value, each as (N, H, length, width / H). `weights` is three matrices, or one that stacks them."""
    query, key, value = inputs
    widths = [weights.shape[1]] * 3 if isinstance(weights, Var) else [weight.shape[1] for weight in weights]
    _check_inputs(query, key, value, widths, batch_dim)
    if isinstance(weights, Var) and query is key is value:
        projected = list(_C._nn_linear(query, weights, bias).chunk(3, -1))
    else:
        matrices = weights.chunk(3) if isinstance(weights, Var) else weights
        biases = [None] * 3 if bias is None else bias.chunk(3)
        projected = [_C._nn_linear(*operands) for operands in zip(inputs, matrices, biases, strict=True)]
    if query.ndim == 2:
        projected = [x.unsqueeze(batch_dim) for x in projected]
    return [
        x.unflatten(-1, (heads, x.shape[-1] // heads)).permute(batch_dim, 2, 1 - batch_dim, 3)
        for x in projected
    ]


def _appended(sequence: Var, bias: Var | None, with_zero: bool) -> Var:
    """Keys or values (N, H, S, D), with a learned one and one of zeros after them."""
    if bias is None and not with_zero:
        return sequence
    batch, heads, _, width = sequence.shape
    extras = [] if bias is None else [bias.reshape(heads, 1, width).to(sequence.dtype)]
    extras += [sequence.new_zeros(heads, 1, width)] * with_zero
    return _C.cat([sequence, *(extra.expand(batch, heads, 1, width) for extra in extras)], 2)


def _shaped(name: str, mask: Var, *shapes: tuple[tuple[int, ...], tuple[int, ...]]) -> Var:
    """`shapes` has each that the mask may have, and the one that it then gets."""
    if mask.dtype is not DTYPES["bool"] and not mask.is_floating_point():
        raise RuntimeError(f"{_OP}: {name} must be bool or floating, not {mask.dtype}")
    for given, wanted in shapes:
        if mask.shape == given:
            return mask.reshape(wanted)
    allowed = " or ".join(str(given) for given, _ in shapes)
    raise RuntimeError(f"{_OP}: {name} has shape {tuple(mask.shape)}, not {allowed}")


def _additive(mask: Var, like: Var) -> Var:
    return mask if mask.is_floating_point() else like.new_zeros(mask.shape).masked_fill(mask, -math.inf)


def _merged(masks: list[Var], query: Var, keys: int) -> Var | None:
    """One mask over all `keys`, of which the appended ones are open. It is added to the scores, or true where hidden."""
    if not masks:
        return None
    if any(mask.is_floating_point() for mask in masks):
        mask = functools.reduce(_C.add, [_additive(mask, query) for mask in masks])
    else:
        mask = functools.reduce(_C.logical_or, masks)
    added = keys - mask.shape[-1]
    return _C.cat([mask, mask.new_zeros(*mask.shape[:-1], added)], -1) if added else mask


def _attend(
    query: Var,
    key: Var,
    value: Var,
    given_keys: int,
    attn_mask: Var | None,
    key_padding_mask: Var | None,
    *,
    is_causal: bool,
    is_batched: bool,
    dropout: float,
    need_weights: bool,
) -> tuple[Var, Var | None]:
    """The results (N, H, L, D), and the weights (N, H, L, S). The masks cover the first `given_keys` keys."""
    batch, heads, length, _ = query.shape
    plane = (length, given_keys)
    masks = []
    if attn_mask is not None:
        masks.append(
            _shaped("attn_mask", attn_mask, (plane, plane), ((batch * heads, *plane), (batch, heads, *plane)))
        )
    if key_padding_mask is not None:
        shape = (batch, given_keys) if is_batched else (given_keys,)
        masks.append(_shaped("key_padding_mask", key_padding_mask, (shape, (batch, 1, 1, given_keys))))
    is_only_causal = is_causal and key_padding_mask is None and key.shape[2] == given_keys
    if is_only_causal and not need_weights and not (attn_mask is not None and attn_mask.requires_grad):
        return _C._nn_scaled_dot_product_attention(query, key, value, None, dropout, True), None
    if is_causal and attn_mask is None:
        masks.append(query.new_ones(plane, dtype=DTYPES["bool"]).triu(1))
    mask = _merged(masks, query, key.shape[2])
    visible = mask if mask is None or mask.is_floating_point() else ~mask
    if need_weights:
        results, weights = _C._attention_with_weights(query, key, value, visible, dropout)
        return results, weights
    return _C._nn_scaled_dot_product_attention(query, key, value, visible, dropout), None


@overridable
def multi_head_attention_forward(
    query: Var,
    key: Var,
    value: Var,
    embed_dim_to_check: int,
    num_heads: int,
    in_proj_weight: Var | None,
    in_proj_bias: Var | None,
    bias_k: Var | None,
    bias_v: Var | None,
    add_zero_attn: bool,
    dropout_p: float,
    out_proj_weight: Var,
    out_proj_bias: Var | None,
    training: bool = True,
    key_padding_mask: Var | None = None,
    need_weights: bool = True,
    attn_mask: Var | None = None,
    use_separate_proj_weight: bool = False,
    q_proj_weight: Var | None = None,
    k_proj_weight: Var | None = None,
    v_proj_weight: Var | None = None,
    static_k: Var | None = None,
    static_v: Var | None = None,
    average_attn_weights: bool = True,
    is_causal: bool = False,
    *,
    batch_first: bool = False,
) -> tuple[Var, Var | None]:
    """What `nn.MultiheadAttention` computes. `static_k` and `static_v`, (N * H, S, D), replace the projected ones."""
    given = [q_proj_weight, k_proj_weight, v_proj_weight] if use_separate_proj_weight else [in_proj_weight]
    matrices = [matrix for matrix in given if matrix is not None]
    if len(matrices) != len(given) or (bias_k is None) != (bias_v is None):
        raise RuntimeError(
            f"{_OP}: a projection's weight is missing, or only one of bias_k and bias_v is given"
        )
    if matrices[0].shape[1] != embed_dim_to_check or embed_dim_to_check % num_heads:
        raise RuntimeError(
            f"{_OP}: a width of {embed_dim_to_check} does not fit {num_heads} heads "
            f"and a weight of shape {tuple(matrices[0].shape)}"
        )
    batch_dim, is_batched = 0 if batch_first else 1, query.ndim == 3
    weights = matrices if use_separate_proj_weight else matrices[0]
    q, k, v = _project((query, key, value), weights, in_proj_bias, num_heads, batch_dim)
    k = k if static_k is None else static_k.unflatten(0, (len(q), num_heads))
    v = v if static_v is None else static_v.unflatten(0, (len(q), num_heads))
    results, attention = _attend(
        q,
        _appended(k, bias_k, add_zero_attn),
        _appended(v, bias_v, add_zero_attn),
        k.shape[2],
        attn_mask,
        key_padding_mask,
        is_causal=is_causal,
        is_batched=is_batched,
        dropout=dropout_p if training else 0.0,
        need_weights=need_weights,
    )
    joined = results.permute((0, 2, 1, 3) if batch_first else (2, 0, 1, 3)).flatten(2)
    output = _C._nn_linear(
        joined if is_batched else joined.squeeze(batch_dim), out_proj_weight, out_proj_bias
    )
    if attention is not None:
        attention = attention.mean(1) if average_attn_weights else attention
        attention = attention if is_batched else attention.squeeze(0)
    return output, attention
