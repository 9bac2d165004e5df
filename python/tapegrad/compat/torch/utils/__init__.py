"""The files that PyTorch's `utils` has beyond tapegrad's."""
