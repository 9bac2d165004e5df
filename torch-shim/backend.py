"""Builds the wheel that provides `torch` on tapegrad, unless installing it would remove a real PyTorch.

An installer replaces whatever has the same name without asking, and a build is the only step at which we can object.
"""

import base64
import hashlib
import os
import subprocess
import sys
import zipfile
from pathlib import Path

HERE = Path(__file__).parent
# `torch.__version__`. The part after the plus is ignored by a pin such as torch==2.13.0, and no index takes it.
VERSION = "2.13.0+tapegrad"
REQUIREMENTS = (
    "tapegrad",
    # Each torchvision pins its own torch. Were none installed, pip would take the newest, and PyTorch with it.
    "torchvision==0.28.*",
    # Libraries count on PyTorch to bring these.
    "filelock",
    "fsspec",
    "jinja2",
    "typing-extensions",
)

# Prints the place of any other `torch`. Ours is a single file, and PyTorch is a package.
_FIND_PYTORCH = """
import importlib.util, sys
sys.path = [folder for folder in sys.path if folder]
spec = importlib.util.find_spec("torch")
print(spec.origin if spec and spec.origin and spec.submodule_search_locations else "")
"""


def _possible_targets() -> list[Path]:
    """The interpreters that this wheel may be for."""
    if "PIP_BUILD_TRACKER" in os.environ and "pip-build-env-" not in sys.prefix:
        return [Path(sys.executable)]  # pip builds with the target's own, and hides its packages by variables
    # Others build in an environment of their own, and install into the active one, or the nearest `.venv`.
    here = Path(os.environ.get("PWD", HERE))
    nearest = next((path for folder in (here, *here.parents) if (path := folder / ".venv").is_dir()), None)
    active = os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX") or nearest
    return [Path(sys.executable), *(Path(active).glob("bin/python") if active else ())]


def _refuse_to_replace_pytorch() -> None:
    for python in _possible_targets():
        command = [python, "-E", "-c", _FIND_PYTORCH]
        if place := subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip():
            sys.exit(
                f"PyTorch is installed at {Path(place).parent}, and this would replace it. Use another environment, or "
                "`tapegrad run`, which works beside PyTorch, or first run `pip uninstall torch`."
            )


def _metadata() -> str:
    fields = [
        "Metadata-Version: 2.1",
        "Name: torch",
        f"Version: {VERSION}",
        "Summary: Not PyTorch: a stand-in that binds `import torch` to tapegrad",
        "Classifier: Private :: Do Not Upload",
        "Requires-Python: >=3.10",
        *(f"Requires-Dist: {requirement}" for requirement in REQUIREMENTS),
        "Description-Content-Type: text/markdown",
    ]
    return "\n".join([*fields, "", (HERE / "README.md").read_text(encoding="utf-8")])


def _record(name: str, text: str) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(text.encode())}\n"


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    """The hook that installers call. It returns the wheel's name."""
    _refuse_to_replace_pytorch()
    info = f"torch-{VERSION}.dist-info"
    files = {
        "torch.py": (HERE / "torch.py").read_text(encoding="utf-8"),
        f"{info}/METADATA": _metadata(),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nGenerator: tapegrad\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": "[console_scripts]\ntorchrun = torch.distributed.run:main\n",
        f"{info}/top_level.txt": "torch\n",
    }
    files[f"{info}/RECORD"] = "".join(_record(*file) for file in files.items()) + f"{info}/RECORD,,\n"
    name = f"torch-{VERSION}-py3-none-any.whl"
    with zipfile.ZipFile(Path(wheel_directory, name), "w") as wheel:
        for path, text in files.items():
            wheel.writestr(path, text)
    return name
