"""A decoder-only transformer, whose config says what a block is made of."""

import contextlib
import math
from collections.abc import Callable, Sequence

import tapegrad as tg
from tapegrad import Var, nn
from tapegrad.nn import functional as F
from tapegrad.utils.checkpoint import checkpoint

from ._cache import KVCache, LayerCache
from ._config import DecoderConfig, choices
from ._hub import Origin

INITIAL_STD = 0.02
# The bits of the blocks' matrices, and of those that span the vocabulary, whose errors go straight into the logits.
QUANTIZATIONS = {"int8": (8, 8), "int4": (4, 8)}
_MASKED_QUERIES = 512  # at once, so that a mask does not grow with the square of the length
_ACTIVATIONS: dict[str, Callable[[Var], Var]] = {
    "gelu_tanh": lambda x: F.gelu(x, "tanh"),
    "gelu": F.gelu,
    "relu": F.relu,
    "silu": F.silu,
}


# The cosines and sines (length, pairs) of the rotary positions, which all layers share.
_Turns = tuple[Var, Var] | None


class _Memory:
    """Hands out a decoder's matrices, and knows the dtypes of its parameters."""

    bits: int | None
    vocabulary_bits: int | None

    def __init__(self, dtype: tg.dtype | None, quantize: str | None) -> None:
        self.bits, self.vocabulary_bits = (None, None) if quantize is None else QUANTIZATIONS[quantize]
        self.dtype = dtype or tg.get_default_dtype()
        self.working_dtype = _working_dtype(self.dtype)

    def zeros(self, rows: int, columns: int) -> nn.Parameter:
        return nn.Parameter(tg.empty_lasting(rows, columns, dtype=self.dtype).zero_())

    def projection(self, inputs: int, outputs: int, has_bias: bool, is_head: bool = False) -> "AnyProjection":
        if (bits := self.vocabulary_bits if is_head else self.bits) is None:
            return Projection(inputs, outputs, has_bias, self)
        return QuantizedProjection(inputs, outputs, has_bias, self.working_dtype, bits)

    def tokens(self, count: int, width: int) -> "_Table | _QuantizedTable":
        if self.vocabulary_bits is None:
            return _Table(count, width, dtype=self.dtype)
        return _QuantizedTable(width, count, False, dtype=self.working_dtype, bits=self.vocabulary_bits)


class Projection(nn.Module):
    """A linear layer that starts at zero, may store its weight in 16 bits, and may carry an update to it."""

    def __init__(self, inputs: int, outputs: int, has_bias: bool, memory: _Memory) -> None:
        super().__init__()
        self.in_features, self.out_features = inputs, outputs
        self.weight = memory.zeros(outputs, inputs)
        self.bias = nn.Parameter(tg.zeros(outputs, dtype=memory.working_dtype)) if has_bias else None
        self.update: nn.Module | None = None

    def extra_repr(self) -> str:
        return f"{self.in_features}, {self.out_features}, bias={self.bias is not None}"

    def forward(self, input: Var) -> Var:
        output = F.mixed_linear(input, self.weight, self.bias)
        return output if self.update is None else output + self.update(input)


class QuantizedProjection(nn.QuantizedLinear):
    """A `Projection` in 8 or 4 bits."""

    def __init__(self, inputs: int, outputs: int, has_bias: bool, dtype: tg.dtype, bits: int) -> None:
        super().__init__(inputs, outputs, has_bias, dtype=dtype, bits=bits)
        self.update: nn.Module | None = None

    def forward(self, input: Var) -> Var:
        output = F.quantized_linear(input, self.packed, self.out_features, self.bias)
        return output if self.update is None else output + self.update(input)


AnyProjection = Projection | QuantizedProjection


class _Table(nn.Embedding):
    def reset_parameters(self) -> None:
        """Does nothing: the decoder draws or loads the weights."""

    def forward(self, input: Var) -> Var:
        return super().forward(input).to(_working_dtype(self.weight.dtype))

    def scores(self, features: Var) -> Var:
        return F.mixed_linear(features, self.weight)


class _QuantizedTable(nn.QuantizedLinear):
    def forward(self, input: Var) -> Var:
        return self.rows(input).to(_working_dtype(self.dtype))

    def scores(self, features: Var) -> Var:
        return super().forward(features)


def _working_dtype(stored: tg.dtype) -> tg.dtype:
    return tg.promote_types(stored, tg.float32)


def _norm(config: DecoderConfig, memory: _Memory, width: int | None = None) -> nn.Module:
    kind = nn.RMSNorm if choices(config).norm == "rms" else nn.LayerNorm
    return kind(width or config.width, eps=config.norm_epsilon, dtype=memory.working_dtype)


def _rope_frequencies(config: DecoderConfig) -> Var:
    pairs = config.head_size // 2
    frequencies = tg.pow(config.rope_base, tg.arange(pairs, dtype=tg.float64, device="cpu") / -pairs)
    return frequencies if config.rope_scaling is None else config.rope_scaling.applied_to(frequencies)


def _positions(x: Var, start: int, lengths: Sequence[int] | None) -> Var:
    return tg.cat([tg.arange(start, start + n, device=x.device) for n in lengths or x.shape[1:2]])


class _Attention(nn.Module):
    _placed_frequencies: Var | None = None
    window: int | None = None
    has_norms = False

    def __init__(self, config: DecoderConfig, memory: _Memory, layer: int) -> None:
        super().__init__()
        self.window = None if layer in config.full_attention_layers else config.sliding_window
        self.heads, self.groups, self.size = config.heads, config.head_groups, config.head_size
        self.dropout = config.dropout
        # Not a buffer, which `to` would round. A copy follows the inputs to their device.
        self.frequencies = _rope_frequencies(config) if choices(config).positions == "rope" else None
        has_bias = choices(config).attention_bias
        self.qkv = memory.projection(config.width, (self.heads + 2 * self.groups) * self.size, has_bias)
        if config.attention_output_bias is not None:
            has_bias = config.attention_output_bias
        self.out = memory.projection(self.heads * self.size, config.width, has_bias)
        self.has_norms = config.query_key_norm
        if self.has_norms:
            self.query_norm, self.key_norm = (_norm(config, memory, self.size) for _ in range(2))

    def turns(self, x: Var, start: int, lengths: Sequence[int] | None) -> _Turns:
        """For the positions of x. The angles are float64, since float32 has no digits left for a distant one."""
        if self.frequencies is None:
            return None
        if self._placed_frequencies is None or self._placed_frequencies.device != x.device:
            self._placed_frequencies = self.frequencies.to(x.device)
        angles = _positions(x, start, lengths).double().outer(self._placed_frequencies)
        dtype = _working_dtype(x.dtype)
        return angles.cos().to(dtype), angles.sin().to(dtype)

    def _split(self, joined: Var, turns: _Turns) -> tuple[Var, Var, Var]:
        """(batch, length, all heads, head size) -> queries, keys and values, each (batch, its heads, length, head size)"""
        heads, groups = self.heads, self.groups
        both, v = joined.transpose(1, 2).split((heads + groups, groups), 1)
        if self.has_norms:
            q, k = both.split((heads, groups), 1)
            both = tg.cat([self.query_norm(q), self.key_norm(k)], 1)
        q, k = (both if turns is None else F.rotate_pairs(both, *turns)).split((heads, groups), 1)
        return q, k, v

    def _attend(self, q: Var, k: Var, v: Var) -> Var:
        """The queries stand at the last positions of the keys. Gives (batch, length, heads x head size)."""
        batch, _, length, _ = q.shape
        start, window = k.size(2) - length, self.window or k.size(2)
        dropout = self.dropout if self.training else 0.0
        if start >= window:  # no query sees the oldest keys
            k, v, start = k[:, :, start - window + 1 :], v[:, :, start - window + 1 :], window - 1
        if start and length == 1:
            # One position needs no mask, so the heads that share keys can be one head's queries, and read them once.
            q = q.reshape(batch, self.groups, self.heads // self.groups, self.size)
            mixed = F.scaled_dot_product_attention(q, k, v, None, dropout)
        elif not start and length <= window:
            mixed = F.scaled_dot_product_attention(q, k, v, None, dropout, True, enable_gqa=True).transpose(
                1, 2
            )
        elif length <= _MASKED_QUERIES:
            mask = q.new_ones(length, start + length, dtype=tg.bool).tril(start).triu(start - window + 1)
            mixed = F.scaled_dot_product_attention(q, k, v, mask, dropout, enable_gqa=True).transpose(1, 2)
        else:
            ends = range(start + _MASKED_QUERIES, start + length + _MASKED_QUERIES, _MASKED_QUERIES)
            parts = zip(q.split(_MASKED_QUERIES, 2), ends, strict=True)
            mixed = tg.cat([self._attend(part, k[:, :, :end], v[:, :, :end]) for part, end in parts], 1)
        return mixed.reshape(batch, length, self.heads * self.size)

    def forward(
        self,
        x: Var,
        start: int,
        cache: LayerCache | None,
        lengths: Sequence[int] | None,
        turns: _Turns,
        only_last: bool,
    ) -> Var:
        joined = self.qkv(x).unflatten(2, (self.heads + 2 * self.groups, self.size))
        q, k, v = self._split(joined, turns)
        if lengths is None:
            k, v = (k, v) if cache is None else cache.extended(start, k, v)
            mixed = self._attend(q[:, :, -1:] if only_last else q, k, v)
        else:
            parts = zip(*(whole.split(lengths, 2) for whole in (q, k, v)), strict=True)
            mixed = tg.cat([self._attend(*part) for part in parts], 1)
        result: Var = self.out(mixed)
        return result


class _FeedForward(nn.Module):
    def __init__(self, config: DecoderConfig, memory: _Memory) -> None:
        super().__init__()
        chosen = choices(config)
        size, has_bias = config.feed_forward_size, chosen.feed_forward_bias
        self.activation = chosen.activation
        self.gate = memory.projection(config.width, size, has_bias) if chosen.gated else None
        self.up = memory.projection(config.width, size, has_bias)
        self.down = memory.projection(size, config.width, has_bias)

    def forward(self, x: Var) -> Var:
        activate = _ACTIVATIONS[self.activation]
        result: Var = self.down(
            activate(self.up(x)) if self.gate is None else activate(self.gate(x)) * self.up(x)
        )
        return result


class _Block(nn.Module):
    def __init__(self, config: DecoderConfig, memory: _Memory, layer: int) -> None:
        super().__init__()
        self.attention_norm = _norm(config, memory)
        self.attention = _Attention(config, memory, layer)
        self.feed_forward_norm = _norm(config, memory)
        self.feed_forward = _FeedForward(config, memory)
        self.dropout = config.dropout

    def forward(
        self,
        x: Var,
        start: int = 0,
        cache: LayerCache | None = None,
        lengths: Sequence[int] | None = None,
        turns: _Turns = None,
        only_last: bool = False,
    ) -> Var:
        turns = turns or self.attention.turns(x, start, lengths)
        mixed = self.attention(self.attention_norm(x), start, cache, lengths, turns, only_last)
        x = (x[:, -1:] if only_last else x) + (F.dropout(mixed, self.dropout) if self.training else mixed)
        fed: Var = self.feed_forward(self.feed_forward_norm(x))
        return x + (F.dropout(fed, self.dropout) if self.training else fed)


class Decoder(nn.Module):
    """From token ids (batch, length) to logits (batch, length, vocabulary).

    `dtype` is how the matrices are stored. With a 16-bit one the activations and the logits are still float32.
    Without `initialize` the matrices start at zero, for weights that will be loaded. `quantize` is that of
    `from_pretrained`, for a model that will load such a state.
    """

    quantize: str | None = None

    def __init__(
        self,
        config: DecoderConfig,
        *,
        dtype: tg.dtype | None = None,
        initialize: bool = True,
        quantize: str | None = None,
    ) -> None:
        super().__init__()
        if quantize is not None and (quantize not in QUANTIZATIONS or initialize):
            raise ValueError(
                f"Decoder: quantize must be 'int8' or 'int4', with initialize=False, not {quantize!r}"
            )
        self.config, self.quantize = config, quantize
        self.origin: Origin | None = None
        memory = _Memory(dtype, quantize)
        self.tokens = memory.tokens(config.vocabulary_size, config.width)
        learns_positions = choices(config).positions == "learned"
        self.positions = _Table(config.context, config.width, dtype=dtype) if learns_positions else None
        self.blocks = nn.ModuleList(_Block(config, memory, layer) for layer in range(config.layers))
        self.norm = _norm(config, memory)
        self.head = (
            None
            if config.tied_head
            else memory.projection(config.width, config.vocabulary_size, False, is_head=True)
        )
        if initialize:
            self._draw_matrices()

    @property
    def device(self) -> tg.device:
        """Where the weights are."""
        found: tg.device = self.norm.weight.device
        return found

    def _draw_matrices(self) -> None:
        for name, parameter in self.named_parameters():
            # Each block adds to the residual stream twice, whose variance should not grow with the depth.
            writers = 2 * self.config.layers if name.endswith(("out.weight", "down.weight")) else 1
            if parameter.ndim == 2:
                nn.init.normal_(parameter, std=INITIAL_STD / math.sqrt(writers))

    def features(
        self,
        ids: Var,
        cache: KVCache | None = None,
        *,
        recompute: bool = False,
        lengths: Sequence[int] | None = None,
        only_last: bool = False,
    ) -> Var:
        """The vectors (batch, length, width) that `logits` reads.

        With `recompute`, a block keeps only its input for the backward pass, and runs again there. With `lengths`,
        a row holds sequences of those lengths end to end, and each is read as if it stood alone.
        `only_last` gives the last position's vector alone, which spares the others most of the last block.
        """
        start = 0 if cache is None else len(cache)
        if lengths is not None and (
            cache is not None or only_last or ids.shape[1:] != (sum(lengths),) or min(lengths, default=0) < 1
        ):
            raise ValueError(
                f"Decoder: lengths {list(lengths)} must be positive, fill the rows of ids {tuple(ids.shape)}, "
                "and come without a cache or only_last"
            )
        if ids.ndim != 2 or start + max(lengths or ids.shape[1:]) > self.config.context:
            room = self.config.context - start
            raise ValueError(f"Decoder: expected ids (batch, at most {room}), not {tuple(ids.shape)}")
        x: Var = self.tokens(ids)
        if self.positions is not None:
            x = x + self.positions(_positions(x, start, lengths))
        x = F.dropout(x, self.config.dropout, self.training)
        turns = self.blocks[0].attention.turns(x, start, lengths)
        count = len(self.blocks)
        with (
            contextlib.nullcontext([None] * count)
            if cache is None
            else cache._adding(self.config, x) as layers
        ):
            for number, (block, layer) in enumerate(zip(self.blocks, layers, strict=True), 1):
                given = x, start, layer, lengths, turns, only_last and number == count
                x = checkpoint(block, *given) if recompute and cache is None else block(*given)
        result: Var = self.norm(x)
        return result

    def logits(self, features: Var) -> Var:
        """The score of each token of the vocabulary, for each vector."""
        result: Var = self.tokens.scores(features) if self.head is None else self.head(features)
        return result

    def forward(self, ids: Var, cache: KVCache | None = None) -> Var:
        """`logits(features(ids, cache))`. With a cache, the ids continue those of earlier calls."""
        return self.logits(self.features(ids, cache))
