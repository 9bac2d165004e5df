"""Seeding, and the state of the default generator."""

from ._C import Generator, Var, default_generator


def manual_seed(seed: int) -> Generator:
    """Seeds the default generator, and returns it."""
    return default_generator.manual_seed(seed)


def seed() -> int:
    """Seeds the default generator from the system's entropy, and returns the seed."""
    return default_generator.seed()


def initial_seed() -> int:
    """The seed that the default generator was last given."""
    return default_generator.initial_seed()


def get_rng_state() -> Var:
    """The default generator's state, as 16 bytes."""
    return default_generator.get_state()


def set_rng_state(new_state: Var) -> None:
    """Puts the default generator back into a state from `get_rng_state`."""
    default_generator.set_state(new_state)
