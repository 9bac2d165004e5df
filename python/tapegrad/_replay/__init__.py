"""Recording a step or a loop's body once, and running it again without Python."""

from ._control import cond as cond
from ._control import scan as scan
from ._control import while_loop as while_loop
from ._function import replay as replay
