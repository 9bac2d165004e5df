"""Imports the extension, with the settings that the bundled OpenBLAS reads as it is loaded.

They are set only around our own import, and after NumPy's, so that no other library sees them.
"""

import importlib
import os
import sys


def _has_arm_matrix_unit() -> bool:
    """Whether the CPU has Arm's Scalable Matrix Extension, SME."""
    if sys.platform != "linux" or os.uname().machine != "aarch64":
        return False
    import ctypes

    more_capabilities, sme = ctypes.c_ulong(26), 1 << 23  # AT_HWCAP2, HWCAP2_SME
    return bool(ctypes.CDLL(None).getauxval(more_capabilities) & sme)


def _settings() -> dict[str, str]:
    settings = {"OPENBLAS_NUM_THREADS": "1"}  # or it starts a worker, which spins for 100 ms
    if _has_arm_matrix_unit():
        # Its kernels for SME give wrong products under QEMU 7.2 and 10.2. Those for NEON run on the same CPUs.
        settings["OPENBLAS_CORETYPE"] = os.environ.get("OPENBLAS_CORETYPE", "NEOVERSEN1")
    return settings


def _is_command() -> bool:
    """Whether the `tapegrad` command is starting, which imports the package before it can catch anything."""
    program = sys.argv[0] if sys.argv else ""
    return os.path.basename(program) == "tapegrad" or (
        program == "-m" and sys.orig_argv[-len(sys.argv)] == "tapegrad"
    )


importlib.import_module("numpy")
_previous = {name: os.environ.get(name) for name in _settings()}
os.environ.update(_settings())
try:
    importlib.import_module("tapegrad._C")
except ImportError as error:
    if _is_command():
        sys.exit(f"tapegrad: {error}")
    raise
finally:
    for _name, _value in _previous.items():
        if _value is None:
            del os.environ[_name]
        else:
            os.environ[_name] = _value
