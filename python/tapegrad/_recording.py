"""How the library's Python code tells `replay` what a step depends on. Outside a recording, each call only reads."""

import threading
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from ._C import Var

# Gives an object's numbers, or None if the recorded ops no longer fit it.
Numbers = Callable[[Any], Sequence[float] | None]


class Recorder(Protocol):
    def live_numbers(self, owner: object, read: Numbers) -> Var:
        """`read(owner)` as a float64 vector. A replay reads it again, so a learning rate may change between steps.

        `read` must not hold the owner, which the recording would then keep alive.
        """

    def give_up(self, what: str) -> None:
        """Lets the call go on, and has later ones made plainly, with one warning that says `what`."""

    def note_function(self, name: str, state: object) -> None:
        """A `Function` ran, and leaves `state` to its backward method beside the tensors that its node saves."""

    def refusal(self, what: str) -> Exception: ...


class _Thread(threading.local):
    recorder: Recorder | None = None


thread = _Thread()


def refuse(what: str) -> None:
    """Raises during a recording, for work in Python that a replay would skip."""
    if thread.recorder is not None:
        raise thread.recorder.refusal(what)
