"""What torchvision has in its two compiled libraries. `torch.ops.load_library` imports `detection` or `image`."""
