"""The files that PyTorch's mixed precision is split into."""

from types import SimpleNamespace

from tapegrad.amp import GradScaler, autocast, is_autocast_available

__all__: list[str] = []

autocast_mode = SimpleNamespace(autocast=autocast, is_autocast_available=is_autocast_available)
grad_scaler = SimpleNamespace(GradScaler=GradScaler)
