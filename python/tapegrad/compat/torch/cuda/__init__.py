"""What `torch.cuda` has beyond tapegrad.cuda."""

from tapegrad.cuda import reset_peak_memory_stats as reset_max_memory_allocated

__all__ = ["reset_max_memory_allocated"]
