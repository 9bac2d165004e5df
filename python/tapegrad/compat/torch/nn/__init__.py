"""The files that PyTorch's `nn` has beyond tapegrad's."""
