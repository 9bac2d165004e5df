"""A decoder-only transformer, with GPT-2's block or Llama's."""

import math
from dataclasses import dataclass

import tapegrad as tg
from tapegrad import Var, nn
from tapegrad.nn import functional as F

BLOCKS = ("gpt", "llama")
INITIAL_STD = 0.02


@dataclass(frozen=True, kw_only=True)
class DecoderConfig:
    """The "gpt" block has layer norm, learned positions, GELU and biases; "llama" has RMS norm, RoPE and a SiLU gate."""

    vocabulary_size: int
    context: int = 64
    width: int = 128
    layers: int = 4
    heads: int = 4
    block: str = "gpt"
    dropout: float = 0.0

    def __post_init__(self) -> None:
        for name in ("vocabulary_size", "context", "width", "layers", "heads"):
            size = getattr(self, name)
            if not isinstance(size, int) or size < 1:
                raise ValueError(f"{name} must be a positive integer, not {size!r}")
        if self.block not in BLOCKS:
            raise ValueError(f"block must be one of {', '.join(BLOCKS)}, not {self.block!r}")
        if self.width % self.heads != 0:
            raise ValueError(f"a width of {self.width} cannot be split among {self.heads} heads")
        if self.is_llama and self.width // self.heads % 2 != 0:
            raise ValueError(f"RoPE needs an even head size, but {self.width} / {self.heads} is odd")
        if not 0 <= self.dropout < 1:
            raise ValueError(f"dropout must lie in [0, 1), but is {self.dropout}")

    @property
    def is_llama(self) -> bool:
        return self.block == "llama"


def _norm(config: DecoderConfig) -> nn.Module:
    return nn.RMSNorm(config.width, eps=1e-5) if config.is_llama else nn.LayerNorm(config.width)


def _linear(config: DecoderConfig, inputs: int, outputs: int, *, is_residual: bool = False) -> nn.Linear:
    layer = nn.Linear(inputs, outputs, bias=not config.is_llama)
    # Each block adds to the residual stream twice, whose variance should not grow with the depth.
    nn.init.normal_(layer.weight, std=INITIAL_STD / math.sqrt(2 * config.layers if is_residual else 1))
    if layer.bias is not None:
        nn.init.zeros_(layer.bias)
    return layer


def _embedding(rows: int, width: int) -> nn.Embedding:
    table = nn.Embedding(rows, width)
    nn.init.normal_(table.weight, std=INITIAL_STD)
    return table


class _Attention(nn.Module):
    def __init__(self, config: DecoderConfig) -> None:
        super().__init__()
        self.config = config
        self.qkv = _linear(config, config.width, 3 * config.width)
        self.out = _linear(config, config.width, config.width, is_residual=True)

    def forward(self, x: Var) -> Var:
        # (batch, length, 3 width) -> three of (batch, heads, length, head size)
        q, k, v = self.qkv(x).unflatten(-1, (3, self.config.heads, -1)).permute(2, 0, 3, 1, 4).unbind()
        if self.config.is_llama:
            q, k = F.rope(q), F.rope(k)
        dropout = self.config.dropout if self.training else 0.0
        mixed = F.scaled_dot_product_attention(q, k, v, dropout_p=dropout, is_causal=True)
        result: Var = self.out(mixed.transpose(1, 2).flatten(2))
        return result


class _FeedForward(nn.Module):
    def __init__(self, config: DecoderConfig) -> None:
        super().__init__()
        # A gated layer has three matrices, so two thirds of the size keeps the parameter count.
        hidden = 16 * math.ceil(config.width / 6) if config.is_llama else 4 * config.width
        self.gate = _linear(config, config.width, hidden) if config.is_llama else None
        self.up = _linear(config, config.width, hidden)
        self.down = _linear(config, hidden, config.width, is_residual=True)

    def forward(self, x: Var) -> Var:
        hidden = F.gelu(self.up(x), "tanh") if self.gate is None else F.silu(self.gate(x)) * self.up(x)
        result: Var = self.down(hidden)
        return result


class _Block(nn.Module):
    def __init__(self, config: DecoderConfig) -> None:
        super().__init__()
        self.attention_norm = _norm(config)
        self.attention = _Attention(config)
        self.feed_forward_norm = _norm(config)
        self.feed_forward = _FeedForward(config)
        self.dropout = nn.Dropout(config.dropout)

    def forward(self, x: Var) -> Var:
        x = x + self.dropout(self.attention(self.attention_norm(x)))
        result: Var = x + self.dropout(self.feed_forward(self.feed_forward_norm(x)))
        return result


class Decoder(nn.Module):
    """From token ids (batch, length) to logits (batch, length, vocabulary). The head is tied to the embedding."""

    def __init__(self, config: DecoderConfig) -> None:
        super().__init__()
        self.config = config
        self.tokens = _embedding(config.vocabulary_size, config.width)
        self.positions = None if config.is_llama else _embedding(config.context, config.width)
        self.dropout = nn.Dropout(config.dropout)
        self.blocks = nn.Sequential(*(_Block(config) for _ in range(config.layers)))
        self.norm = _norm(config)

    def forward(self, ids: Var) -> Var:
        if ids.ndim != 2 or ids.size(1) > self.config.context:
            raise ValueError(
                f"Decoder: expected ids (batch, at most {self.config.context}), not {tuple(ids.shape)}"
            )
        x = self.tokens(ids)
        if self.positions is not None:
            x = x + self.positions(tg.arange(ids.size(1)))
        return F.linear(self.norm(self.blocks(self.dropout(x))), self.tokens.weight)
