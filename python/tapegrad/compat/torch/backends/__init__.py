"""The switches beyond those of tapegrad.backends. They can be set and read back, and change nothing."""
