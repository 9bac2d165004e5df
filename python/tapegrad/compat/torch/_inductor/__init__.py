"""Scripts change the settings of PyTorch's code generator."""
