"""What a process that `mpiexec` started must know to pass for one of torchrun's."""

import os

# What torchrun sets, and where MPICH's and Open MPI's launchers keep the same numbers.
_LAUNCH_VARIABLES = {
    "WORLD_SIZE": ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE"),
    "RANK": ("PMI_RANK", "OMPI_COMM_WORLD_RANK"),
    "LOCAL_WORLD_SIZE": ("MPI_LOCALNRANKS", "OMPI_COMM_WORLD_LOCAL_SIZE"),
    "LOCAL_RANK": ("MPI_LOCALRANKID", "OMPI_COMM_WORLD_LOCAL_RANK"),
}


def announce_launch() -> None:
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
