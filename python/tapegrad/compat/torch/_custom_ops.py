"""An older home of `library`'s functions."""

from tapegrad.library import get_ctx, impl_abstract

__all__ = ["get_ctx", "impl_abstract"]
