"""The default generator."""

import contextlib
from collections.abc import Iterable, Iterator

from tapegrad import cuda, default_generator, get_rng_state, initial_seed, manual_seed, seed, set_rng_state

__all__ = [
    "default_generator",
    "fork_rng",
    "get_rng_state",
    "initial_seed",
    "manual_seed",
    "seed",
    "set_rng_state",
]


@contextlib.contextmanager
def fork_rng(
    devices: Iterable[object] | None = None, enabled: bool = True, device_type: str | None = None
) -> Iterator[None]:
    """A scope after which the default generators of the CPU and the GPU are as they were before.

    An empty `devices` leaves out the GPU's.
    """
    state, gpu_state = get_rng_state(), cuda.get_rng_state()
    forks_gpu = device_type in (None, "cuda") and (devices is None or bool(list(devices)))
    try:
        yield
    finally:
        if enabled:
            set_rng_state(state)
        if enabled and forks_gpu:
            cuda.set_rng_state(gpu_state)
