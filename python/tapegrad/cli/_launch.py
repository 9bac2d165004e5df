"""torchrun's flags for `tapegrad run`, which start several ranks with `mpiexec`."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence

import tapegrad as tg

from ._flags import CommandError

# MPI finds the ranks by itself, so the flags of a rendezvous can only be passed on. Each has its default, and a switch None.
_FLAGS = {
    "--nproc-per-node": "1",
    "--nnodes": "1",
    "--node-rank": "0",
    "--max-restarts": "0",
    "--master-addr": "127.0.0.1",
    "--master-port": "29500",
    "--rdzv-backend": "static",
    "--rdzv-endpoint": "",
    "--rdzv-id": "none",
    "--standalone": None,
}
# The program's words go round mpiexec, which would take a lone colon for the start of another command.
_PROGRAM = "TAPEGRAD_PROGRAM_OF_RANKS"


def split(argv: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """The launcher's flags that come first, by their spelling with hyphens, and the words after them."""
    flags, words = {}, list(argv)
    while words and (name := words[0].partition("=")[0].replace("_", "-")) in _FLAGS:
        _, has_value, flags[name] = words.pop(0).partition("=")
        if not has_value and _FLAGS[name] is not None:
            if not words:
                raise CommandError(f"{name} needs an argument (see tapegrad run --help)")
            flags[name] = words.pop(0)
    return flags, words


def _rank_count(text: str) -> int:
    gpus = tg.cuda.device_count() if text in ("auto", "gpu") else 0
    if gpus or text in ("auto", "cpu"):
        return gpus or tg.get_num_threads()
    if not text.isdecimal() or int(text) < 1:
        raise CommandError(
            f"--nproc-per-node is a number from 1, 'cpu', 'auto', or 'gpu' if there is one, not {text!r}"
        )
    return int(text)


def _mpiexec() -> str:
    """That of pip's MPI is beside the interpreter, also in an environment that is not activated."""
    folders = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
    found = shutil.which("mpiexec", path=folders)
    if found is None or not tg.distributed.is_mpi_available():
        raise CommandError(
            "several processes need MPI: run `pip install mpi4py`, and `pip install mpich` if there is no mpiexec"
        )
    return found


def start(flags: dict[str, str], program: Sequence[str]) -> None:
    """Sets torchrun's variables. For one rank it returns, and for more this process becomes their `mpiexec`."""
    value = {name: flags.get(name, default or "") for name, default in _FLAGS.items()}
    if value["--nnodes"] not in ("1", "1:1") or value["--node-rank"] != "0":
        raise CommandError(
            "--nnodes must be 1; for several machines use: mpiexec -n 8 -hosts a,b tapegrad run SCRIPT"
        )
    if value["--max-restarts"] != "0":
        raise CommandError("--max-restarts must be 0, since a job that fails is not started again")
    count = _rank_count(value["--nproc-per-node"])
    os.environ.update(
        MASTER_ADDR=value["--master-addr"],
        MASTER_PORT=value["--master-port"],
        TORCHELASTIC_RUN_ID=value["--rdzv-id"],
        TORCHELASTIC_RESTART_COUNT="0",
        GROUP_RANK="0",
        GROUP_WORLD_SIZE="1",
        WORLD_SIZE=str(count),
        LOCAL_WORLD_SIZE=str(count),
        RANK="0",
        LOCAL_RANK="0",
    )
    if count == 1:
        return
    if program[0] == "-":
        raise CommandError("only one process can read a program from standard input; give a file")
    del os.environ["RANK"], os.environ["LOCAL_RANK"]  # each rank takes its own from MPI's
    python = [sys.executable, *vars(subprocess)["_args_from_interpreter_flags"](), "-u"]
    # Open MPI would give each rank one core. The ranks divide the cores themselves.
    command = [_mpiexec(), "-n", str(count), "--bind-to", "none", *python, "-m", "tapegrad", "run"]
    os.environ[_PROGRAM] = json.dumps(list(program))
    os.execv(command[0], command)


def program_of_rank() -> list[str] | None:
    """In a rank that `start` made, the words of its program."""
    words = os.environ.pop(_PROGRAM, None)
    return None if words is None else list(json.loads(words))
