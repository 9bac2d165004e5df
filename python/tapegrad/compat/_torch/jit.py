"""TorchScript's decorators, which leave their functions and modules to run as Python."""

from typing import Any, Final

from tapegrad import nn

from . import _idle

__all__ = [
    "Attribute",
    "Final",
    "ScriptModule",
    "annotate",
    "export",
    "freeze",
    "ignore",
    "interface",
    "is_scripting",
    "is_tracing",
    "optimize_for_inference",
    "optimized_execution",
    "script",
    "script_if_tracing",
    "script_method",
    "trace",
    "unused",
]

script = script_method = script_if_tracing = trace = freeze = optimize_for_inference = _idle.unchanged
export = ignore = unused = interface = _idle.unchanged
is_scripting = is_tracing = _idle.never
optimized_execution = _idle.scope


class ScriptModule(nn.Module):
    """An ordinary module."""


def annotate(the_type: object, the_value: Any) -> Any:
    return the_value


def Attribute(value: Any, type: object) -> Any:
    return value
