"""Imports the extension without letting the bundled OpenBLAS start threads of its own.

OpenBLAS starts a worker when it is loaded, which then spins for 100 ms. The variable that stops this is
set only around our own import, and after NumPy's, so no other library's threads change.
"""

import importlib
import os
import sys

_VARIABLE = "OPENBLAS_NUM_THREADS"


def _is_command() -> bool:
    """Whether the `tapegrad` command is starting, which imports the package before it can catch anything."""
    program = sys.argv[0] if sys.argv else ""
    return os.path.basename(program) == "tapegrad" or (
        program == "-m" and sys.orig_argv[-len(sys.argv)] == "tapegrad"
    )


importlib.import_module("numpy")
_previous = os.environ.get(_VARIABLE)
os.environ[_VARIABLE] = "1"
try:
    importlib.import_module("tapegrad._C")
except ImportError as error:
    if _is_command():
        sys.exit(f"tapegrad: {error}")
    raise
finally:
    if _previous is None:
        del os.environ[_VARIABLE]
    else:
        os.environ[_VARIABLE] = _previous
