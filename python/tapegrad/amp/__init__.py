"""Mixed precision: autocast, and the scaling of a loss whose float16 gradients would underflow."""

from .._autocast import autocast
from ._functions import custom_bwd, custom_fwd, is_autocast_available
from ._scaler import GradScaler

__all__ = ["GradScaler", "autocast", "custom_bwd", "custom_fwd", "is_autocast_available"]
