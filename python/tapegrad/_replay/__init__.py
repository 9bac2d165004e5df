"""Recording a step once, and running it again without Python."""

from ._function import replay as replay
