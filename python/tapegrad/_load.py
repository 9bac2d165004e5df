"""Imports the extension, with one thread for the bundled OpenBLAS, which reads that setting as it is loaded.

It is set only around our own import, and after NumPy's, so that no other library sees it.
"""

import importlib
import os
import sys

_THREADS = "OPENBLAS_NUM_THREADS"


def _is_command() -> bool:
    """Whether the `tapegrad` command is starting, which imports the package before it can catch anything."""
    program = sys.argv[0] if sys.argv else ""
    return os.path.basename(program) == "tapegrad" or (
        program == "-m" and sys.orig_argv[-len(sys.argv)] == "tapegrad"
    )


importlib.import_module("numpy")
_previous = os.environ.get(_THREADS)
os.environ[_THREADS] = "1"  # or it starts a worker, which spins for 100 ms
try:
    importlib.import_module("tapegrad._C")
except ImportError as error:
    if _is_command():
        sys.exit(f"tapegrad: {error}")
    raise
finally:
    if _previous is None:
        del os.environ[_THREADS]
    else:
        os.environ[_THREADS] = _previous
