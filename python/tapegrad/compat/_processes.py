"""The binding in a program of several processes."""

import functools
import os
import subprocess
import sys
from collections.abc import Callable, Mapping
from multiprocessing import spawn
from typing import Any

_CHILDREN_PATH = os.path.join(os.path.dirname(__file__), "_children")
# What torchrun sets, and where MPICH's and Open MPI's launchers keep the same numbers.
_LAUNCH_VARIABLES = {
    "WORLD_SIZE": ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE"),
    "RANK": ("PMI_RANK", "OMPI_COMM_WORLD_RANK"),
    "LOCAL_WORLD_SIZE": ("MPI_LOCALNRANKS", "OMPI_COMM_WORLD_LOCAL_SIZE"),
    "LOCAL_RANK": ("MPI_LOCALRANKID", "OMPI_COMM_WORLD_LOCAL_RANK"),
}


def _announce_launch() -> None:
    """Scripts look for torchrun's variables to tell whether they are one of several processes."""
    known = {
        name: os.environ[source]
        for name, sources in _LAUNCH_VARIABLES.items()
        for source in sources
        if source in os.environ
    }
    if known.get("WORLD_SIZE", "1") != "1":
        for name, value in known.items():
            os.environ.setdefault(name, value)


class _Binding:
    """Binds the process that unpickles it. Libraries ask for torch's version before they import it."""

    def __reduce__(self) -> tuple[Any, ...]:
        return exec, (
            f"import sys; sys.path[:] = {[*map(str, sys.path)]}; import tapegrad; tapegrad.compat.install()",
            {},
        )


def _bind_in_children() -> None:
    """A child that is spawned, not forked, imports the script again, once it has unpickled what is prepared for it.

    A fork server takes only the `sys.path` of that, and may import the script itself.
    """
    prepare: Callable[[str], dict[str, Any]] = spawn.get_preparation_data

    @functools.wraps(prepare)
    def prepare_with_binding(name: str) -> dict[str, Any]:
        data = prepare(name)
        if _CHILDREN_PATH not in data["sys_path"]:
            data["sys_path"].insert(1, _CHILDREN_PATH)
        return data | {"binding": _Binding()}

    spawn.get_preparation_data = prepare_with_binding


def _command_of_rank(args: Any, env: Mapping[str, str] | None) -> Any:
    """With `-m tapegrad run` before the program, if this interpreter is being started as another rank."""
    if not isinstance(args, list | tuple) or list(args[:1]) != [sys.executable] or env is None:
        return args
    if all(env.get(name) in (None, os.environ.get(name)) for name in ("RANK", "LOCAL_RANK")):
        return args
    start = 1
    while (
        start < len(args) and (word := str(args[start])).startswith("-") and word[1:2] not in ("", "c", "m")
    ):
        start += 2 if word in ("-W", "-X") else 1
    if start >= len(args) or list(args[start : start + 2]) == ["-m", "tapegrad"]:
        return args
    return [*args[:start], "-m", "tapegrad", "run", *args[start:]]


def _bind_in_ranks() -> None:
    """A trainer starts its other ranks as `python script.py`, where `import torch` would fail, or give PyTorch."""
    start: Callable[..., None] = subprocess.Popen.__init__

    @functools.wraps(start)
    def start_with_binding(self: Any, args: Any, *more: Any, **options: Any) -> None:
        start(self, _command_of_rank(args, options.get("env")), *more, **options)

    setattr(subprocess.Popen, "__init__", start_with_binding)  # noqa: B010


def bind() -> None:
    _announce_launch()
    _bind_in_children()
    _bind_in_ranks()
