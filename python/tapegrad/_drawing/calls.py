"""Which ops of a tape each module's call has recorded."""

import threading
from typing import Any, NamedTuple

from .._C import Tape, Var


class Call(NamedTuple):
    module: Any
    start: int  # positions on the tape
    end: int
    argument_ids: list[int]


# With the threads that opened them. Each call of a module tests whether it is empty.
OPEN: list[tuple[Tape, int]] = []


def open_tapes() -> list[tuple[Tape, int]]:
    """This thread's, each with its length so far."""
    return [(tape, len(tape)) for tape, thread in OPEN if thread == threading.get_ident()]


def note(module: Any, args: tuple[Any, ...], starts: list[tuple[Tape, int]]) -> None:
    for tape, start in starts:
        if len(tape) > start:
            calls_on(tape).append(Call(module, start, len(tape), [x.id for x in args if type(x) is Var]))


def calls_on(tape: Tape) -> list[Call]:
    """In the order in which they returned."""
    calls: list[Call] = vars(tape).setdefault("_calls", [])
    return calls
