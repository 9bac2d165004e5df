"""Stacks of recurrent layers as functions of their weights, as PyTorch has them at its top level.

Each takes (input, hx, params, has_biases, num_layers, dropout, train, bidirectional, batch_first), or for packed
sequences (data, batch_sizes, hx, params, has_biases, num_layers, dropout, train, bidirectional). `params` lists the
weights in the order of the module's `parameters()`. The result is the output, and then each part of the last state.
"""

from collections.abc import Sequence
from typing import Any

from .. import _signatures
from .._C import Var
from .._overriding import overridable
from ._recurrence import run_stack

__all__ = ["gru", "lstm", "rnn_relu", "rnn_tanh"]


def _packed(
    mode: str,
    data: Var,
    batch_sizes: Var | None,
    hx: Any,
    params: Sequence[Var],
    has_biases: bool,
    num_layers: int,
    dropout: float,
    train: bool,
    bidirectional: bool,
) -> tuple[Var, ...]:
    state, count = list(hx) if mode == "LSTM" else [hx], num_layers * (1 + bidirectional)
    is_projected = state[0].shape[-1] != state[-1].shape[-1]
    each = 2 + 2 * has_biases + is_projected
    if count < 1 or len(params) != count * each or any(len(part) != count for part in state):
        raise RuntimeError(
            f"{mode.lower()}: {count} layers and directions need {count * each} params and as many states as layers, "
            f"not {len(params)} params and states of shapes {[tuple(part.shape) for part in state]}"
        )
    layers: list[list[Var | None]] = [list(params[i : i + each]) for i in range(0, len(params), each)]
    for weights in layers:
        weights[2:2] = [] if has_biases else [None, None]
    sizes = None if batch_sizes is None else batch_sizes.tolist()
    output, last = run_stack(mode, data, state, layers, bidirectional, dropout if train else 0, sizes)
    return output, *last


def _padded(
    mode: str,
    input: Var,
    hx: Any,
    params: Sequence[Var],
    has_biases: bool,
    num_layers: int,
    dropout: float,
    train: bool,
    bidirectional: bool,
    batch_first: bool,
) -> tuple[Var, ...]:
    steps = input.transpose(0, 1) if batch_first else input
    output, *last = _packed(
        mode, steps, None, hx, params, has_biases, num_layers, dropout, train, bidirectional
    )
    return output.transpose(0, 1) if batch_first else output, *last


_shows_padded_form = _signatures.showing(_signatures.parameters_of(_padded)[1:])


def _stack(mode: str, args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[Var, ...]:
    is_packed = "batch_sizes" in kwargs or (len(args) > 1 and isinstance(args[1], Var) and args[1].ndim == 1)
    form: Any = _packed if is_packed else _padded
    return tuple(form(mode, *args, **kwargs))


@overridable
@_shows_padded_form
def lstm(*args: Any, **kwargs: Any) -> tuple[Var, ...]:
    """(output, h, c) of `nn.LSTM`. Packed sequences give (data, batch_sizes) for the input, and no `batch_first`."""
    return _stack("LSTM", args, kwargs)


@overridable
@_shows_padded_form
def gru(*args: Any, **kwargs: Any) -> tuple[Var, ...]:
    """(output, h) of `nn.GRU`, from the arguments of `lstm`."""
    return _stack("GRU", args, kwargs)


@overridable
@_shows_padded_form
def rnn_tanh(*args: Any, **kwargs: Any) -> tuple[Var, ...]:
    """(output, h) of `nn.RNN` with tanh, from the arguments of `lstm`."""
    return _stack("RNN_TANH", args, kwargs)


@overridable
@_shows_padded_form
def rnn_relu(*args: Any, **kwargs: Any) -> tuple[Var, ...]:
    """(output, h) of `nn.RNN` with relu, from the arguments of `lstm`."""
    return _stack("RNN_RELU", args, kwargs)
