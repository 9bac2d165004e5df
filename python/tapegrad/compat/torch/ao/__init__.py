"""The layers that mark a model for quantization. Until it is converted, which tapegrad cannot do, they compute in floats."""
