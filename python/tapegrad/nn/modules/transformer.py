"""The encoder and decoder stacks of "Attention Is All You Need"."""

import copy
import math
from collections.abc import Callable
from typing import Any

from ... import _C
from ..._C import Var
from .. import functional, init
from ._attention import MultiheadAttention
from ._factory import Device, DType
from .container import ModuleList
from .dropout import Dropout
from .linear import Linear
from .module import Module
from .normalization import LayerNorm

__all__ = [
    "Transformer",
    "TransformerDecoder",
    "TransformerDecoderLayer",
    "TransformerEncoder",
    "TransformerEncoderLayer",
]

_Activation = str | Callable[[Var], Var]
_Mask = Var | None


def _get_activation_fn(activation: str) -> Callable[[Var], Var]:
    if activation not in ("relu", "gelu"):
        raise RuntimeError(f"the activation must be 'relu', 'gelu' or a function, not {activation!r}")
    return functional.relu if activation == "relu" else functional.gelu


def _get_clones(module: Module, N: int) -> ModuleList:
    return ModuleList(copy.deepcopy(module) for _ in range(N))


def _attended(attention: Module, x: Var, memory: Var, mask: _Mask, padding: _Mask, is_causal: bool) -> Any:
    options = {"attn_mask": mask, "key_padding_mask": padding, "need_weights": False, "is_causal": is_causal}
    return attention(x, memory, memory, **options)[0]


class _Layer(Module):
    """Blocks of attention and then a perceptron, each with a residual connection, dropout and a layer norm.

    The norm comes after the sum, or with `norm_first` before the block.
    """

    _attention_names: tuple[str, ...]

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: _Activation = functional.relu,
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        bias: bool = True,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__()
        common: dict[str, Any] = {"bias": bias, "device": device, "dtype": dtype}
        for name in self._attention_names:
            self.add_module(
                name, MultiheadAttention(d_model, nhead, dropout, batch_first=batch_first, **common)
            )
        self.linear1 = Linear(d_model, dim_feedforward, **common)
        self.dropout = Dropout(dropout)
        self.linear2 = Linear(dim_feedforward, d_model, **common)
        self.norm_first = norm_first
        blocks = range(1, len(self._attention_names) + 2)
        for block in blocks:
            self.add_module(f"norm{block}", LayerNorm(d_model, layer_norm_eps, **common))
        for block in blocks:
            self.add_module(f"dropout{block}", Dropout(dropout))
        self.activation = _get_activation_fn(activation) if isinstance(activation, str) else activation

    def _residual(self, x: Var, norm: Module, block: Callable[..., Var], *args: Any, **kwargs: Any) -> Var:
        return x + block(norm(x), *args, **kwargs) if self.norm_first else norm(x + block(x, *args, **kwargs))

    # Subclasses override the blocks by these names.

    def _sa_block(self, x: Var, attn_mask: _Mask, key_padding_mask: _Mask, is_causal: bool = False) -> Any:
        return self.dropout1(_attended(self.self_attn, x, x, attn_mask, key_padding_mask, is_causal))

    def _perceptron(self, x: Var) -> Any:
        return self.linear2(self.dropout(self.activation(self.linear1(x))))


class TransformerEncoderLayer(_Layer):
    """Self-attention and a perceptron. Each has a residual connection, and a norm after it or, with `norm_first`, before.

        x = norm1(x + attention(x));   x = norm2(x + perceptron(x))
        x = x + attention(norm1(x));   x = x + perceptron(norm2(x))   with norm_first

    It knows nothing of the order of the tokens, so add their positions to the input.

    - `d_model`: the width of a token.
    - `nhead`: the number of attention heads, which must divide it.
    - `dim_feedforward`: the width inside the perceptron.
    - `activation`: "relu", "gelu" or a function.

    Shapes: (length, batch, d_model), or with `batch_first` (batch, length, d_model), and the same for the result.

    >>> layer = nn.TransformerEncoderLayer(d_model=16, nhead=4, dim_feedforward=32, batch_first=True)
    >>> layer(tapegrad.ones(8, 10, 16)).shape
    tapegrad.Size([8, 10, 16])
    """

    _attention_names = ("self_attn",)

    def _ff_block(self, x: Var) -> Any:
        return self.dropout2(self._perceptron(x))

    def forward(
        self, src: Var, src_mask: _Mask = None, src_key_padding_mask: _Mask = None, is_causal: bool = False
    ) -> Var:
        """A tensor shaped like `src`. The masks and `is_causal` are those of `MultiheadAttention`."""
        x = self._residual(
            src, self.norm1, self._sa_block, src_mask, src_key_padding_mask, is_causal=is_causal
        )
        return self._residual(x, self.norm2, self._ff_block)


class TransformerDecoderLayer(_Layer):
    """An encoder layer with a block between its two, which attends to the encoder's results."""

    _attention_names = ("self_attn", "multihead_attn")

    def _mha_block(
        self, x: Var, mem: Var, attn_mask: _Mask, key_padding_mask: _Mask, is_causal: bool = False
    ) -> Any:
        return self.dropout2(_attended(self.multihead_attn, x, mem, attn_mask, key_padding_mask, is_causal))

    def _ff_block(self, x: Var) -> Any:
        return self.dropout3(self._perceptron(x))

    def forward(
        self,
        tgt: Var,
        memory: Var,
        tgt_mask: _Mask = None,
        memory_mask: _Mask = None,
        tgt_key_padding_mask: _Mask = None,
        memory_key_padding_mask: _Mask = None,
        tgt_is_causal: bool = False,
        memory_is_causal: bool = False,
    ) -> Var:
        """A tensor shaped like `tgt`. The masks are for its attention to `tgt` and to `memory`, by their names."""
        x = self._residual(tgt, self.norm1, self._sa_block, tgt_mask, tgt_key_padding_mask, tgt_is_causal)
        x = self._residual(
            x, self.norm2, self._mha_block, memory, memory_mask, memory_key_padding_mask, memory_is_causal
        )
        return self._residual(x, self.norm3, self._ff_block)


class _Stack(Module):
    def __init__(self, layer: Module, num_layers: int, norm: Module | None) -> None:
        super().__init__()
        self.layers = _get_clones(layer, num_layers)
        self.num_layers = num_layers
        self.norm = norm

    def _run(self, x: Var, *args: Any, **kwargs: Any) -> Var:
        for layer in self.layers:
            x = layer(x, *args, **kwargs)
        return x if self.norm is None else self.norm(x)


class TransformerEncoder(_Stack):
    """`num_layers` copies of a layer, which start with the same weights, and then `norm`.

    Padded positions are always computed, so `enable_nested_tensor` and `mask_check`, with which PyTorch may leave
    them zero in inference, change nothing.

    Shapes: those of the layer. `src_key_padding_mask` is (batch, length), and is true at the padding.

    >>> layer = nn.TransformerEncoderLayer(16, 4, 32, batch_first=True)
    >>> encoder = nn.TransformerEncoder(layer, num_layers=2)
    >>> padding = tapegrad.tensor([[False, False, False], [False, False, True]])
    >>> encoder(tapegrad.ones(2, 3, 16), src_key_padding_mask=padding).shape
    tapegrad.Size([2, 3, 16])
    """

    def __init__(
        self,
        encoder_layer: Module,
        num_layers: int,
        norm: Module | None = None,
        enable_nested_tensor: bool = True,
        mask_check: bool = True,
    ) -> None:
        super().__init__(encoder_layer, num_layers, norm)
        self.enable_nested_tensor = enable_nested_tensor
        self.mask_check = mask_check

    def forward(
        self, src: Var, mask: _Mask = None, src_key_padding_mask: _Mask = None, is_causal: bool | None = None
    ) -> Var:
        return self._run(
            src, src_mask=mask, src_key_padding_mask=src_key_padding_mask, is_causal=bool(is_causal)
        )


class TransformerDecoder(_Stack):
    """`num_layers` copies of a layer, which start with the same weights, and then `norm`."""

    def __init__(self, decoder_layer: Module, num_layers: int, norm: Module | None = None) -> None:
        super().__init__(decoder_layer, num_layers, norm)

    def forward(
        self,
        tgt: Var,
        memory: Var,
        tgt_mask: _Mask = None,
        memory_mask: _Mask = None,
        tgt_key_padding_mask: _Mask = None,
        memory_key_padding_mask: _Mask = None,
        tgt_is_causal: bool | None = None,
        memory_is_causal: bool = False,
    ) -> Var:
        return self._run(
            tgt,
            memory,
            tgt_mask=tgt_mask,
            memory_mask=memory_mask,
            tgt_key_padding_mask=tgt_key_padding_mask,
            memory_key_padding_mask=memory_key_padding_mask,
            tgt_is_causal=bool(tgt_is_causal),
            memory_is_causal=memory_is_causal,
        )


class Transformer(Module):
    """An encoder and a decoder, each ending in a layer norm. Every matrix starts Xavier-uniform.

    The decoder attends to its own input `tgt`, and to what the encoder makes of `src`. It has no embeddings and knows no
    positions, so add those first. To predict each next token, pass a causal `tgt_mask`.

    Shapes: src (source steps, batch, d_model) and tgt (target steps, batch, d_model) give the shape of tgt. With
    `batch_first`, the batch comes before the steps.

    >>> model = nn.Transformer(d_model=8, nhead=2, num_encoder_layers=1, num_decoder_layers=1, dim_feedforward=16)
    >>> mask = nn.Transformer.generate_square_subsequent_mask(3)
    >>> model(tapegrad.ones(5, 4, 8), tapegrad.ones(3, 4, 8), tgt_mask=mask).shape
    tapegrad.Size([3, 4, 8])
    """

    def __init__(
        self,
        d_model: int = 512,
        nhead: int = 8,
        num_encoder_layers: int = 6,
        num_decoder_layers: int = 6,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: _Activation = functional.relu,
        custom_encoder: Any = None,
        custom_decoder: Any = None,
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        bias: bool = True,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__()

        def stack(kind: Callable[..., Module], layer: type[_Layer], count: int) -> Module:
            sizes = (d_model, nhead, dim_feedforward)
            first = layer(
                *sizes, dropout, activation, layer_norm_eps, batch_first, norm_first, bias, device, dtype
            )
            return kind(
                first, count, LayerNorm(d_model, layer_norm_eps, bias=bias, device=device, dtype=dtype)
            )

        if custom_encoder is None:
            custom_encoder = stack(TransformerEncoder, TransformerEncoderLayer, num_encoder_layers)
        if custom_decoder is None:
            custom_decoder = stack(TransformerDecoder, TransformerDecoderLayer, num_decoder_layers)
        self.encoder = custom_encoder
        self.decoder = custom_decoder
        self.d_model = d_model
        self.nhead = nhead
        self.batch_first = batch_first
        self._reset_parameters()

    def _reset_parameters(self) -> None:
        for parameter in self.parameters():
            if parameter.ndim > 1:
                init.xavier_uniform_(parameter)

    def forward(
        self,
        src: Var,
        tgt: Var,
        src_mask: _Mask = None,
        tgt_mask: _Mask = None,
        memory_mask: _Mask = None,
        src_key_padding_mask: _Mask = None,
        tgt_key_padding_mask: _Mask = None,
        memory_key_padding_mask: _Mask = None,
        src_is_causal: bool | None = None,
        tgt_is_causal: bool | None = None,
        memory_is_causal: bool = False,
    ) -> Any:
        """The decoder's result, shaped like `tgt`, with the encoded `src` as its memory."""
        memory = self.encoder(
            src, mask=src_mask, src_key_padding_mask=src_key_padding_mask, is_causal=src_is_causal
        )
        return self.decoder(
            tgt,
            memory,
            tgt_mask=tgt_mask,
            memory_mask=memory_mask,
            tgt_key_padding_mask=tgt_key_padding_mask,
            memory_key_padding_mask=memory_key_padding_mask,
            tgt_is_causal=tgt_is_causal,
            memory_is_causal=memory_is_causal,
        )

    @staticmethod
    def generate_square_subsequent_mask(sz: int, device: Device = None, dtype: DType = None) -> Var:
        """The causal mask: -inf above the diagonal, and 0 elsewhere."""
        return _C.full((sz, sz), -math.inf, device=device, dtype=dtype).triu(1)
