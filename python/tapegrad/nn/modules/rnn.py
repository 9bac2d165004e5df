"""Recurrent layers and cells."""

import numbers
import warnings
from collections.abc import Sequence
from typing import Any

from ..._C import Var
from .._recurrence import State, run_layer, run_stack, writable
from ..utils.rnn import PackedSequence
from ._factory import Device, DType, blank_parameter, changed_settings, draw_uniform
from .module import Module

__all__ = ["GRU", "LSTM", "RNN", "GRUCell", "LSTMCell", "RNNBase", "RNNCell", "RNNCellBase"]

_GATES = {"RNN_TANH": 1, "RNN_RELU": 1, "GRU": 3, "LSTM": 4}
_WEIGHTS = ("weight_ih", "weight_hh", "bias_ih", "bias_hh", "weight_hr")


def _mode_of(module: str, nonlinearity: str) -> str:
    if nonlinearity not in ("tanh", "relu"):
        raise ValueError(f"{module}: the nonlinearity is 'tanh' or 'relu', not {nonlinearity!r}")
    return f"RNN_{nonlinearity.upper()}"


def _start_state(module: str, hx: Any, shapes: Sequence[tuple[int, ...]], input: Var) -> State:
    """`hx` as a State of these shapes, or zeros."""
    if hx is None:
        return [input.new_zeros(shape) for shape in shapes]
    state = [hx] if len(shapes) == 1 else hx
    if len(state) != len(shapes) or not all(isinstance(part, Var) for part in state):
        raise TypeError(f"{module}: hx is {'a tensor' if len(shapes) == 1 else 'a pair of tensors (h, c)'}")
    for part, shape in zip(state, shapes, strict=True):
        if part.shape != shape:
            raise RuntimeError(
                f"{module}: Expected hidden size {shape} for an input of shape {tuple(input.shape)}, "
                f"got {tuple(part.shape)}"
            )
    return list(state)


class RNNBase(Module):
    """Stacked recurrent layers over (steps, batch, features), (steps, features) or a PackedSequence.

    Returns the last layer's output at each step, and the last state of every layer and direction.
    """

    def __init__(
        self,
        mode: str,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__()
        self.mode = mode
        self.input_size = input_size
        self.hidden_size = hidden_size
        self.num_layers = num_layers
        self.bias = bias
        self.batch_first = batch_first
        self.dropout = dropout
        self.bidirectional = bidirectional
        self.proj_size = proj_size
        self._check_settings()
        gates, outputs = _GATES[mode] * hidden_size, proj_size or hidden_size
        directions = ("", "_reverse") if bidirectional else ("",)
        self._suffixes = [f"_l{layer}{direction}" for layer in range(num_layers) for direction in directions]
        self._all_weights: list[list[str]] = []
        for number, suffix in enumerate(self._suffixes):
            inputs = input_size if number < len(directions) else outputs * len(directions)
            shapes: dict[str, tuple[int, ...]] = {"weight_ih": (gates, inputs), "weight_hh": (gates, outputs)}
            shapes |= {"bias_ih": (gates,), "bias_hh": (gates,)} if bias else {}
            shapes |= {"weight_hr": (proj_size, hidden_size)} if proj_size else {}
            for name, shape in shapes.items():
                setattr(self, name + suffix, blank_parameter(shape, device, dtype))
            self._all_weights.append([name + suffix for name in shapes])
        self._flat_weights_names = [name for names in self._all_weights for name in names]
        self.reset_parameters()

    def _check_settings(self) -> None:
        name = type(self).__name__
        if self.mode not in _GATES:
            raise ValueError(f"{name}: the mode is one of {list(_GATES)}, not {self.mode!r}")
        for setting in ("input_size", "hidden_size", "num_layers"):
            size = getattr(self, setting)
            if not isinstance(size, numbers.Integral):
                raise TypeError(f"{name}: {setting} must be an int, not {type(size).__name__}")
            if int(size) < 1:
                raise ValueError(f"{name}: {setting} must be greater than zero, but is {size}")
        for flag in ("bias", "batch_first"):
            if not isinstance(getattr(self, flag), bool):
                raise TypeError(f"{name}: {flag} must be a bool, not {getattr(self, flag)!r}")
        if isinstance(self.dropout, bool) or not 0 <= self.dropout <= 1:
            raise ValueError(f"{name}: dropout is a probability in [0, 1], not {self.dropout!r}")
        if self.dropout > 0 and self.num_layers == 1:
            warnings.warn(
                f"{name}: dropout acts between layers, so it does nothing with num_layers=1", stacklevel=4
            )
        if self.proj_size and self.mode != "LSTM":
            raise ValueError(f"{name}: only an LSTM takes proj_size")
        if not 0 <= self.proj_size < self.hidden_size:
            raise ValueError(
                f"{name}: proj_size must lie in [0, {self.hidden_size}), but is {self.proj_size}"
            )

    def reset_parameters(self) -> None:
        """Draws every parameter uniformly within 1 / sqrt(hidden_size)."""
        draw_uniform(self.parameters(), self.hidden_size)

    def flatten_parameters(self) -> None:
        """Does nothing: the kernels need no single buffer of weights."""

    @property
    def all_weights(self) -> list[list[Var]]:
        """The parameters of each layer and direction."""
        return [[getattr(self, name) for name in names] for names in self._all_weights]

    def _state_for(self, hx: Any, batch: tuple[int, ...], input: Var) -> State:
        widths = [self.proj_size or self.hidden_size] + [self.hidden_size] * (self.mode == "LSTM")
        shapes = [(len(self._suffixes), *batch, width) for width in widths]
        return _start_state(type(self).__name__, hx, shapes, input)

    def _run_layers(self, x: Var, state: State, batch_sizes: list[int] | None = None) -> tuple[Var, State]:
        layers = [[getattr(self, name + suffix, None) for name in _WEIGHTS] for suffix in self._suffixes]
        dropout = self.dropout if self.training else 0
        return run_stack(self.mode, x, state, layers, self.bidirectional, dropout, batch_sizes)

    def _forward_packed(self, input: PackedSequence, hx: Any) -> tuple[PackedSequence, State]:
        rows, batch_sizes, order, inverse = input
        sizes = batch_sizes.tolist()
        state = self._state_for(hx, (sizes[0],), rows)
        if order is not None:
            state = [part.index_select(1, order) for part in state]
        output, state = self._run_layers(rows, state, sizes)
        if inverse is not None:
            state = [part.index_select(1, inverse) for part in state]
        return PackedSequence(output, batch_sizes, order, inverse), state

    def _forward_padded(self, input: Var, hx: Any) -> tuple[Var, State]:
        if input.ndim not in (2, 3):
            raise ValueError(
                f"{type(self).__name__}: expected a 2D or 3D input, not shape {tuple(input.shape)}"
            )
        if input.shape[-1] != self.input_size:
            raise RuntimeError(
                f"{type(self).__name__}: an input of shape {tuple(input.shape)} does not end in "
                f"input_size={self.input_size}"
            )
        if input.ndim == 2:
            start = [part.unsqueeze(1) for part in self._state_for(hx, (), input)]
            output, state = self._run_layers(input.unsqueeze(1), start)
            return output.squeeze(1), [part.squeeze(1) for part in state]
        steps = input.transpose(0, 1) if self.batch_first else input
        output, state = self._run_layers(steps, self._state_for(hx, (steps.shape[1],), input))
        return output.transpose(0, 1) if self.batch_first else output, state

    def forward(self, input: Var | PackedSequence, hx: Any = None) -> tuple[Any, Any]:
        """(output, last state). `hx` is the first state, (layers * directions, [batch,] hidden_size), or zeros."""
        is_packed = isinstance(input, PackedSequence)
        forward: Any = self._forward_packed if is_packed else self._forward_padded
        output, state = forward(input, hx)
        return output, tuple(state) if self.mode == "LSTM" else state[0]

    def extra_repr(self) -> str:
        changed = changed_settings(
            self, proj_size=0, num_layers=1, bias=True, batch_first=False, dropout=0, bidirectional=False
        )
        return ", ".join([f"{self.input_size}, {self.hidden_size}", *changed])


class RNN(RNNBase):
    """A plain recurrent layer: it reads a sequence step by step, and carries a state h along.

        h = tanh(W_ih x + b_ih + W_hh h + b_hh)

    `nonlinearity` is "tanh" or "relu". The other arguments and the shapes are those of `GRU`.

    >>> output, h = nn.RNN(3, 5)(tapegrad.ones(10, 8, 3))  # steps, batch, features
    >>> output.shape, h.shape
    (tapegrad.Size([10, 8, 5]), tapegrad.Size([1, 8, 5]))
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        nonlinearity: str = "tanh",
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        mode = _mode_of("RNN", nonlinearity)
        super().__init__(
            mode,
            input_size,
            hidden_size,
            num_layers,
            bias,
            batch_first,
            dropout,
            bidirectional,
            0,
            device,
            dtype,
        )
        self.nonlinearity = nonlinearity


class GRU(RNNBase):
    """Gated recurrent units: a recurrent layer that learns how much of its state h to keep at each step.

        r = sigmoid(W_ir x + b_ir + W_hr h + b_hr)      how much of the state to read
        z = sigmoid(W_iz x + b_iz + W_hz h + b_hz)      how much of it to keep
        n = tanh(W_in x + b_in + r * (W_hn h + b_hn))   the new content
        h = (1 - z) * n + z * h

    The weights stack the gates r, z and n. The arguments and the shapes are those of `LSTM`, but the state is h alone,
    and `proj_size` must be 0.

    >>> gru, x = nn.GRU(3, 5), tapegrad.randn(10, 8, 3)  # steps, batch, features
    >>> output, h = gru(x)
    >>> _, halfway = gru(x[:5])
    >>> tapegrad.allclose(gru(x[5:], halfway)[1], h, atol=1e-5)  # the state carries a sequence on
    True
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        settings = num_layers, bias, batch_first, dropout, bidirectional, proj_size, device, dtype
        super().__init__("GRU", input_size, hidden_size, *settings)


class LSTM(RNNBase):
    """Long short-term memory: a recurrent layer whose gates learn what to write to a memory c, keep in it and show of it.

    At each step, from the input x and the state (h, c):

        i = sigmoid(W_ii x + b_ii + W_hi h + b_hi)   how much to write
        f = sigmoid(W_if x + b_if + W_hf h + b_hf)   how much to keep
        g = tanh(W_ig x + b_ig + W_hg h + b_hg)      what to write
        o = sigmoid(W_io x + b_io + W_ho h + b_ho)   how much to show
        c = f * c + i * g
        h = o * tanh(c)

    The weights, such as `weight_ih_l0`, stack the gates i, f, g and o.

    - `input_size`, `hidden_size`: the features of x, and of h and c.
    - `num_layers`: how many are stacked, each reading the h of the one below.
    - `batch_first`: the input and the output are (batch, steps, features). The state's shape stays.
    - `dropout`: acts between the layers, in training.
    - `bidirectional`: also reads from the end, with other weights, and joins both outputs.
    - `proj_size`: if above 0, a learned matrix shrinks h to this size.

    Shapes: `output, (h, c) = lstm(input)`, or `lstm(input, (h, c))` to start from a state other than zeros.

        input    (steps, [batch,] input_size), or a PackedSequence
        output   (steps, [batch,] directions * hidden_size): the top layer's h at every step
        h, c     (num_layers * directions, [batch,] hidden_size): every layer's state at the end

    >>> lstm = nn.LSTM(3, 5, num_layers=2, batch_first=True)
    >>> output, (h, c) = lstm(tapegrad.ones(8, 10, 3))
    >>> output.shape, h.shape
    (tapegrad.Size([8, 10, 5]), tapegrad.Size([2, 8, 5]))
    >>> tapegrad.equal(output[:, -1], h[-1])
    True
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        settings = num_layers, bias, batch_first, dropout, bidirectional, proj_size, device, dtype
        super().__init__("LSTM", input_size, hidden_size, *settings)


class RNNCellBase(Module):
    """One step of one recurrent layer, on ([batch,] features). Returns the new state."""

    _mode: str

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool,
        num_chunks: int,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__()
        self.input_size = input_size
        self.hidden_size = hidden_size
        self.bias = bias
        gates = num_chunks * hidden_size
        self.weight_ih = blank_parameter((gates, input_size), device, dtype)
        self.weight_hh = blank_parameter((gates, hidden_size), device, dtype)
        for name in ("bias_ih", "bias_hh"):
            self.register_parameter(name, blank_parameter((gates,), device, dtype) if bias else None)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draws every parameter uniformly within 1 / sqrt(hidden_size)."""
        draw_uniform(self.parameters(), self.hidden_size)

    def forward(self, input: Var, hx: Any = None) -> Any:
        name, is_lstm = type(self).__name__, self._mode == "LSTM"
        if input.ndim not in (1, 2):
            raise ValueError(f"{name}: expected a 1D or 2D input, not shape {tuple(input.shape)}")
        state = _start_state(name, hx, [(*input.shape[:-1], self.hidden_size)] * (1 + is_lstm), input)
        weights = (self.weight_ih, self.weight_hh, self.bias_ih, self.bias_hh)
        if input.ndim == 2:
            _, state = run_layer(self._mode, input[None], state, weights, False)
        else:
            _, state = run_layer(
                self._mode, input[None, None], [part[None] for part in state], weights, False
            )
            state = [part[0] for part in state]
        return (writable(state[0]), writable(state[1])) if is_lstm else writable(state[0])

    def extra_repr(self) -> str:
        relu = ", nonlinearity=relu" if self._mode == "RNN_RELU" else ""
        return f"{self.input_size}, {self.hidden_size}{'' if self.bias else ', bias=False'}{relu}"


class RNNCell(RNNCellBase):
    """One step of an `RNN`."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        nonlinearity: str = "tanh",
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias, 1, device, dtype)
        _mode_of("RNNCell", nonlinearity)
        self.nonlinearity = nonlinearity

    @property
    def _mode(self) -> str:  # type: ignore[override]
        return _mode_of("RNNCell", self.nonlinearity)


class GRUCell(RNNCellBase):
    """One step of a `GRU`."""

    _mode = "GRU"

    def __init__(
        self, input_size: int, hidden_size: int, bias: bool = True, device: Device = None, dtype: DType = None
    ) -> None:
        super().__init__(input_size, hidden_size, bias, 3, device, dtype)


class LSTMCell(RNNCellBase):
    """One step of an `LSTM`, whose state is a pair (h, c).

    Use it when a step's input depends on the step before. For a sequence that is known beforehand, `LSTM` is much faster.

    Shapes: the input is ([batch,] input_size), and h and c are ([batch,] hidden_size).

    >>> cell, state = nn.LSTMCell(3, 5), None
    >>> for x in tapegrad.ones(10, 8, 3):  # steps, batch, features
    ...     state = cell(x, state)
    >>> state[0].shape
    tapegrad.Size([8, 5])
    """

    _mode = "LSTM"

    def __init__(
        self, input_size: int, hidden_size: int, bias: bool = True, device: Device = None, dtype: DType = None
    ) -> None:
        super().__init__(input_size, hidden_size, bias, 4, device, dtype)
