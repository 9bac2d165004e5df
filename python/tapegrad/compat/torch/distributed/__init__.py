"""The files that PyTorch's `distributed` is split into."""
