"""The files that PyTorch's `utils.data._utils` is split into."""
