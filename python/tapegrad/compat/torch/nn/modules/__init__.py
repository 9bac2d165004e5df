"""Where PyTorch keeps a layer in another file than tapegrad does."""
