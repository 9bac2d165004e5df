"""Multi-head attention."""

from ..._C import Var
from .. import init
from .._attention import multi_head_attention_forward
from ._factory import Device, DType, blank_parameter
from .linear import Linear
from .module import Module


class MultiheadAttention(Module):
    """Projects queries, keys and values, attends in `num_heads` heads, and projects the joined results.

    Inputs are (length, batch, width), or (batch, length, width) with `batch_first`, or have no batch.
    `add_bias_kv` appends a learned key and value, and `add_zero_attn` a pair of zeros.

        head = softmax(Q @ K.T / sqrt(embed_dim / num_heads)) @ V

    Q, K and V are that head's share of the projections, so `num_heads` must divide `embed_dim`. For self-attention,
    pass one tensor three times. `kdim` and `vdim` are the widths of keys and values, if those are not `embed_dim`.

    Shapes: it returns (output, weights). The output has the query's shape, and the weights, which are averaged over
    the heads, are (batch, queries, keys).

    >>> attention = nn.MultiheadAttention(embed_dim=8, num_heads=2, batch_first=True)
    >>> x = tapegrad.ones(1, 3, 8)
    >>> future = tapegrad.ones(3, 3, dtype=tapegrad.bool).triu(1)  # true hides a key
    >>> output, weights = attention(x, x, x, attn_mask=future)
    >>> weights[0].detach()
    tensor([[1.0000, 0.0000, 0.0000],
            [0.5000, 0.5000, 0.0000],
            [0.3333, 0.3333, 0.3333]])
    """

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__()
        if embed_dim <= 0 or num_heads <= 0:
            raise ValueError(
                f"MultiheadAttention: embed_dim={embed_dim} and num_heads={num_heads} must be positive"
            )
        if embed_dim % num_heads:
            raise AssertionError(
                f"MultiheadAttention: embed_dim={embed_dim} must be divisible by num_heads={num_heads}"
            )
        self.embed_dim = embed_dim
        self.kdim = embed_dim if kdim is None else kdim
        self.vdim = embed_dim if vdim is None else vdim
        self.num_heads = num_heads
        self.head_dim = embed_dim // num_heads
        self.dropout = dropout
        self.add_zero_attn = add_zero_attn
        self.batch_first = batch_first
        self._qkv_same_embed_dim = is_stacked = self.kdim == self.vdim == embed_dim
        for name, shape, is_present in (
            ("in_proj_weight", (3 * embed_dim, embed_dim), is_stacked),
            ("q_proj_weight", (embed_dim, embed_dim), not is_stacked),
            ("k_proj_weight", (embed_dim, self.kdim), not is_stacked),
            ("v_proj_weight", (embed_dim, self.vdim), not is_stacked),
            ("in_proj_bias", (3 * embed_dim,), bias),
            ("bias_k", (1, 1, embed_dim), add_bias_kv),
            ("bias_v", (1, 1, embed_dim), add_bias_kv),
        ):
            self.register_parameter(name, blank_parameter(shape, device, dtype) if is_present else None)
        self.out_proj = Linear(embed_dim, embed_dim, bias, device, dtype)
        self._reset_parameters()

    def _reset_parameters(self) -> None:
        for fill, parameters in (
            (
                init.xavier_uniform_,
                (self.in_proj_weight, self.q_proj_weight, self.k_proj_weight, self.v_proj_weight),
            ),
            (init.zeros_, (self.in_proj_bias, self.out_proj.bias)),
            (init.xavier_normal_, (self.bias_k, self.bias_v)),
        ):
            for parameter in parameters:
                if parameter is not None:
                    fill(parameter)

    def forward(
        self,
        query: Var,
        key: Var,
        value: Var,
        key_padding_mask: Var | None = None,
        need_weights: bool = True,
        attn_mask: Var | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Var, Var | None]:
        """The result, and the attention weights if they are needed. Without them, the fused kernel runs.

        A mask is true where a key is hidden, or is added to the scores. `attn_mask` is (queries, keys) or
        (batch * heads, queries, keys), and `key_padding_mask` is (batch, keys). `is_causal` promises that
        `attn_mask` is the causal one, and stands for it if there is none.
        """
        return multi_head_attention_forward(
            query,
            key,
            value,
            self.embed_dim,
            self.num_heads,
            self.in_proj_weight,
            self.in_proj_bias,
            self.bias_k,
            self.bias_v,
            self.add_zero_attn,
            self.dropout,
            self.out_proj.weight,
            self.out_proj.bias,
            self.training,
            key_padding_mask,
            need_weights,
            attn_mask,
            use_separate_proj_weight=not self._qkv_same_embed_dim,
            q_proj_weight=self.q_proj_weight,
            k_proj_weight=self.k_proj_weight,
            v_proj_weight=self.v_proj_weight,
            average_attn_weights=average_attn_weights,
            is_causal=is_causal,
            batch_first=self.batch_first,
        )
