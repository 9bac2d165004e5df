"""Linear layers whose weights have 8 or 4 bits."""

from typing import Any

from ... import _C, _types
from ..._C import Var
from .. import functional
from ._factory import Device, DType, blank_parameter
from .module import Module

_VERSION = 1  # of the layout of `packed`


class QuantizedLinear(Module):
    """`Linear` with a frozen weight of 8 or 4 bits. It starts at zero: `set_weight` or a state fills it.

    The buffer `packed` is what `functional.quantize_weight` makes, and `format` is its version, its bits and its two
    sizes. `dtype` is that of the bias, which stays a parameter, and of `weight`.
    """

    packed: Var
    format: Var
    _dtype_mark: Var

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: Device = None,
        dtype: DType = None,
        *,
        bits: int = 8,
    ) -> None:
        super().__init__()
        self.in_features, self.out_features, self.bits = in_features, out_features, bits
        shape = functional.quantize_weight(_C.empty(out_features, in_features, device="meta"), bits).shape
        self.register_buffer(
            "packed", _C.empty_lasting(shape, dtype=_types.DTYPES["uint8"], device=device).zero_()
        )
        self.register_buffer("format", _C.tensor(self._format(), device=device))
        self.register_parameter("bias", blank_parameter((out_features,), device, dtype) if bias else None)
        self.register_buffer("_dtype_mark", _C.empty(0, device=device, dtype=dtype), persistent=False)
        self.register_load_state_dict_pre_hook(_check_format)

    @property
    def dtype(self) -> _types.dtype:
        """That of `weight`. It follows the model's conversions, which leave the bytes alone."""
        return self._dtype_mark.dtype

    @property
    def device(self) -> _types.device:
        """Where the bytes are."""
        return self.packed.device

    def _format(self) -> list[int]:
        return [_VERSION, self.bits, self.out_features, self.in_features]

    def set_weight(self, weight: Var) -> None:
        """Quantizes a matrix (out_features, in_features), and keeps the result."""
        if weight.shape != (self.out_features, self.in_features):
            raise ValueError(
                f"set_weight: expected shape {(self.out_features, self.in_features)}, not {tuple(weight.shape)}"
            )
        self.packed.copy_(functional.quantize_weight(weight, self.bits))

    def rows(self, ids: Var) -> Var:
        """The weight's rows at these positions, in float32. So the layer also serves as an embedding."""
        return functional.quantized_embedding(ids, self.packed, self.out_features, self.in_features)

    @property
    def weight(self) -> Var:
        """The matrix that the bytes stand for, as a new tensor each time. Writing to it does not change the layer."""
        return self.rows(_C.arange(self.out_features, device=self.device)).to(self.dtype)

    def forward(self, input: Var) -> Var:
        if input.shape[-1:] != (self.in_features,):
            raise RuntimeError(
                f"QuantizedLinear: expected {self.in_features} input features, not shape {tuple(input.shape)}"
            )
        return functional.quantized_linear(input, self.packed, self.out_features, self.bias)

    def extra_repr(self) -> str:
        sizes = f"in_features={self.in_features}, out_features={self.out_features}"
        return f"{sizes}, bias={self.bias is not None}, bits={self.bits}"

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        destination[prefix + "format"] = _C.tensor(
            self._format(), device="cpu"
        )  # `to_empty` may have lost it


def _check_format(layer: QuantizedLinear, state: dict[str, Any], prefix: str, *rest: Any) -> None:
    stored, own, faults = state.get(prefix + "format"), layer._format(), rest[-1]
    if isinstance(stored, Var) and stored.tolist() != own:
        faults.append(f"{prefix}format (version, bits, outputs, inputs) is {stored.tolist()}, not {own}")
