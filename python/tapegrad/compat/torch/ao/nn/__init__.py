"""PyTorch's folder for `quantized`."""
