"""The files that PyTorch's `utils.data` is split into."""
