"""The files that PyTorch's `optim` is split into."""
