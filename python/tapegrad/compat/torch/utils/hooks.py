"""What registering a hook returns."""

from tapegrad import nn

__all__ = ["RemovableHandle"]

RemovableHandle = type(nn.Identity().register_forward_hook(print))
