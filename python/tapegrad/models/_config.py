"""The sizes and options of a decoder."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import tapegrad as tg
from tapegrad import Var


class Choices(NamedTuple):
    """What a block is made of. Each is a field of the config too."""

    norm: str
    positions: str
    gated: bool
    activation: str
    attention_bias: bool
    feed_forward_bias: bool


_BLOCKS = {
    "gpt": Choices(
        "layer", "learned", gated=False, activation="gelu_tanh", attention_bias=True, feed_forward_bias=True
    ),
    "llama": Choices(
        "rms", "rope", gated=True, activation="silu", attention_bias=False, feed_forward_bias=False
    ),
}
_OFFERED = {
    "norm": ("layer", "rms"),
    "positions": ("learned", "rope"),
    "activation": ("gelu_tanh", "gelu", "relu", "silu"),
}


def choices(config: "DecoderConfig") -> Choices:
    """Those that the config makes, and its block's for the rest."""
    made = {name: value for name in Choices._fields if (value := getattr(config, name)) is not None}
    return _BLOCKS[config.block]._replace(**made)


def require_positive(owner: object, *names: str, kind: type = int) -> None:
    """Checks attributes that may also be None."""
    for name in names:
        value = getattr(owner, name)
        is_number = isinstance(value, int | kind) and not isinstance(value, bool)
        limit = 1 << 63 if isinstance(value, int) else math.inf
        if value is not None and not (is_number and 0 < value < limit):
            raise ValueError(
                f"{name} must be a positive {'integer' if kind is int else 'number'}, not {value!r}"
            )


@dataclass(frozen=True, kw_only=True)
class RopeScaling:
    """Slows RoPE's rotations by `factor`, to stretch the context.

    With `original_context`, as in Llama 3, only pairs that turn fewer than `low_turns` times in that context are
    slowed fully, those that turn more than `high_turns` times are left alone, and the rest are blended.
    """

    factor: float
    original_context: int | None = None
    low_turns: float = 1.0
    high_turns: float = 4.0

    def __post_init__(self) -> None:
        require_positive(self, "factor", "original_context", "low_turns", "high_turns", kind=float)
        if self.low_turns >= self.high_turns:
            raise ValueError(f"low_turns ({self.low_turns}) must be below high_turns ({self.high_turns})")

    def applied_to(self, frequencies: Var) -> Var:
        """The frequencies, in radians a position, after scaling."""
        if self.original_context is None:
            return frequencies / self.factor
        turns = frequencies * (self.original_context / (2 * math.pi))
        kept = ((turns - self.low_turns) / (self.high_turns - self.low_turns)).clamp(0, 1)
        return tg.lerp(frequencies / self.factor, frequencies, kept)


@dataclass(frozen=True, kw_only=True)
class DecoderConfig:
    """The "gpt" block has layer norm, learned positions, GELU and biases; "llama" has RMS norm, RoPE and a SiLU gate.

    An option that is None takes what is usual for the block and the sizes. `norm` is "layer" or "rms", `positions`
    is "learned" or "rope", and `gated` gives the feed-forward layer a gate. `attention_output_bias` follows
    `attention_bias` unless it is given. `query_key_norm` puts a norm on each head's queries and keys. With a
    `sliding_window` a token sees that many, itself included, in all but the `full_attention_layers`. `family` is the
    `model_type` whose names the weights have in published files.
    """

    vocabulary_size: int
    context: int = 64
    width: int = 128
    layers: int = 4
    heads: int = 4
    block: str = "gpt"
    dropout: float = 0.0
    key_value_heads: int | None = None
    head_width: int | None = None
    feed_forward_width: int | None = None
    norm: str | None = None
    positions: str | None = None
    gated: bool | None = None
    activation: str | None = None
    attention_bias: bool | None = None
    feed_forward_bias: bool | None = None
    tied_head: bool = True
    norm_epsilon: float = 1e-5
    rope_base: float = 10000.0
    rope_scaling: RopeScaling | None = None
    attention_output_bias: bool | None = None
    query_key_norm: bool = False
    sliding_window: int | None = None
    full_attention_layers: tuple[int, ...] = ()
    family: str | None = None

    def __post_init__(self) -> None:
        for name in ("vocabulary_size", "context", "width", "layers", "heads", "norm_epsilon", "rope_base"):
            if getattr(self, name) is None:
                raise ValueError(f"{name} must be given")
        require_positive(self, "vocabulary_size", "context", "width", "layers", "heads")
        require_positive(self, "key_value_heads", "head_width", "feed_forward_width", "sliding_window")
        object.__setattr__(self, "full_attention_layers", tuple(self.full_attention_layers))  # JSON has lists
        for layer in self.full_attention_layers:
            if layer not in range(self.layers):
                raise ValueError(f"full_attention_layers names layer {layer!r}, and there are {self.layers}")
        require_positive(self, "norm_epsilon", "rope_base", kind=float)
        if self.block not in tuple(_BLOCKS):
            raise ValueError(f"block must be one of {', '.join(_BLOCKS)}, not {self.block!r}")
        for name, offered in _OFFERED.items():
            if (value := getattr(self, name)) not in (None, *offered):
                raise ValueError(f"{name} must be one of {', '.join(offered)}, not {value!r}")
        if self.head_width is None and self.width % self.heads != 0:
            raise ValueError(f"a width of {self.width} cannot be split among {self.heads} heads")
        if self.heads % self.head_groups != 0:
            raise ValueError(f"{self.heads} heads cannot share {self.head_groups} key and value heads")
        if choices(self).positions == "rope" and self.head_size % 2 != 0:
            raise ValueError(f"RoPE needs an even head size, but {self.head_size} is odd")
        if not 0 <= self.dropout < 1:
            raise ValueError(f"dropout must lie in [0, 1), but is {self.dropout}")

    @property
    def is_llama(self) -> bool:
        """Whether the block is Llama's."""
        return self.block == "llama"

    @property
    def head_groups(self) -> int:
        """How many key and value heads there are."""
        return self.key_value_heads or self.heads

    @property
    def head_size(self) -> int:
        """The width of one head."""
        return self.head_width or self.width // self.heads

    @property
    def feed_forward_size(self) -> int:
        """The width inside the feed-forward layer."""
        # A gated layer has three matrices, so two thirds of the size keeps the parameter count.
        usual = 16 * math.ceil(self.width / 6) if choices(self).gated else 4 * self.width
        return self.feed_forward_width or usual

    @property
    def block_elements(self) -> int:
        """How many parameters the matrices of one block hold."""
        attention = 2 * (self.heads + self.head_groups) * self.head_size
        return self.width * (attention + (3 if choices(self).gated else 2) * self.feed_forward_size)

    @property
    def matrix_elements(self) -> int:
        """How many parameters all the matrices hold, which is nearly all that there are."""
        positions = self.context if choices(self).positions == "learned" else 0
        rows = self.vocabulary_size * (1 if self.tied_head else 2) + positions
        return self.layers * self.block_elements + rows * self.width
