"""The CPU as a device."""

from tapegrad.compat import _idle

__all__ = ["current_device", "device_count", "is_available"]

is_available = _idle.constant(True)
device_count = _idle.constant(1)
current_device = _idle.constant("cpu")
