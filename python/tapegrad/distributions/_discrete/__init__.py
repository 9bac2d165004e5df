"""Distributions over counts and categories."""
