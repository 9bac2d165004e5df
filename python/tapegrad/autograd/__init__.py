"""Reverse-mode and forward-mode differentiation, ops of your own, and checks on both."""

import typing as _typing

from .. import _lazy
from . import forward_ad, function, functional, graph
from ._anomaly import detect_anomaly, is_anomaly_enabled, set_detect_anomaly
from ._gradcheck import GradcheckError, gradcheck, gradgradcheck
from ._reverse import backward, grad
from .function import Function

if _typing.TYPE_CHECKING:
    from ._missing import why_no_grad
else:
    __getattr__, __dir__ = _lazy.attributes(__name__, (), {"why_no_grad": "_missing"})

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
    "why_no_grad",
]
