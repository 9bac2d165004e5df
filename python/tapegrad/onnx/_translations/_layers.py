"""Softmax, layer norm and recurrent layers. Other fused ops are exported as their composites."""

import numpy as np

from .._values import Value, cast, expand, integers, literal, squeeze, unsqueeze, widened, zeros
from ._table import Call, translates

# ONNX's operator, and which of our gates it has in each place.
_CELLS = {"lstm": ("LSTM", [0, 3, 1, 2]), "gru": ("GRU", [1, 0, 2]), "rnn": ("RNN", [0])}


def _wide(x: Value) -> Value:
    return cast(x, widened(x.dtype))


@translates("softmax", "log_softmax")
def _softmax(call: Call) -> Value:
    return Value(
        "Softmax" if call.kind == "softmax" else "LogSoftmax", _wide(call.inputs[0]), axis=call.fields["dim"]
    )


@translates("logsumexp")
def _logsumexp(call: Call) -> Value:
    return Value("ReduceLogSumExp", _wide(call.inputs[0]), axes=[-1], keepdims=0)


@translates("layer_norm")
def _layer_norm(call: Call) -> Value | None:
    if not call.fields["is_centred"] or call.opset < 17:
        return None
    x, weight, bias = (value and _wide(value) for value in call.inputs)
    rank = call.fields["rank"]
    weight = weight or expand(literal(1, x.dtype), call.shape[-rank:])
    return Value("LayerNormalization", x, weight, bias, axis=-rank, epsilon=call.fields["epsilon"])


@translates(*_CELLS)
def _recurrent(call: Call) -> list[Value] | None:
    """Our op starts from the input's gates, and ONNX's includes the linear layer that made them."""
    gates, h0, c0, hidden_weight, hidden_bias = call.inputs
    if not isinstance(gates.origin, Call):
        return None
    x, input_weight, input_bias = [*gates.origin.inputs, None][:3]
    (op, order), width = _CELLS[call.kind], h0.sizes[-1]
    rows = integers(np.arange(len(order) * width).reshape(-1, width)[order].ravel())

    def reordered(parameter: Value | None) -> Value:
        return unsqueeze(Value("Gather", parameter or zeros(rows.sizes, h0.dtype), rows), 0)

    bias = Value("Concat", reordered(input_bias), reordered(hidden_bias), axis=1)
    states = [unsqueeze(state, 0) for state in (h0, c0) if state]
    layer = Value(
        op,
        *(x, reordered(input_weight), reordered(hidden_weight), bias, None, *states),
        results=3 if c0 else 1,
        hidden_size=width,
        linear_before_reset=1 if op == "GRU" else None,
        activations=["Relu"] if call.fields["has_relu"] else None,
    )
    return [squeeze(layer.part(0), 1), squeeze(layer.part(2), 0)] if c0 else [squeeze(layer, 1)]
