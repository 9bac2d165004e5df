"""Installs tapegrad in a new environment outside the checkout, runs the main job there, and checks the budgets.

    python tools/try_install.py dist/*.whl
    python3.10 tools/try_install.py git+file://$PWD numpy==1.26.0

The arguments go to `pip install`.
"""

import os
import re
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MOST_MEGABYTES = 50
MOST_IMPORT_MILLISECONDS = 60
SHIPPED = ["py.typed", "_C.pyi", "tapegrad.h", "tapegrad_op.pxd", "_libs/LICENSE.txt", "LICENSE-pybind11.txt"]

TIME_IMPORT = """
import time, numpy
start = time.perf_counter()
import tapegrad
print(1000 * (time.perf_counter() - start))"""
LIST_FILES = """
import importlib.metadata
print(*(file.locate() for file in importlib.metadata.files("tapegrad")), sep="\\n")"""


class Environment:
    def __init__(self, folder: Path) -> None:
        venv.create(folder / "venv", with_pip=True)
        self.folder = folder
        # PYTHONPATH could find the checkout, and PYTHONDONTWRITEBYTECODE would slow the import.
        self.variables = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}

    def run(self, program: str, *arguments: str, cwd: Path | None = None) -> str:
        command = [self.folder / "venv" / "bin" / program, *arguments]
        done = subprocess.run(
            command, cwd=cwd or self.folder, env=self.variables, capture_output=True, text=True, check=False
        )
        if done.returncode:
            sys.exit(f"{done.stdout}{done.stderr}{program} {' '.join(arguments)} failed")
        return done.stdout


def run_main_job(environment: Environment) -> None:
    print(environment.run("tapegrad", "train", "--out", "run", "--steps", "100"))
    print(environment.run("tapegrad", "generate", "run", "--prompt", "A class "))
    samples = re.findall(r"^```python\n(.*?)^```", (ROOT / "README.md").read_text("utf-8"), re.M | re.S)
    environment.run("python", "-W", "error", "-c", "".join(samples) + "tg.runtime_info()")


def faults_of(environment: Environment) -> list[str]:
    files = [Path(line) for line in environment.run("python", "-c", LIST_FILES).splitlines()]
    megabytes = sum(file.stat().st_size for file in files) / 1e6
    milliseconds = min(float(environment.run("python", "-c", TIME_IMPORT)) for _ in range(20))
    print(f"{megabytes:.1f} MB installed; {milliseconds:.0f} ms to import after NumPy, at best of 20")

    faults = [f"{name} is missing" for name in SHIPPED if not any(file.match(name) for file in files)]
    for library in ("libscipy_openblas", "libgfortran"):
        if sum(file.name.startswith(library) for file in files) > 1:
            faults.append(f"{library} is bundled twice")
    if megabytes > MOST_MEGABYTES:
        faults.append(f"it takes more than {MOST_MEGABYTES} MB")
    if milliseconds > MOST_IMPORT_MILLISECONDS:
        faults.append(f"it takes more than {MOST_IMPORT_MILLISECONDS} ms to import")
    return faults


def main(requirements: list[str]) -> str | None:
    if not requirements:
        return __doc__
    with tempfile.TemporaryDirectory() as folder:
        environment = Environment(Path(folder))
        environment.run("pip", "install", *requirements, cwd=Path.cwd())
        run_main_job(environment)
        return "\n".join(faults_of(environment)) or None


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
