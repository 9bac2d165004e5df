"""The GPU's default generator. Its state is on the host, so none of this needs a GPU, or starts one."""

from collections.abc import Iterable

from .._C import Var, _cuda_generator
from ._devices import Gpu, device_count, index_of


def manual_seed(seed: int) -> None:
    """Seeds the GPU's default generator. `tapegrad.manual_seed` seeds it too."""
    _cuda_generator.manual_seed(seed)


def seed() -> None:
    """Seeds the GPU's default generator from the system's entropy."""
    _cuda_generator.seed()


manual_seed_all = manual_seed
seed_all = seed


def initial_seed() -> int:
    """The seed that the GPU's default generator was last given."""
    return _cuda_generator.initial_seed()


def get_rng_state(device: Gpu = "cuda") -> Var:
    """The state of the GPU's default generator, as 16 bytes on the CPU. A process has one, whatever the index."""
    index_of("get_rng_state", device)
    return _cuda_generator.get_state()


def set_rng_state(new_state: Var, device: Gpu = "cuda") -> None:
    """Puts the GPU's default generator back into a state from `get_rng_state`."""
    index_of("set_rng_state", device)
    _cuda_generator.set_state(new_state)


def get_rng_state_all() -> list[Var]:
    """`get_rng_state` for each GPU."""
    return [get_rng_state(index) for index in range(device_count())]


def set_rng_state_all(new_states: Iterable[Var]) -> None:
    """Takes the current GPU's state from what `get_rng_state_all` gave, if that has one."""
    current = index_of("set_rng_state_all", None)
    for state in list(new_states)[current : current + 1]:
        set_rng_state(state)
