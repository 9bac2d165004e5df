"""A switch that scripts set along with `use_deterministic_algorithms`."""

from tapegrad.compat import _idle

__all__ = list(_idle.add_to(globals()))
