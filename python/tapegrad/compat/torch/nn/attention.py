"""Choosing an attention kernel."""

import enum

__all__ = ["SDPBackend"]

SDPBackend = enum.Enum("SDPBackend", "MATH FLASH_ATTENTION EFFICIENT_ATTENTION CUDNN_ATTENTION", start=0)
