"""The files that PyTorch's `distributions` is split into."""
