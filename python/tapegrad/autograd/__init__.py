"""Reverse-mode and forward-mode differentiation, ops of your own, and checks on both."""

from . import forward_ad, function, functional, graph
from ._anomaly import detect_anomaly, is_anomaly_enabled, set_detect_anomaly
from ._gradcheck import GradcheckError, gradcheck, gradgradcheck
from ._reverse import backward, grad
from .function import Function

__all__ = [
    "Function",
    "GradcheckError",
    "backward",
    "detect_anomaly",
    "forward_ad",
    "function",
    "functional",
    "grad",
    "gradcheck",
    "gradgradcheck",
    "graph",
    "is_anomaly_enabled",
    "set_detect_anomaly",
]
