"""What this installation runs on."""

import os

from . import _C

__version__ = "0.2.0"


def get_include() -> str:
    """The folder with tapegrad.h and tapegrad_op.pxd, for building ops in Cython."""
    return os.path.join(os.path.dirname(__file__), "include")


def runtime_info() -> dict[str, str]:
    """The version, the instruction set in use, the BLAS library and the number of threads."""
    return {
        "version": __version__,
        "instruction set": f"{_C._isa()} (this CPU runs {', '.join(_C._available_isas())})",
        "BLAS": " ".join(_C._blas().split()),
        "threads": str(_C.get_num_threads()),
    }
