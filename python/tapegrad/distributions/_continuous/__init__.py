"""Distributions with a density over single numbers."""
