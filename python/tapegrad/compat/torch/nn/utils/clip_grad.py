"""What PyTorch's file of this name has beyond tapegrad's."""

from tapegrad.nn.utils import clip_grad_norm

__all__ = ["clip_grad_norm"]
