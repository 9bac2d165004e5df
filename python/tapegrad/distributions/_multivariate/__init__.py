"""Distributions with a density over vectors or matrices."""
