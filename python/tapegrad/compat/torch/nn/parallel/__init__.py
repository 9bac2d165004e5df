"""The files that PyTorch's `nn.parallel` is split into."""
