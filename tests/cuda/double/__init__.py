"""Builds the double of NVIDIA's driver, NVRTC and cuBLASLt, and puts it where tapegrad looks for them.

It runs the kernels' own text on the CPU, and is stricter than a GPU wherever that is cheap:

- Work runs only when the host waits. Arguments are frozen at the launch or the capture.
- The nodes of a graph run in unlikely orders, among those that its edges allow.
- Fresh memory holds NaN, and the host crashes if it touches the GPU's.
- A kernel is stopped at an access that is misaligned or outside the GPU's memory, and at a barrier that is
  deadlocked or divergent. Blocks, warps and lanes run forwards in one launch, and backwards in the next.
- Each kernel must also pass the real NVRTC without a warning.

It plays a small H100, or a T4 with TAPEGRAD_DOUBLE_CAPABILITY=75.
It cannot show speed, the rounding of a GPU's math functions or of cuBLAS, or the inline PTX.
"""

import contextlib
import ctypes
import fcntl
import functools
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

SOURCES = Path(__file__).parent
COUNTERS = ("launches", "graph_launches", "products", "uploads", "downloads", "waits", "misuses")
COMPILE = "g++ -std=c++20 -O2 -fopenmp-simd -ffp-contract=off -fPIC -shared -fvisibility=hidden -Wall -Werror"


class State(ctypes.Structure):
    _fields_ = [(name, ctypes.c_int64) for name in (*COUNTERS, "memory_limit", "products_to_refuse", "turn")]


def cache_folder():
    """Everything in it is named by its content, so checkouts and processes share it."""
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("TAPEGRAD_DOUBLE_CACHE") or caches / "tapegrad/double")


def build():
    """Returns a folder with libcuda.so.1, and the other two where their wheels would have them."""
    units = sorted(SOURCES.glob("*.cpp"))
    files = [*units, SOURCES / "double.h", SOURCES / "device/interface.h"]
    digest = hashlib.sha256(COMPILE.encode() + b"".join(path.read_bytes() for path in files)).hexdigest()
    folder = cache_folder() / f"libraries-{digest[:16]}"
    cache_folder().mkdir(parents=True, exist_ok=True)
    with open(cache_folder() / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            partial = Path(tempfile.mkdtemp(dir=cache_folder()))
            (partial / "nvidia/cu13/lib").mkdir(parents=True)
            driver = partial / "libcuda.so.1"
            link(driver, "".join(f'#include "{path}"\n' for path in units))
            # These are empty: dlsym finds their functions in the driver, on which they depend.
            for name in ("libnvrtc.so.13", "libcublasLt.so.13"):
                link(partial / "nvidia/cu13/lib" / name, "", "-Wl,--no-as-needed", driver)
            partial.rename(folder)
    return folder


def link(library, text, *options):
    command = [*COMPILE.split(), "-o", library, f"-Wl,-soname,{library.name}", *options, "-x", "c++", "-"]
    subprocess.run(command, input=text, text=True, check=True)


def real_nvrtc_folder():
    for entry in sys.path:
        if (folder := Path(entry, "nvidia/cu13/lib")).joinpath("libnvrtc-builtins.so.13.0").exists():
            return folder
    raise FileNotFoundError("the double needs the real NVRTC: pip install 'nvidia-cuda-nvrtc==13.0.*'")


@functools.cache
def install():
    """Makes this process and its children use the double. Returns its State."""
    folder = build()
    linker = next((name for name in ("gold", "lld") if shutil.which(f"ld.{name}")), "bfd")
    settings = {
        "CACHE": cache_folder(),
        "SOURCES": SOURCES / "device",
        "DRIVER": folder / "libcuda.so.1",
        "NVRTC": real_nvrtc_folder(),
        "LINKER": f"-fuse-ld={linker}",
    }
    os.environ.update({f"TAPEGRAD_DOUBLE_{name}": str(value) for name, value in settings.items()})
    prepend("LD_LIBRARY_PATH", folder, folder / "nvidia/cu13/lib")
    prepend("PYTHONPATH", folder)
    sys.path.insert(0, str(folder))
    # This process has read LD_LIBRARY_PATH already, but a library that is loaded is found by its name.
    driver = ctypes.CDLL(str(folder / "libcuda.so.1"))
    for library in (folder / "nvidia/cu13/lib").iterdir():
        ctypes.CDLL(str(library))
    return State.in_dll(driver, "double_state")


def prepend(variable, *folders):
    os.environ[variable] = os.pathsep.join(filter(None, [*map(str, folders), os.environ.get(variable)]))


class Counts:
    """How far each of COUNTERS has risen since this was made."""

    def __init__(self):
        self.reset()

    def reset(self):
        self._start = State.from_buffer_copy(install())

    def __getattr__(self, name):
        return getattr(install(), name) - getattr(self._start, name)


@contextlib.contextmanager
def memory_limit(size):
    """Inside, the driver refuses to hold more than `size` bytes in all."""
    state = install()
    before, state.memory_limit = state.memory_limit, size
    try:
        yield
    finally:
        state.memory_limit = before
