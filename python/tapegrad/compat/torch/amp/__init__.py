"""The files that PyTorch's mixed precision is split into."""
