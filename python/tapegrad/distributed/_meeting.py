"""How ranks that a program started by itself find each other, on one machine.

They name a port or a file, as for PyTorch. No port is opened: the name only picks Unix sockets in a folder that is
closed to other users, because what a rank receives may be a pickle.
"""

import contextlib
import hashlib
import ipaddress
import os
import socket
import stat
import struct
import tempfile
import time
import urllib.parse

from ._job import DistError, UsageError

_HELLO = struct.Struct("qq")  # a rank, and the size of its job
_RETRY_SECONDS = 0.005
_ADVICE = "for several machines, start the ranks with MPI, as in `mpiexec -n 8 -hosts a,b python script.py`"


def _is_this_machine(host: str) -> bool:
    """By its spelling alone, so that no name server is asked."""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.lower().partition(".")[0] in ("localhost", socket.gethostname().lower().partition(".")[0])
    return address.is_loopback or address.is_unspecified


def place_of(init_method: str | None, size: int) -> str:
    """What the ranks of one job have in common, and those of another have not."""
    url = urllib.parse.urlsplit(init_method or "env://")
    if url.scheme not in ("env", "tcp", "file"):
        raise UsageError(f"init_process_group: {init_method!r} does not start with env://, tcp:// or file://")
    if (local := os.environ.get("LOCAL_WORLD_SIZE", "1")) not in ("1", str(size)):
        raise UsageError(
            f"init_process_group: only {local} of the {size} ranks are on this machine; {_ADVICE}"
        )
    if url.scheme == "file":
        return os.path.realpath(urllib.parse.unquote(url.netloc + url.path))
    host, port = (
        (url.hostname, url.port)
        if url.scheme == "tcp"
        else (os.environ.get("MASTER_ADDR"), os.environ.get("MASTER_PORT"))
    )
    if not host or not port:
        raise UsageError(
            f"init_process_group: {size} ranks need a place to meet; set MASTER_ADDR=localhost and MASTER_PORT, "
            f"or start them with `mpiexec -n {size} python script.py`"
        )
    if not _is_this_machine(host):
        raise UsageError(
            f"init_process_group: ranks that MPI did not start meet at 'localhost', not at {host!r}; {_ADVICE}"
        )
    return f"port {port}"


def _private_folder() -> str:
    folder = os.path.join(tempfile.gettempdir(), f"tapegrad-ranks-{os.getuid()}")
    with contextlib.suppress(FileExistsError):
        os.mkdir(folder, 0o700)
    found = os.lstat(folder)
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise DistError(f"init_process_group: {folder} is open to other users; remove it, or set TMPDIR")
    return folder


def _connected(path: str) -> socket.socket | None:
    """None if nobody listens there."""
    link = socket.socket(socket.AF_UNIX)
    try:
        link.connect(path)
    except OSError as error:
        link.close()
        if not isinstance(error, FileNotFoundError | ConnectionRefusedError):
            raise DistError(
                f"init_process_group: cannot use the socket {path}: {error}; set TMPDIR"
            ) from error
        return None
    return link


def _time_left(deadline: float) -> float:
    if (seconds := deadline - time.monotonic()) <= 0:
        raise TimeoutError
    return seconds


def _link_up(links: dict[int, socket.socket], paths: list[str], rank: int, deadline: float) -> None:
    """Each rank calls those below it, and answers those above."""
    size = len(paths)
    with contextlib.suppress(FileNotFoundError):
        os.unlink(paths[rank])  # that of a rank that was killed
    with socket.socket(socket.AF_UNIX) as listener, contextlib.ExitStack() as cleanup:
        listener.bind(paths[rank])
        cleanup.callback(os.unlink, paths[rank])
        listener.listen(size)
        for other in range(rank):
            while (link := _connected(paths[other])) is None:
                time.sleep(min(_RETRY_SECONDS, _time_left(deadline)))
            links[other] = link
            link.sendall(_HELLO.pack(rank, size))
        while len(links) < size - 1:
            listener.settimeout(_time_left(deadline))
            with listener.accept()[0] as link:
                link.setblocking(True)
                if len(hello := link.recv(_HELLO.size, socket.MSG_WAITALL)) < _HELLO.size:
                    continue  # it only looked whether the place is taken
                other, their_size = _HELLO.unpack(hello)
                if their_size != size or other in links:
                    raise DistError(
                        f"init_process_group: rank {rank} of {size} met a rank {other} of another job, of {their_size}"
                    )
                links[other] = link.dup()


def meet(place: str, rank: int, size: int, timeout: float) -> dict[int, socket.socket]:
    """A connection to each other rank."""
    stem = os.path.join(_private_folder(), hashlib.sha256(os.fsencode(place)).hexdigest()[:12])
    paths = [f"{stem}-{each}" for each in range(size)]
    if (rival := _connected(paths[rank])) is not None:
        rival.close()
        raise DistError(
            f"init_process_group: {place} is already in use by another process that is rank {rank}"
        )
    links: dict[int, socket.socket] = {}
    try:
        _link_up(links, paths, rank, time.monotonic() + timeout)
    except BaseException as error:
        for link in links.values():
            link.close()
        if not isinstance(error, TimeoutError):
            raise
        raise DistError(
            f"init_process_group: rank {rank} timed out after {timeout:g} seconds of waiting at {place}, on this machine, "
            f"for rank {min(set(range(size)) - {rank, *links})}; {_ADVICE}"
        ) from None
    return links
