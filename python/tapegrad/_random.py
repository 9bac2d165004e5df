"""Seeding, and the state of the default generator."""

import contextlib
from collections.abc import Iterable, Iterator

from ._C import Generator, Var, _cuda_generator, default_generator


def manual_seed(seed: int) -> Generator:
    """Seeds the default generators of the CPU and the GPU, and returns the first. It does not start the GPU.

    The same seed gives the same starting weights, dropout and shuffling. Python's `random` and NumPy have seeds of
    their own.

    >>> _ = tapegrad.manual_seed(0)
    >>> first = tapegrad.randn(3)
    >>> _ = tapegrad.manual_seed(0)
    >>> tapegrad.equal(tapegrad.randn(3), first)
    True
    """
    _cuda_generator.manual_seed(seed)
    return default_generator.manual_seed(seed)


def seed() -> int:
    """Seeds the default generators from the system's entropy, and returns the seed."""
    return _cuda_generator.manual_seed(default_generator.seed()).initial_seed()


def initial_seed() -> int:
    """The seed that the default generator was last given."""
    return default_generator.initial_seed()


def get_rng_state() -> Var:
    """The default generator's state, as 16 bytes."""
    return default_generator.get_state()


def set_rng_state(new_state: Var) -> None:
    """Puts the default generator back into a state from `get_rng_state`."""
    default_generator.set_state(new_state)


def default_states() -> tuple[Var, Var]:
    """Those of the CPU's generator and the GPU's, which are both on the host."""
    return default_generator.get_state(), _cuda_generator.get_state()


def set_default_states(states: tuple[Var, Var]) -> None:
    default_generator.set_state(states[0])
    _cuda_generator.set_state(states[1])


@contextlib.contextmanager
def fork_rng(
    devices: Iterable[object] | None = None, enabled: bool = True, device_type: str | None = None
) -> Iterator[None]:
    """A scope after which the default generators of the CPU and the GPU are as they were before.

    An empty `devices` leaves out the GPU's.
    """
    state, gpu_state = default_states()
    forks_gpu = device_type in (None, "cuda") and (devices is None or bool(list(devices)))
    try:
        yield
    finally:
        if enabled:
            set_default_states((state, gpu_state if forks_gpu else _cuda_generator.get_state()))
