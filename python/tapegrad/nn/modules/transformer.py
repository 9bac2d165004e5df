"""Multi-head attention, and the encoder and decoder stacks."""

__all__: list[str] = []
