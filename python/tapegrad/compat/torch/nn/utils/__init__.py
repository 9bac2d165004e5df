"""The files that PyTorch's `nn.utils` is split into."""
