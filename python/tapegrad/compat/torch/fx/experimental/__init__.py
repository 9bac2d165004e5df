"""PyTorch's folder for `symbolic_shapes`."""
