"""Running recurrent layers on given weights: one or a stack, over padded or packed sequences."""

import itertools
from collections.abc import Sequence

from .. import _C
from .._C import Var
from . import functional

State = Sequence[Var]  # (h,), or an LSTM's (h, c)
Weights = Sequence[Var | None]


def run_layer(mode: str, steps: Var, state: State, weights: Weights, is_reversed: bool) -> tuple[Var, State]:
    """One layer over (steps, batch, features). Returns each step's h, and the last state."""
    c = state[1] if len(state) > 1 else None
    h, *last_c = _C._recur(mode, steps.flip(0) if is_reversed else steps, state[0], c, *weights)
    return h.flip(0) if is_reversed else h, (h[-1], *last_c)


def writable(output: Var) -> Var:
    """The backward pass reads each step's h, and programs go on to change theirs in place, as with `relu_`."""
    return output.clone() if output.requires_grad else output


def _run_packed(
    mode: str, rows: Var, batch_sizes: list[int], state: State, weights: Weights, is_reversed: bool
) -> tuple[Var, State]:
    """One layer over a PackedSequence's data, a stretch of steps with one batch size at a time."""
    shapes = [(len(list(steps)), batch) for batch, steps in itertools.groupby(batch_sizes)]
    stretches = list(zip(rows.split([steps * batch for steps, batch in shapes]), shapes, strict=True))
    outputs = []
    for stretch, (steps, batch) in reversed(stretches) if is_reversed else stretches:
        running = [part[:batch] for part in state]
        output, last = run_layer(mode, stretch.unflatten(0, (steps, batch)), running, weights, is_reversed)
        state = [_C.cat([new, old[batch:]]) for new, old in zip(last, state, strict=True)]
        outputs.append(output.flatten(0, 1))
    return _C.cat(outputs[::-1] if is_reversed else outputs), state


def run_stack(
    mode: str,
    x: Var,
    state: State,
    layers: Sequence[Weights],
    bidirectional: bool,
    dropout: float,
    batch_sizes: list[int] | None,
) -> tuple[Var, State]:
    """A stack of layers. `layers` and each part of `state` have one item for each layer and direction."""
    directions = 2 if bidirectional else 1
    last_states = []
    for first in range(0, len(layers), directions):
        if first > 0 and dropout:
            x = functional.dropout(x, dropout)
        outputs = []
        for number in range(first, first + directions):
            start = [part[number] for part in state]
            if batch_sizes is None:
                output, last = run_layer(mode, x, start, layers[number], number > first)
            else:
                output, last = _run_packed(mode, x, batch_sizes, start, layers[number], number > first)
            outputs.append(output)
            last_states.append(last)
        x = _C.cat(outputs, -1) if bidirectional else outputs[0]
    if mode != "LSTM" and not bidirectional and batch_sizes is None:  # PyTorch's LSTM allows no write either
        x = writable(x)
    return x, [_C.stack(parts) for parts in zip(*last_states, strict=True)]
